/* Codecs, and the choice of their encoders and decoders. */
#ifndef FV_MEDIA_GSTREAMER_CODECS_H
#define FV_MEDIA_GSTREAMER_CODECS_H

#include "gst.h"

typedef struct fv_codec {
    const char *name;
    const char *media_type;
    const char *parser; /* or NULL */
    const char *payloader;
    const char *rtp_name; /* its encoding-name */
} fv_codec;

/* `name` is one that fv_stream_options_read() lets through. */
const fv_codec *fv_codec_named(const char *name);

/* Adds the best encoder that there is for the options' codec and coder, and a parser. */
void fv_chain_encode(fv_chain *chain, const fv_stream_options *options);

/* Adds what cuts the codec into RTP packets, under the name that an RTSP server looks for. */
void fv_chain_payload(fv_chain *chain, const char *codec);

/* Whether the options' `coder` allows this video decoder. */
bool fv_coder_allows(const char *coder, GstElementFactory *decoder);

/* Says what to install for a stream that nothing decodes. */
void fv_explain_missing(const GstCaps *caps, const char *coder, fv_error *out);

#endif
