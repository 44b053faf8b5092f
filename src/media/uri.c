#include "media/uri.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/arith.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const struct scheme {
    const char *name;
    fv_uri_kind kind;
} schemes[] = {
    {"v4l2", FV_URI_CAMERA},      {"csi", FV_URI_CAMERA},   {"rtsp", FV_URI_NETWORK},
    {"rtsps", FV_URI_NETWORK},    {"rtp", FV_URI_NETWORK},  {"rtmp", FV_URI_NETWORK},
    {"rtpmp2ts", FV_URI_NETWORK}, {"test", FV_URI_PATTERN}, {"display", FV_URI_WINDOW},
    {"http", FV_URI_PAGE},        {"https", FV_URI_PAGE},   {"webrtc", FV_URI_PAGE},
};

/* `extensions` has spaces between them. */
static bool has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    for (const char *at = extensions; dot && *at;) {
        const size_t length = strcspn(at, " ");
        if (strlen(dot + 1) == length && strncasecmp(dot + 1, at, length) == 0)
            return true;
        at += length + (at[length] == ' ');
    }
    return false;
}

bool fv_is_photo_name(const char *path)
{
    return has_extension(path, "jpg jpeg png");
}

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, DIGITS)];
}

static fv_uri_kind kind_of_file(const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return FV_URI_PHOTOS;
    if (has_extension(path, "mp4 m4v mov qt mkv webm avi flv h264 264 h265 265 hevc ts mts m2ts "
                            "mpg mpeg ogv wmv 3gp y4m mjpg mjpeg"))
        return FV_URI_VIDEO;
    return has_extension(path, "json jsonl ndjson") ? FV_URI_JSON : FV_URI_PHOTOS;
}

static struct scheme implied_scheme(const char *text)
{
    struct stat info;
    const bool exists = stat(text, &info) == 0;
    /* The links in /dev/v4l keep their names when cameras are plugged in in another order. */
    if ((strncmp(text, "/dev/video", 10) == 0 && is_number(text + 10)) ||
        strncmp(text, "/dev/v4l/", 9) == 0)
        return (struct scheme){"v4l2", FV_URI_CAMERA};
    if (!exists && is_number(text))
        return (struct scheme){"csi", FV_URI_CAMERA};
    if (!exists && strcmp(text, "display") == 0)
        return (struct scheme){"display", FV_URI_WINDOW};
    return (struct scheme){"file", kind_of_file(text)};
}

/* `*rest` is what follows the scheme. */
static struct scheme find_scheme(const char *text, const char **rest)
{
    const size_t length = strspn(text, LETTERS DIGITS);
    *rest = text;
    if (length == 0 || strncmp(text + length, "://", 3) != 0)
        return implied_scheme(text);
    *rest = text + length + 3;
    if (strncasecmp(text, "file:", 5) == 0)
        return (struct scheme){"file", kind_of_file(*rest)};
    for (size_t i = 0; i < FV_COUNT(schemes); i++)
        if (strlen(schemes[i].name) == length && strncasecmp(text, schemes[i].name, length) == 0)
            return schemes[i];
    return (struct scheme){"", FV_URI_UNKNOWN};
}

fv_uri_kind fv_uri_get_kind(const char *uri)
{
    const char *rest = NULL;
    return find_scheme(uri, &rest).kind;
}

/*
 * The '@' that ends "user:password" at `start`, or NULL. People paste passwords unescaped, so one
 * may hold '@', '/' or a space; what precedes a slash is a host only if it can be one.
 */
static const char *find_login_end(const char *start)
{
    size_t word = strcspn(start, "/ ");
    /* In a message, ": " may follow the URI. */
    word -= word && strncmp(start + word - 1, ": ", 2) == 0;
    const char *colon = *start == '[' ? NULL : memchr(start, ':', word);
    const char *after_port = colon ? colon + 1 + strspn(colon + 1, DIGITS) : NULL;
    const bool is_host = !colon || (after_port > colon + 1 && after_port == start + word);
    if (is_host && !memchr(start, '@', word))
        return NULL;

    const char *next_uri = strstr(start, "://");
    const size_t length = next_uri ? (size_t)(next_uri - start) : strlen(start);
    return memrchr(start, '@', is_host && !colon ? word : length);
}

