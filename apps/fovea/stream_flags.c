#include "stream_flags.h"

#include <limits.h>

#include "common/parse.h"

static stream_settings values = {.input.size = sizeof values.input,
                                 .output.size = sizeof values.output};

static fv_status flag_loop(const flag *self, const char *text, fv_error *err)
{
    long passes;
    if (!parse_integer(text, -1, INT_MAX, &passes))
        return flag_refuse(self, "a whole number, or -1", text, err);
    *(int *)self->target = (int)passes;
    return FV_OK;
}

const flag_group source_flags = {
    "Video in (a file, /dev/video0, csi://0, rtsp://HOST/PATH, rtp://@:PORT or test://)",
    (const flag[]){
        {"--input-width", "N", flag_count, &values.input.width,
         "asked of a camera (1280); other frames are scaled", "--width"},
        {"--input-height", "N", flag_count, &values.input.height, "likewise (720)", "--height"},
        {"--input-rate", "FPS", flag_positive, &values.input.rate,
         "of a camera (30), or of a sequence of photos", "--framerate"},
        {"--input-codec", "NAME", flag_text, &values.input.codec,
         "of RTP or a camera: h264, h265, vp8, vp9, mpeg2, mpeg4, mjpeg, raw"},
        {"--input-decoder", "NAME", flag_text, &values.input.coder,
         "cpu, v4l2, omx or nvdec (default: the best there is)"},
        {"--input-flip", "HOW", flag_text, &values.input.flip,
         "clockwise, counterclockwise, rotate-180, horizontal, vertical, ...", "--flip-method"},
        {"--input-latency", "MS", flag_count, &values.input.latency_ms,
         "the wait for late packets (10)"},
        {"--input-save", "FILE", flag_text, &values.input.save, "record the input, undrawn"},
        {"--input-loop", "N", flag_loop, &values.input.loop, "extra passes; -1 for ever", "--loop"},
        {"--num-buffers", "N", flag_count, &values.input.buffers,
         "frames to queue (default: a camera keeps only its newest)"},
        {"--batch-wait", "MS", flag_positive, &values.batch_wait_ms,
         "the longest that a frame waits for its batch to fill (10)"},
        {0},
    },
};

const flag_group sink_flags = {
    "Video out (a file, display://0, rtsp://@:8554/NAME, rtp://HOST:PORT or http://:8080)",
    (const flag[]){
        {"--output-width", "N", flag_count, &values.output.width, "scale the frames"},
        {"--output-height", "N", flag_count, &values.output.height, "likewise"},
        {"--output-rate", "FPS", flag_positive, &values.output.rate,
         "of frames that have no times, such as photos (30)"},
        {"--output-codec", "NAME", flag_text, &values.output.codec, "as --input-codec (h264)",
         "--codec"},
        {"--output-encoder", "NAME", flag_text, &values.output.coder,
         "cpu, v4l2, omx or nvenc (default: the best there is)"},
        {"--output-flip", "HOW", flag_text, &values.output.flip, "as --input-flip"},
        {"--bitrate", "N", flag_count, &values.output.bitrate, "bits a second (4000000)"},
        {"--fullscreen", NULL, flag_switch, &values.output.fullscreen, "for a window"},
        {"--maximized", NULL, flag_switch, &values.output.maximized, "likewise"},
        {"--token", "TEXT", flag_text, &values.output.token, "that the live page asks for"},
        {"--ssl-key", "FILE", flag_text, &values.output.ssl_key, "for the live page over HTTPS"},
        {"--ssl-cert", "FILE", flag_text, &values.output.ssl_cert, "likewise"},
        {0},
    },
};

const stream_settings *stream_flag_values(void)
{
    return &values;
}
