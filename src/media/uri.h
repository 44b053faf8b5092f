#ifndef FV_MEDIA_URI_H
#define FV_MEDIA_URI_H

#include "base/memory.h"
#include "fovea/private/media.h"

/* No string is NULL. */
typedef struct fv_uri {
    fv_uri_kind kind;
    const char *text;   /* as given, so never to be shown */
    const char *name;   /* without its password */
    const char *scheme; /* in lower case; "file", "v4l2", "csi" or "display" where it was implied */
    const char *login;  /* "user:password", or "" */
    const char *host;   /* "" if none is given, "0.0.0.0" for "@"; IPv6 loses its brackets */
    int port;           /* 0 if none is given */
    const char *path;   /* from the slash after a host on; with no host, all after the scheme */
    fv_arena arena;
} fv_uri;

/* Call fv_uri_free() even after a failure. */
fv_status fv_uri_parse(const char *text, fv_uri *out, fv_error *err);
void fv_uri_free(fv_uri *uri);

/* Whether it ends as a JPEG's or a PNG's does, in any case. */
bool fv_is_photo_name(const char *path);

#endif
