/* A group's set-up and tear-down that make its state a CPU stream. */
#ifndef FV_TESTS_CPU_STREAM_H
#define FV_TESTS_CPU_STREAM_H

#include "cpu/cpu.h"
#include "cpu/device.h"
#include "unit.h"

enum {
    WORKERS = 5
};

/* With more workers than most test machines have cores, so that some are always parked. */
static int open_stream(void **state)
{
    fv_device *device;
    assert_ok(fv_cpu_open(1, &device, &err));
    ((fv_cpu_device *)device)->threads = WORKERS;
    fv_stream *stream;
    assert_ok(device->ops->create_stream(device, &stream, &err));
    *state = stream;
    return 0;
}

static int close_stream(void **state)
{
    fv_stream *stream = *state;
    fv_device *device = stream->device;
    stream->ops->destroy(stream);
    device->ops->close(device);
    return 0;
}

#endif
