#ifndef FV_CPU_STREAM_H
#define FV_CPU_STREAM_H

#include "cpu/device.h"

fv_status fv_cpu_create_stream(fv_device *device, fv_stream **out, fv_error *err);

#endif