static void cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

void fv_uri_hide_passwords(char *text)
{
    /* Some cameras want the password in the path or the query. */
    static const char *const keys[] = {"password=", "passwd=", "pwd="};
    for (char *at = text; (at = strstr(at, "://"));) {
        at += 3;
        const char *end = find_login_end(at);
        char *colon = end ? memchr(at, ':', (size_t)(end - at)) : NULL;
        if (colon)
            cut(colon, end);
        for (size_t i = 0; i < FV_COUNT(keys); i++) {
            char *key = strcasestr(at, keys[i]);
            if (key && key < at + strcspn(at, " ")) {
                char *value = key + strlen(keys[i]);
                cut(value, value + strcspn(value, "& "));
            }
        }
    }
}

bool fv_uri_number(const char *uri, int64_t number, char *out, size_t size)
{
    const char *slash = strrchr(uri, '/');
    for (const char *at = slash ? slash : uri; (at = strpbrk(at, "%*")); at++) {
        const size_t length = *at == '*' ? 1 : 2 + strspn(at + 1, DIGITS);
        if (*at == '%' && (length > 4 || (at[length - 1] != 'i' && at[length - 1] != 'd')))
            continue;
        const int width = *at == '*' ? 0 : (int)strtol(at + 1, NULL, 10);
        snprintf(out, size, "%.*s%0*" PRId64 "%s", (int)(at - uri), uri, width, number,
                 at + length);
        return true;
    }
    snprintf(out, size, "%s", uri);
    return false;
}

static char *copy_part(fv_uri *uri, const char *from, const char *to)
{
    return fv_arena_printf(&uri->arena, "%.*s", (int)(to - from), from);
}

static fv_status parse_address(fv_uri *uri, const char *start, fv_error *err)
{
    const char *at = *start == '@' ? start : find_login_end(start);
    const char *host = at ? at + 1 : start;
    uri->path = host + strcspn(host, "/?");
    const char *bracket = *host == '[' ? memchr(host, ']', (size_t)(uri->path - host)) : NULL;
    const char *end = bracket ? bracket + 1 : host + strcspn(host, ":/?");

    uri->login = copy_part(uri, start, at ? at : start);
    uri->host = bracket             ? copy_part(uri, host + 1, bracket)
                : at && end == host ? "0.0.0.0"
                                    : copy_part(uri, host, end);
    if (!uri->login || !uri->host)
        return fv_out_of_memory(err);
    if (end == uri->path)
        return FV_OK;

    char *after = NULL;
    const long port =
        *end == ':' && isdigit((unsigned char)end[1]) ? strtol(end + 1, &after, 10) : -1;
    if (after != uri->path || port > UINT16_MAX)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s: the port must be a number up to 65535",
                       uri->name);
    uri->port = (int)port;
    return FV_OK;
}

fv_status fv_uri_parse(const char *text, fv_uri *out, fv_error *err)
{
    *out = (fv_uri){.login = "", .host = ""};
    if (!text || !*text)
        return fv_fail(err, FV_ERR_ARGUMENT, "the name of a stream is empty");
    char *name = fv_arena_strdup(&out->arena, text);
    if (!name || !(out->text = fv_arena_strdup(&out->arena, text)))
        return fv_out_of_memory(err);
    fv_uri_hide_passwords(name);
    out->name = name;

    const struct scheme scheme = find_scheme(out->text, &out->path);
    out->kind = scheme.kind;
    out->scheme = scheme.name;
    if (out->kind == FV_URI_UNKNOWN)
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "%s: unknown kind of stream; the schemes are file, v4l2, csi, rtsp, rtp, "
                       "rtmp, rtpmp2ts, test, display and http",
                       name);
    const bool has_address = out->kind == FV_URI_NETWORK || out->kind == FV_URI_PAGE;
    return has_address ? parse_address(out, out->path, err) : FV_OK;
}

void fv_uri_free(fv_uri *uri)
{
    fv_arena_free(&uri->arena);
}
