/* How the environment moves a limit, and how a refusal reads. */
#include <stdlib.h>

#include "base/limits.h"
#include "unit/unit.h"

static int warnings;

static void count_warnings(void *user, fv_log_level level, const char *message)
{
    (void)user;
    warnings += level == FV_LOG_WARNING && strstr(message, "FOVEA_MAX_TEXT_BYTES");
}

static int64_t limit_with(const char *text)
{
    warnings = 0;
    setenv("FOVEA_MAX_TEXT_BYTES", text, 1);
    fv_limit_set(&fv_limit_text_bytes, 0);
    return fv_limit_value(&fv_limit_text_bytes);
}

TEST(a_variable_moves_its_limit)
{
    const struct {
        const char *text;
        int64_t value;
    } cases[] = {{"100", 100}, {"2k", 2048}, {"128M", 128 << 20}, {"1G", 1 << 30}, {"", 64 << 20}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(limit_with(cases[i].text), cases[i].value);
        assert_int_equal(warnings, 0);
    }
}

TEST(a_bad_value_earns_a_warning)
{
    const char *nonsense[] = {"0", "-5", "lots", "1.5G", "8 MB", "K"};
    for (size_t i = 0; i < sizeof nonsense / sizeof *nonsense; i++) {
        assert_int_equal(limit_with(nonsense[i]), fv_limit_text_bytes.usual);
        assert_int_equal(warnings, 1);
    }
    assert_int_equal(limit_with("99999999999999999999G"), fv_limit_text_bytes.most);
    assert_int_equal(warnings, 1);
}

TEST(a_refusal_says_whether_and_how_to_raise_the_limit)
{
    limit_with("100");
    assert_ok(fv_limit_check(&fv_limit_text_bytes, 100, &err, "%s", "a.txt"));
    assert_fails(fv_limit_check(&fv_limit_text_bytes, 101, &err, "%s", "a.txt"), FV_ERR_LIMIT,
                 "a.txt is past the limit of 100 bytes; set FOVEA_MAX_TEXT_BYTES to raise it");
    limit_with("1G");
    assert_fails(fv_limit_check(&fv_limit_text_bytes, INT64_MAX, &err, "it"), FV_ERR_LIMIT,
                 "cannot be raised");
}

int main(void)
{
    fv_set_log(count_warnings, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_variable_moves_its_limit),
        cmocka_unit_test(a_bad_value_earns_a_warning),
        cmocka_unit_test(a_refusal_says_whether_and_how_to_raise_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
