#include "base/half.h"
#include "base/view.h"
#include "unit.h"

TEST(channels_last_has_a_pitch_and_planar_has_none)
{
    const fv_shape shape = FV_SHAPE(2, 5, 3, 4);
    const fv_view padded = fv_view_channels_last(&shape, FV_F16, 8);
    const fv_view planar = fv_view_dense(&shape, FV_F16);
    assert_int_equal(fv_view_pitch(&padded, &shape), 8);
    assert_int_equal(fv_view_pitch(&planar, &shape), 0);
    assert_true(fv_view_is_aligned(&padded, &shape, 16));
    assert_false(fv_view_is_aligned(&planar, &shape, 16));
}

TEST(reshape_merges_pixels_but_not_padded_channels)
{
    const fv_shape shape = FV_SHAPE(2, 6, 3, 4);
    const fv_view view = fv_view_channels_last(&shape, FV_F32, 8);
    fv_view out;
    assert_true(fv_view_reshape(&view, &shape, &FV_SHAPE(2, 2, 3, 12), &out));
    assert_memory_equal(out.strides, ((int64_t[]){96, 3, 1, 8}), 4 * sizeof(int64_t));
    assert_false(fv_view_reshape(&view, &shape, &FV_SHAPE(2, 72), &out));
}

TEST(copy_transposes_and_converts)
{
    const fv_shape shape = FV_SHAPE(1, 2, 3);
    const fv_view planar = fv_view_dense(&shape, FV_F32);
    const fv_view packed = fv_view_channels_last(&shape, FV_U8, 2);
    uint8_t out[6];
    fv_view_copy(&shape, out, &packed, (float[]){1, 2, 3, 4, 5, 6}, &planar);
    assert_memory_equal(out, ((uint8_t[]){1, 4, 2, 5, 3, 6}), sizeof out);
}

TEST(every_half_survives_a_round_trip)
{
    for (uint32_t bits = 0; bits <= 0xffff; bits++)
        if ((bits & 0x7fff) <= 0x7c00)
            assert_int_equal(fv_half_from_float(fv_half_to_float((fv_half)bits)), bits);
    assert_int_equal(fv_half_from_float(65519), 0x7bff);
    assert_int_equal(fv_half_from_float(65520), 0x7c00);
    assert_int_equal(fv_half_from_float(2049), fv_half_from_float(2048));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(channels_last_has_a_pitch_and_planar_has_none),
        cmocka_unit_test(reshape_merges_pixels_but_not_padded_channels),
        cmocka_unit_test(copy_transposes_and_converts),
        cmocka_unit_test(every_half_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
