/* The flags of sources, sinks and the pipeline between them. */
#ifndef APPS_STREAM_FLAGS_H
#define APPS_STREAM_FLAGS_H

#include "common/flags.h"
#include "fovea/media.h"

extern const flag_group source_flags, sink_flags;

/* What those flags say. The library checks the values. */
typedef struct stream_settings {
    fv_stream_options input, output;
    double batch_wait_ms;
} stream_settings;

const stream_settings *stream_flag_values(void);

#endif
