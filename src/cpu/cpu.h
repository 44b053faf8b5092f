#ifndef FV_CPU_CPU_H
#define FV_CPU_CPU_H

#include "backend/device.h"

/* Each stream gets `threads` threads; 0 means one for each core that this process may use. */
fv_status fv_cpu_open(int threads, fv_device **out, fv_error *err);

#endif
