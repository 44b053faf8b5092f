/* Fetching a file, and holding it to its size and hash. */
#ifndef APPS_DOWNLOAD_H
#define APPS_DOWNLOAD_H

#include "common/console.h"

typedef struct remote_file {
    const char *url;
    const char *sha256; /* in hexadecimal; NULL if it is not known */
    long long bytes;    /* 0 if it is not known */
} remote_file;

/* Whether `path` has the size and the hash of `wanted`. */
bool is_copy_of(const char *path, const remote_file *wanted);

/* Fetches over HTTPS alone. `path` appears whole and verified, or stays as it was. */
fv_status download(const remote_file *wanted, const char *path, fv_error *err);

#endif
