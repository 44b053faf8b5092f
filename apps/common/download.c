#include "common/download.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "fovea/private/file.h"

#define HTTP_OK 200
#define STALL_SECONDS 30L
#define MAX_REDIRECTS 10L
#define MAX_UNKNOWN_BYTES (8LL << 30)

typedef struct digest {
    struct sha256_ctx hash;
    long long bytes;
    char text[2 * SHA256_DIGEST_SIZE + 1];
} digest;

static void digest_add(digest *self, const void *data, size_t size)
{
    sha256_update(&self->hash, size, data);
    self->bytes += (long long)size;
}

static bool digest_ends_as(digest *self, const remote_file *wanted)
{
    uint8_t sum[SHA256_DIGEST_SIZE];
    sha256_digest(&self->hash, sizeof sum, sum);
    base16_encode_update(self->text, sizeof sum, sum);
    return (!wanted->bytes || self->bytes == wanted->bytes) &&
           (!wanted->sha256 || strcasecmp(self->text, wanted->sha256) == 0);
}

static long long most_bytes(const remote_file *wanted)
{
    return wanted->bytes ? wanted->bytes : MAX_UNKNOWN_BYTES;
}

bool is_copy_of(const char *path, const remote_file *wanted)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return false;
    digest found = {0};
    sha256_init(&found.hash);
    char block[1 << 16];
    while (!feof(stream) && !ferror(stream))
        digest_add(&found, block, fread(block, 1, sizeof block, stream));
    fclose(stream);
    return digest_ends_as(&found, wanted);
}

/* libcurl brings some thirty libraries, so only a run that downloads pays for loading them. */
static struct {
    __typeof__(curl_global_init) *start;
    __typeof__(curl_easy_init) *init;
    __typeof__(curl_easy_setopt) *set;
    __typeof__(curl_easy_perform) *perform;
    __typeof__(curl_easy_getinfo) *get;
    __typeof__(curl_easy_strerror) *explain;
    __typeof__(curl_easy_cleanup) *cleanup;
    fv_error failure; /* to load it */
} curl;

