#ifndef FOVEA_JETSON_LOGGING_H
#define FOVEA_JETSON_LOGGING_H

#include <cstdio>

#include "fovea/compat/args.h"
#include "fovea/compat/log.h"

#define LogError(...) fvc_log_printf(FVC_LOG_ERROR, __VA_ARGS__)
#define LogWarning(...) fvc_log_printf(FVC_LOG_WARNING, __VA_ARGS__)
#define LogSuccess(...) fvc_log_printf(FVC_LOG_SUCCESS, __VA_ARGS__)
#define LogInfo(...) fvc_log_printf(FVC_LOG_INFO, __VA_ARGS__)
#define LogVerbose(...) fvc_log_printf(FVC_LOG_VERBOSE, __VA_ARGS__)
#define LogDebug(...) fvc_log_printf(FVC_LOG_DEBUG, __VA_ARGS__)

namespace fvc
{

/** Calls a function whose last parameter is an error, and logs that if it fails. */
template <typename Function, typename... Arguments>
bool succeeds(Function function, Arguments... arguments)
{
    fv_error err;
    if (function(arguments..., &err) == FV_OK)
        return true;
    LogError("[fovea]  %s\n", err.message);
    return false;
}

template <unsigned Sets> const char *usage()
{
    static const char *const text = fvc_usage(Sets);
    return text ? text : "";
}

} // namespace fvc

class Log
{
public:
    enum Level { SILENT, ERROR, WARNING, SUCCESS, INFO, VERBOSE, DEBUG, DEFAULT = VERBOSE };

    static const char *Usage() { return fvc::usage<FVC_FLAGS_LOG>(); }

    static Level GetLevel() { return static_cast<Level>(fvc_log_get_level()); }

    static void SetLevel(Level level) { fvc_log_set_level(static_cast<fvc_log_level>(level)); }
};

#endif
