#include "media/page/guard.h"

#include <string.h>
#include <strings.h>

/* Any port will do, as a tunnel may have changed it. */
static bool is_own_host(const fv_guard *guard, const char *authority)
{
    const bool is_v6 = *authority == '[';
    const char *start = authority + is_v6;
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)strcspn(start, is_v6 ? "]" : ":"), start);
    return fv_is_loopback_name(host) || (*host && strcasecmp(host, guard->host) == 0);
}

/*
 * A site can point a name of its own at the loopback, and so become the page's origin. The Host
 * header gives it away. With a token there is no need, as such a site does not know it.
 */
bool fv_guard_admits_visit(const fv_guard *guard, const fv_request *request, fv_reply *reply)
{
    const char *host = fv_request_header(request, "Host");
    if (guard->token || (host && is_own_host(guard, host)))
        return true;
    fv_reply_refuse(reply, FV_HTTP_FORBIDDEN,
                    "This page answers only as localhost. With --token it answers to any name.");
    return false;
}

/* Browsers tell who made a request. Other clients do not, and no site can steer those. */
static bool is_from_another_site(const fv_request *request)
{
    const char *site = fv_request_header(request, "Sec-Fetch-Site");
    if (site)
        return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;

    const char *origin = fv_request_header(request, "Origin");
    if (!origin)
        return false;
    const char *separator = strstr(origin, "://"), *host = fv_request_header(request, "Host");
    return !separator || !host || strcasecmp(separator + strlen("://"), host) != 0;
}

/* Its time does not depend on how much of `guess` is right. */
static bool is_token(const char *token, const char *guess)
{
    const size_t length = strlen(token);
    if (!guess || strlen(guess) != length)
        return false;
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(token[i] ^ guess[i]);
    return difference == 0;
}

static const char *offered_token(const fv_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = fv_request_header(request, "Authorization");
    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0)
        return header + strlen(scheme);
    return fv_request_argument(request, "token");
}

bool fv_guard_admits_use(const fv_guard *guard, const fv_request *request, fv_reply *reply)
{
    if (!fv_guard_admits_visit(guard, request, reply))
        return false;
    if (is_from_another_site(request)) {
        fv_reply_refuse(reply, FV_HTTP_FORBIDDEN, "Other sites may not use this page.");
        return false;
    }
    if (guard->token && !is_token(guard->token, offered_token(request))) {
        reply->extra_header = "WWW-Authenticate";
        reply->extra_value = "Bearer";
        fv_reply_refuse(reply, FV_HTTP_UNAUTHORISED,
                        "This page needs its token, as 'Authorization: Bearer TOKEN' or "
                        "'?token=TOKEN'.");
        return false;
    }
    return true;
}
