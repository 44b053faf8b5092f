#ifndef FV_MEDIA_PAGE_ADDRESS_H
#define FV_MEDIA_PAGE_ADDRESS_H

#include <netdb.h>
#include <netinet/in.h>

#include "base/error.h"

/* Where a server listens. */
typedef struct fv_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } socket;
    int port;
    bool is_loopback;
    char name[NI_MAXHOST + sizeof "[]:65535"]; /* HOST:PORT, as a user would type it in a browser */
} fv_address;

/* An empty `host` means the loopback. */
fv_status fv_address_resolve(const char *host, int port, fv_address *out, fv_error *err);

/* Whether `host` is "localhost" or the digits of a loopback address. It asks no name server. */
bool fv_is_loopback_name(const char *host);

#endif