static void start_curl(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library || !(curl.start = dlsym(library, "curl_global_init")) ||
        !(curl.init = dlsym(library, "curl_easy_init")) ||
        !(curl.set = dlsym(library, "curl_easy_setopt")) ||
        !(curl.perform = dlsym(library, "curl_easy_perform")) ||
        !(curl.get = dlsym(library, "curl_easy_getinfo")) ||
        !(curl.explain = dlsym(library, "curl_easy_strerror")) ||
        !(curl.cleanup = dlsym(library, "curl_easy_cleanup")))
        describe_error(&curl.failure, FV_ERR_UNSUPPORTED,
                       "downloads need libcurl (package libcurl4): %s", dlerror());
    else if (curl.start(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        describe_error(&curl.failure, FV_ERR_IO, "libcurl cannot start");
}

/* A script's threads may each load a network, and before 7.84 two may not start libcurl at once. */
static fv_status load_curl(fv_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    if (curl.failure.status != FV_OK)
        *err = curl.failure;
    return curl.failure.status;
}

typedef struct transfer {
    const remote_file *wanted;
    const char *path;
    FILE *stream;
    digest received;
    int percent;
    int write_error; /* an errno */
    char problem[CURL_ERROR_SIZE];
} transfer;

/* Taking less than it was given makes libcurl stop. */
static size_t receive(char *data, size_t item_size, size_t count, void *user)
{
    transfer *self = user;
    const size_t size = item_size * count;
    const long long total = most_bytes(self->wanted);
    digest_add(&self->received, data, size);
    if (self->received.bytes > total)
        return 0;
    if (fwrite(data, 1, size, self->stream) != size) {
        self->write_error = errno;
        return 0;
    }

    const int percent = (int)(100.0 * (double)self->received.bytes / (double)total);
    if (percent != self->percent && self->wanted->bytes)
        console_log(FV_LOG_PROGRESS, "%s: %d%% of %.1f MB", basename(self->path), percent,
                    (double)total / 1e6);
    self->percent = percent;
    return size;
}

static CURLcode configure(CURL *handle, transfer *self)
{
    /* libcurl 7.85 deprecates the first two, but JetPack has nothing newer. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    static const struct {
        CURLoption option;
        long value;
    } numbers[] = {
        {CURLOPT_PROTOCOLS, CURLPROTO_HTTPS},
        {CURLOPT_REDIR_PROTOCOLS, CURLPROTO_HTTPS},
        {CURLOPT_SSL_VERIFYPEER, 1},
        {CURLOPT_SSL_VERIFYHOST, 2},
        {CURLOPT_FOLLOWLOCATION, 1},
        {CURLOPT_MAXREDIRS, MAX_REDIRECTS},
        {CURLOPT_FAILONERROR, 1},
        {CURLOPT_NOSIGNAL, 1},
        {CURLOPT_CONNECTTIMEOUT, STALL_SECONDS},
        {CURLOPT_LOW_SPEED_LIMIT, 1},
        {CURLOPT_LOW_SPEED_TIME, STALL_SECONDS},
    };
#pragma GCC diagnostic pop
    const char *certificates = getenv("SSL_CERT_FILE");
    const struct {
        CURLoption option;
        const void *value;
    } pointers[] = {
        {CURLOPT_URL, self->wanted->url},
        {CURLOPT_USERAGENT, "fovea"},
        {CURLOPT_ERRORBUFFER, self->problem},
        {CURLOPT_WRITEDATA, self},
        {CURLOPT_CAINFO, certificates && *certificates ? certificates : NULL},
    };

    CURLcode code = curl.set(handle, CURLOPT_WRITEFUNCTION, receive);
    for (size_t i = 0; i < COUNT_OF(numbers) && code == CURLE_OK; i++)
        code = curl.set(handle, numbers[i].option, numbers[i].value);
    for (size_t i = 0; i < COUNT_OF(pointers) && code == CURLE_OK; i++)
        if (pointers[i].value)
            code = curl.set(handle, pointers[i].option, pointers[i].value);
    return code;
}

static fv_status cannot_write(const char *path, int cause, fv_error *err)
{
    return FAIL(err, FV_ERR_IO, "cannot write %s: %s", path, strerror(cause));
}

static fv_status fetch(transfer *self, fv_error *err)
{
    const remote_file *wanted = self->wanted;
    CURL *handle = curl.init();
    if (!handle)
        return OUT_OF_MEMORY(err);
    sha256_init(&self->received.hash);
    CURLcode code = configure(handle, self);
    if (code == CURLE_OK)
        code = curl.perform(handle);
    long answer = 0;
    curl.get(handle, CURLINFO_RESPONSE_CODE, &answer);
    curl.cleanup(handle);

    if (self->write_error)
        return cannot_write(self->path, self->write_error, err);
    if (self->received.bytes > most_bytes(wanted))
        return FAIL(err, FV_ERR_FORMAT, "%s has more than the expected %lld bytes", wanted->url,
                    most_bytes(wanted));
    if (code != CURLE_OK)
        return FAIL(err, FV_ERR_IO, "cannot fetch %s: %s", wanted->url,
                    *self->problem ? self->problem : curl.explain(code));
    /* To libcurl a part of the file, or a redirection that names no place, is a success. */
    if (answer != HTTP_OK)
        return FAIL(err, FV_ERR_IO, "cannot fetch %s: the server answered %ld", wanted->url,
                    answer);
    if (!digest_ends_as(&self->received, wanted))
        return FAIL(err, FV_ERR_FORMAT,
                    "%s gave %lld bytes with SHA-256 %s, not the expected %lld with %s",
                    wanted->url, self->received.bytes, self->received.text,
                    wanted->bytes ? wanted->bytes : self->received.bytes,
                    wanted->sha256 ? wanted->sha256 : "any");
    if (fflush(self->stream) != 0 || fsync(fileno(self->stream)) != 0)
        return cannot_write(self->path, errno, err);
    return FV_OK;
}

fv_status download(const remote_file *wanted, const char *path, fv_error *err)
{
    TRY(load_curl(err));
    fv_file_writer file;
    TRY(fv_file_begin(path, &file, err));
    const fv_status status = fetch(&(transfer){wanted, path, file.stream}, err);
    console_clear();
    if (status == FV_OK)
        return fv_file_commit(&file, err);
    fv_file_abandon(&file);
    return status;
}
