#include "media/page/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool is_loopback_v4(struct in_addr address)
{
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool fv_is_loopback_name(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    return strcasecmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &v4) == 1 && is_loopback_v4(v4)) ||
           (inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

static void set_name(fv_address *self, const char *host)
{
    const bool is_wildcard = self->socket.any.sa_family == AF_INET
                                 ? self->socket.v4.sin_addr.s_addr == htonl(INADDR_ANY)
                                 : IN6_IS_ADDR_UNSPECIFIED(&self->socket.v6.sin6_addr);
    char machine[NI_MAXHOST];
    if (is_wildcard && gethostname(machine, sizeof machine) == 0)
        host = machine;
    snprintf(self->name, sizeof self->name, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host,
             self->port);
}

fv_status fv_address_resolve(const char *host, int port, fv_address *out, fv_error *err)
{
    const bool is_localhost = !*host || strcasecmp(host, "localhost") == 0;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found;
    const int failure = getaddrinfo(is_localhost ? "127.0.0.1" : host, service, &hints, &found);
    if (failure)
        return fv_fail(err, FV_ERR_IO, "cannot find the host '%s': %s", host,
                       gai_strerror(failure));

    *out = (fv_address){.port = port};
    memcpy(&out->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    out->is_loopback = out->socket.any.sa_family == AF_INET
                           ? is_loopback_v4(out->socket.v4.sin_addr)
                           : IN6_IS_ADDR_LOOPBACK(&out->socket.v6.sin6_addr);
    set_name(out, is_localhost ? "localhost" : host);
    return FV_OK;
}
