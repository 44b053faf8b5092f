#ifndef FV_BASE_LOG_H
#define FV_BASE_LOG_H

#include "base/error.h"

/* One message, without a final newline. */
FV_PRINTF(2, 3) void fv_log(fv_log_level level, const char *format, ...);

#endif
