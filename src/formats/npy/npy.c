/* NumPy's .npy files: a magic string, a version, a header in Python's syntax, then the elements. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/view.h"

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    VERSION_BYTES = 2,
    HEADER_ALIGNMENT = 64,
    LONGEST_HEADER = 1024,
};

/* Without the character for the byte order. */
static const char *const type_codes[] = {
    [FV_F16] = "f2", [FV_F32] = "f4", [FV_F64] = "f8", [FV_BOOL] = "b1",
    [FV_I8] = "i1",  [FV_I16] = "i2", [FV_I32] = "i4", [FV_I64] = "i8",
    [FV_U8] = "u1",  [FV_U16] = "u2", [FV_U32] = "u4", [FV_U64] = "u8",
};

typedef struct header {
    fv_dtype dtype;
    fv_shape shape;
    bool big_endian, column_major;
    size_t size; /* of all that comes before the elements */
} header;

/* Where the value of `key` starts, or an empty string. */
static const char *value_of(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static fv_status parse_type(const char *code, header *out, fv_error *err)
{
    const size_t length = strcspn(code, "'\"");
    out->big_endian = code[0] == '>';
    for (size_t dtype = 0; length == 3 && dtype < FV_COUNT(type_codes); dtype++) {
        if (type_codes[dtype] && strncmp(code + 1, type_codes[dtype], 2) == 0) {
            out->dtype = (fv_dtype)dtype;
            return FV_OK;
        }
    }
    return fv_fail(err, FV_ERR_UNSUPPORTED, "its elements are of type \"%.*s\", not plain numbers",
                   (int)length, code);
}

static fv_status parse_shape(const char *text, fv_shape *shape, fv_error *err)
{
    if (*text++ != '(')
        return fv_fail(err, FV_ERR_FORMAT, "its header has no shape");
    for (char *end; isdigit((unsigned char)*text); text = end + strspn(end, "L, ")) {
        if (shape->rank == FV_MAX_RANK)
            return fv_fail(err, FV_ERR_LIMIT, "it has more than %d axes", FV_MAX_RANK);
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
    }
    if (*text != ')')
        return fv_fail(err, FV_ERR_FORMAT, "the shape in its header is not a list of sizes");
    return fv_shape_check(shape, err);
}

static fv_status parse_header(const fv_bytes *file, header *out, fv_error *err)
{
    if (file->size >= 2 && memcmp(file->data, "PK", 2) == 0)
        return fv_fail(err, FV_ERR_FORMAT, "it is an archive, such as .npz; use numpy.save()");
    uint32_t length = 0;
    if (file->size < MAGIC_BYTES + VERSION_BYTES + sizeof length ||
        memcmp(file->data, MAGIC, MAGIC_BYTES) != 0)
        return fv_fail(err, FV_ERR_FORMAT, "it is not a .npy file");

    const size_t length_bytes = file->data[MAGIC_BYTES] == 1 ? sizeof(uint16_t) : sizeof length;
    const size_t start = MAGIC_BYTES + VERSION_BYTES + length_bytes;
    memcpy(&length, file->data + start - length_bytes, length_bytes);
    if (length > file->size - start)
        return fv_fail(err, FV_ERR_FORMAT, "it is cut short in its header");
    char text[LONGEST_HEADER + 1] = {0};
    memcpy(text, file->data + start, (size_t)fv_min(length, LONGEST_HEADER));

    *out =
        (header){.column_major = *value_of(text, "fortran_order") == 'T', .size = start + length};
    FV_TRY(parse_type(value_of(text, "descr"), out, err));
    return parse_shape(value_of(text, "shape"), &out->shape, err);
}

static void swap_bytes(uint8_t *data, size_t size, size_t width)
{
    for (uint8_t *element = data; element < data + size; element += width) {
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            const uint8_t byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

static fv_status decode(const fv_bytes *file, fv_tensor *out, fv_error *err)
{
    header head;
    FV_TRY(parse_header(file, &head, err));
    const size_t size = fv_shape_bytes(&head.shape, head.dtype);
    if (file->size - head.size < size)
        return fv_fail(err, FV_ERR_FORMAT, "it is cut short: %s %s takes %zu bytes, but %zu follow",
                       fv_dtype_name(head.dtype), fv_shape_text(&head.shape), size,
                       file->size - head.size);
    void *data = fv_alloc_aligned(size);
    if (!data)
        return fv_out_of_memory(err);

    const fv_view dense = fv_view_dense(&head.shape, head.dtype);
    fv_view stored = dense;
    for (int axis = 0; head.column_major && axis < head.shape.rank; axis++)
        stored.strides[axis] = fv_shape_span(&head.shape, 0, axis);
    fv_view_copy(&head.shape, data, &dense, file->data + head.size, &stored);
    if (head.big_endian)
        swap_bytes(data, size, fv_dtype_size(head.dtype));
    *out = (fv_tensor){.dtype = head.dtype, .shape = head.shape, .data = data};
    return FV_OK;
}

fv_status fv_tensor_load(const char *path, fv_tensor *out, fv_error *err)
{
    if (!path || !out)
        return fv_fail(err, FV_ERR_ARGUMENT, "fv_tensor_load: path and out must not be NULL");
    *out = (fv_tensor){0};
    fv_bytes file;
    FV_TRY(fv_file_read(path, &fv_limit_model_bytes, &file, err));
    const fv_status status = decode(&file, out, err);
    free(file.data);
    if (status != FV_OK)
        fv_error_prefix(err, "%s", path);
    return status;
}

static void write_header(FILE *stream, const fv_tensor *tensor)
{
    char text[LONGEST_HEADER];
    int length = snprintf(text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                          fv_dtype_size(tensor->dtype) == 1 ? '|' : '<', type_codes[tensor->dtype]);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%" PRId64 ", ",
                           tensor->shape.dims[axis]);
    length += snprintf(text + length, sizeof text - (size_t)length, "), }");

    /* Spaces and a newline pad it, so that the elements are aligned. */
    const int start = MAGIC_BYTES + VERSION_BYTES + sizeof(uint16_t);
    const int padded = (int)fv_round_up(start + length + 1, HEADER_ALIGNMENT) - start;
    fprintf(stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
}

fv_status fv_tensor_save(const char *path, const fv_tensor *tensor, fv_error *err)
{
    if (!path || !tensor || !fv_dtype_size(tensor->dtype) || tensor->memory != FV_MEMORY_HOST)
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "fv_tensor_save needs a path, and a typed tensor in host memory");
    FV_TRY(fv_shape_check(&tensor->shape, err));
    const size_t size = fv_shape_bytes(&tensor->shape, tensor->dtype);
    if (size && !tensor->data)
        return fv_fail(err, FV_ERR_ARGUMENT, "fv_tensor_save: the tensor's data is NULL");

    fv_file_writer writer;
    FV_TRY(fv_file_begin(path, &writer, err));
    write_header(writer.stream, tensor);
    if (size)
        fwrite(tensor->data, 1, size, writer.stream);
    return fv_file_commit(&writer, err);
}
