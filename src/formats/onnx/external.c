/* Tensors whose bytes lie in a file beside the model. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/onnx/importer.h"

static const char *setting(const Onnx__Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external; i++)
        if (strcmp(tensor->external[i]->key, key) == 0)
            return tensor->external[i]->value;
    return "";
}

/* Leaves `number` alone if the setting is absent. */
static fv_status read_number(const Onnx__Tensor *tensor, const char *key, int64_t *number,
                             fv_error *err)
{
    const char *text = setting(tensor, key);
    if (!*text)
        return FV_OK;
    char *end;
    *number = strtoll(text, &end, 10);
    if (*end || *number < 0)
        return fv_fail(err, FV_ERR_FORMAT, "the %s of the data of %s is \"%s\"", key, tensor->name,
                       text);
    return FV_OK;
}

/* Whether the file at `real`, a resolved path, lies in or below the folder of the file `beside`. */
static bool is_within(const char *real, const char *beside)
{
    char copy[PATH_MAX], folder[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", beside);
    if (!realpath(dirname(copy), folder))
        return false;
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(real, folder, length) == 0 && real[length] == '/';
}

/*
 * A model must not make us read other files, by "..", an absolute path or a link. Caches such as
 * Hugging Face's link both files into one store, so the folder of the link's target counts too.
 */
static fv_status locate(const char *model, const char *location, char *real, fv_error *err)
{
    const char *slash = strrchr(model, '/');
    char path[2 * PATH_MAX], real_model[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - model) : 0, model, location);
    const bool climbs = *location == '/' || strncmp(location, "../", 3) == 0;
    if (!climbs && !realpath(path, real))
        return fv_fail(
            err, FV_ERR_IO,
            "cannot open %s, which holds the model's weights and must stay beside it: %s", path,
            strerror(errno));
    if (!climbs &&
        (is_within(real, model) || (realpath(model, real_model) && is_within(real, real_model))))
        return FV_OK;
    return fv_fail(err, FV_ERR_FORMAT, "the data file \"%s\" lies outside the model's folder",
                   location);
}

static fv_status read_range(int file, const char *path, int64_t offset, size_t size, fv_blob **out,
                            fv_error *err)
{
    struct stat info;
    if (fstat(file, &info) != 0 || !S_ISREG(info.st_mode))
        return fv_fail(err, FV_ERR_IO, "%s, which holds the model's weights, is not a file", path);
    if (offset > info.st_size - (int64_t)size)
        return fv_fail(err, FV_ERR_FORMAT,
                       "%s is cut short: it has %" PRId64 " bytes, and %zu are needed at %" PRId64,
                       path, (int64_t)info.st_size, size, offset);
    fv_blob *blob = fv_blob_create(size);
    if (!blob)
        return fv_out_of_memory(err);
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            pread(file, (char *)fv_blob_data(blob) + done, size - done, offset + (int64_t)done);
        if (got <= 0) {
            fv_blob_release(blob);
            return fv_fail(err, FV_ERR_IO, "cannot read %s: %s", path, strerror(got ? errno : EIO));
        }
        done += (size_t)got;
    }
    *out = blob;
    return FV_OK;
}

fv_status fv_onnx_read_external(const fv_source *source, const Onnx__Tensor *tensor, size_t size,
                                fv_blob **out, fv_error *err)
{
    const char *location = setting(tensor, "location");
    if (!source->path)
        return fv_fail(err, FV_ERR_IO,
                       "the model keeps its weights in \"%s\", so it must be loaded by its path",
                       location);
    int64_t offset = 0, length = (int64_t)size;
    FV_TRY(read_number(tensor, "offset", &offset, err));
    FV_TRY(read_number(tensor, "length", &length, err));
    if (length != (int64_t)size)
        return fv_fail(err, FV_ERR_FORMAT, "%s takes %zu bytes, but its data is given %" PRId64,
                       tensor->name, size, length);

    char path[PATH_MAX];
    FV_TRY(locate(source->path, location, path, err));
    /* Without O_NONBLOCK, opening a pipe would wait for ever. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return fv_fail(err, FV_ERR_IO, "cannot open %s: %s", path, strerror(errno));
    const fv_status status = read_range(file, path, offset, size, out, err);
    close(file);
    return status;
}
