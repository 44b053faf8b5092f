/* The slabs behind device memory. Needs a GPU, or the emulator. */
#include <pthread.h>
#include <stdio.h>

#include "cuda/cuda.h"
#include "cuda/gpu.h"
#include "unit.h"

enum {
    SLOTS = 64,
    THREADS = 4,
};

static fv_device *device;

static char *allocate(size_t size)
{
    void *memory = NULL;
    assert_ok(device->ops->allocate(device, size, &memory, &err));
    assert_int_equal((uintptr_t)memory % FV_BUFFER_ALIGNMENT, 0);
    return memory;
}

TEST(freed_neighbours_join)
{
    char *first = allocate(1000), *second = allocate(1000), *third = allocate(0);
    assert_ptr_equal(second, first + 1024);
    assert_ptr_equal(third, second + 1024);
    device->ops->free(device, first);
    device->ops->free(device, second);
    assert_ptr_equal(allocate(2048), first);
    device->ops->free(device, first);
    device->ops->free(device, third);
}

TEST(one_empty_slab_is_kept)
{
    const fv_gpu *gpu = (fv_gpu *)device;
    char *parts[SLOTS];
    for (int i = 0; i < SLOTS; i++)
        parts[i] = allocate((size_t)(i % 2 ? 1 : 9) << 20);
    for (int i = 0; i < SLOTS; i++)
        device->ops->free(device, parts[i * 37 % SLOTS]);
    assert_null(gpu->used);
    assert_non_null(gpu->spare_slab);
    assert_ptr_equal(LIST_FIRST(&gpu->vacant), gpu->spare_slab);

    char *whole = allocate((size_t)16 << 20);
    assert_true(LIST_EMPTY(&gpu->vacant));
    device->ops->free(device, whole);
}

TEST(live_allocations_never_overlap)
{
    char *starts[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};
    uint32_t random = 1;
    for (int round = 0; round < 1000; round++) {
        random = random * 1664525 + 1013904223;
        const int slot = (int)(random >> 26);
        device->ops->free(device, starts[slot]);
        sizes[slot] = 1 + (random % (12 << 20) >> (random >> 16 & 15));
        starts[slot] = allocate(sizes[slot]);
        for (int other = 0; other < SLOTS; other++)
            assert_true(other == slot || !starts[other] ||
                        starts[other] + sizes[other] <= starts[slot] ||
                        starts[slot] + sizes[slot] <= starts[other]);
    }
    for (int slot = 0; slot < SLOTS; slot++)
        device->ops->free(device, starts[slot]);
}

TEST(too_much_is_refused_with_the_sizes)
{
    void *memory = NULL;
    assert_fails(device->ops->allocate(device, 4000000000000, &memory, &err), FV_ERR_MEMORY,
                 "cannot allocate 4000000.0 MB on cuda:0, which has");
    device->ops->free(device, allocate(1));
}

/* Returns its argument if that comes back from the device, time after time. */
static void *round_trips(void *mark)
{
    fv_stream *stream = NULL;
    if (device->ops->create_stream(device, &stream, NULL) != FV_OK)
        return NULL;
    void *back = mark;
    for (int round = 0; round < 50 && back == mark; round++) {
        void *memory = back = NULL;
        if (device->ops->allocate(device, sizeof mark, &memory, NULL) == FV_OK &&
            device->ops->upload(device, memory, (void *)&mark, sizeof mark, NULL) == FV_OK)
            stream->ops->copy(stream, FV_TO_HOST, (void *)&back, memory, sizeof back, NULL);
        stream->ops->wait(stream, NULL);
        device->ops->free(device, memory);
    }
    stream->ops->destroy(stream);
    return back;
}

TEST(any_thread_may_call)
{
    pthread_t threads[THREADS];
    char marks[THREADS] = {0};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, round_trips, &marks[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        void *back = NULL;
        pthread_join(threads[i], &back);
        assert_ptr_equal(back, &marks[i]);
    }
}

int main(void)
{
    fv_error err = {0};
    if (fv_cuda_open(0, &device, &err) != FV_OK) {
        printf("skipped: %s\n", err.message);
        return 77;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(freed_neighbours_join),
        cmocka_unit_test(one_empty_slab_is_kept),
        cmocka_unit_test(live_allocations_never_overlap),
        cmocka_unit_test(too_much_is_refused_with_the_sizes),
        cmocka_unit_test(any_thread_may_call),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    device->ops->close(device);
    return failures;
}
