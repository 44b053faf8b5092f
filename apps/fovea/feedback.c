#include "feedback.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/console.h"

typedef struct totals {
    int streams, away;
    int64_t done, length, dropped;
    bool is_endless;
    double fps, delay_ms;
    double seconds_left; /* of the slowest stream */
} totals;

static totals add_up(fv_pipeline *pipeline)
{
    totals sum = {0};
    for (fv_stream_stats one = {sizeof one}; fv_pipeline_get_stats(pipeline, sum.streams, &one);
         sum.streams++) {
        /* A video's length is an estimate. */
        const int64_t done = one.frames + one.failures;
        const int64_t length = one.has_ended || one.length < done ? done : one.length;
        sum.done += done;
        sum.length += length;
        sum.dropped += one.dropped;
        if (one.has_ended)
            continue;
        sum.away += one.is_away;
        sum.is_endless |= !one.length;
        sum.fps += one.fps;
        sum.delay_ms = fmax(sum.delay_ms, one.delay_ms);
        sum.seconds_left = fmax(sum.seconds_left, (double)(length - done) / one.fps);
    }
    return sum;
}

typedef struct time_text {
    char text[32];
} time_text;

static time_text format_time(double seconds)
{
    time_text out = {"-:--"};
    const int whole = seconds < 1e8 ? (int)lround(seconds) : -1;
    if (whole >= 3600)
        snprintf(out.text, sizeof out.text, "%d:%02d:%02d", whole / 3600, whole / 60 % 60,
                 whole % 60);
    else if (whole >= 0)
        snprintf(out.text, sizeof out.text, "%d:%02d", whole / 60, whole % 60);
    return out;
}

static void show_bar(const totals *sum, const char *unit)
{
    static const char full[] = "####################", empty[] = "....................";
    const int width = (int)sizeof full - 1, filled = (int)(width * sum->done / sum->length);
    console_log(FV_LOG_PROGRESS, "[%.*s%s] %" PRId64 " of %" PRId64 " %s, %.1f a second, %s left",
                filled, full, empty + filled, sum->done, sum->length, unit, sum->fps,
                format_time(sum->seconds_left).text);
}

static void show_status(const totals *sum, double seconds)
{
    char streams[64] = "";
    if (sum->streams > 1 || sum->away)
        snprintf(streams, sizeof streams, ", %d of %d streams up", sum->streams - sum->away,
                 sum->streams);
    console_log(FV_LOG_PROGRESS,
                "%s  %" PRId64 " frames, %.1f a second, %.0f ms delay, %" PRId64 " dropped%s",
                format_time(seconds).text, sum->done, sum->fps, sum->delay_ms, sum->dropped,
                streams);
}

void show_progress(fv_pipeline *pipeline, const char *unit, double seconds)
{
    const totals sum = add_up(pipeline);
    /* Until the first frame is out, the line belongs to the tuner. */
    if (!sum.done && sum.away < sum.streams)
        return;
    if (sum.is_endless || !sum.length)
        show_status(&sum, seconds);
    else
        show_bar(&sum, unit);
}

void show_summary(fv_pipeline *pipeline, double seconds)
{
    fv_stream_stats one = {sizeof one};
    for (int i = 0; fv_pipeline_get_stats(pipeline, i, &one); i++) {
        console_log(FV_LOG_INFO, "%s: %" PRId64 " frame%s in %.1f s, %" PRId64 " dropped", one.name,
                    one.frames, one.frames == 1 ? "" : "s", seconds, one.dropped);
        if (one.frames)
            console_log(FV_LOG_INFO,
                        "  lately %.1f a second in batches of %.1f; wait %.1f, run %.1f, draw "
                        "%.1f, write %.1f ms",
                        one.fps, one.batch, one.wait_ms, one.infer_ms, one.draw_ms, one.write_ms);
    }
}
