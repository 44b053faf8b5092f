/* ONNX tensors as constants. */
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/half.h"
#include "formats/onnx/importer.h"
#include "graph/size.h"

enum {
    ONNX_BFLOAT16 = 16
};

fv_dtype fv_onnx_dtype(int64_t type)
{
    if (type == FV_F16 || type == ONNX_BFLOAT16)
        return FV_F32;
    return type > 0 && type <= FV_U64 && fv_dtype_size((fv_dtype)type) ? (fv_dtype)type
                                                                       : FV_DTYPE_NONE;
}

const char *fv_onnx_type_name(int64_t type)
{
    /* clang-format off */
    static const char *const others[] = {
        [0] = "untyped", [8] = "string", [14] = "complex64", "complex128", "bfloat16",
        "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4",
        "float4e2m1", "float8e8m0", "uint2", "int2", "float6e2m3", "float6e3m2",
    };
    /* clang-format on */
    if (type < 0 || type >= (int64_t)FV_COUNT(others))
        return "of an unknown type";
    return others[type] ? others[type] : fv_dtype_name((fv_dtype)type);
}

static bool is_widened(const Onnx__Tensor *tensor)
{
    return tensor->type == FV_F16 || tensor->type == ONNX_BFLOAT16;
}

static float widen(const Onnx__Tensor *tensor, uint16_t bits)
{
    return tensor->type == FV_F16 ? fv_half_to_float(bits)
                                  : (fv_float_bits){.bits = (uint32_t)bits << 16}.value;
}

/* From elements as they lie in memory. `blob` holds them, or is NULL if they must be copied. */
static fv_value *from_bytes(fv_graph *graph, const Onnx__Tensor *tensor, const fv_shape *shape,
                            fv_blob *blob, void *bytes)
{
    const fv_dtype dtype = fv_onnx_dtype(tensor->type);
    if (!is_widened(tensor))
        return blob ? fv_graph_shared_constant(graph, dtype, shape, blob, bytes)
                    : fv_graph_constant(graph, dtype, shape, bytes);
    fv_value *value = fv_graph_constant(graph, dtype, shape, NULL);
    for (int64_t i = 0, count = fv_shape_count(shape); value && i < count; i++)
        ((float *)value->data)[i] = widen(tensor, ((const uint16_t *)bytes)[i]);
    return value;
}

static fv_value *from_raw(fv_graph *graph, Onnx__Tensor *tensor, const fv_shape *shape, bool adopt)
{
    void *bytes = tensor->raw.data;
    if (!adopt)
        return from_bytes(graph, tensor, shape, NULL, bytes);
    tensor->raw.data = NULL;
    fv_blob *blob = fv_blob_adopt(bytes);
    if (!blob)
        return fv_graph_out_of_memory(graph);
    fv_value *value = from_bytes(graph, tensor, shape, blob, bytes);
    fv_blob_release(blob);
    return value;
}

static fv_value *from_file(onnx_scope *scope, const Onnx__Tensor *tensor, const fv_shape *shape,
                           size_t size)
{
    fv_blob *blob;
    if (!fv_graph_tally(scope->graph, 0, (int64_t)size) ||
        fv_onnx_read_external(scope->importer->source, tensor, size, &blob, &scope->graph->error) !=
            FV_OK)
        return NULL;
    fv_value *value = from_bytes(scope->graph, tensor, shape, blob, fv_blob_data(blob));
    fv_blob_release(blob);
    return value;
}

/* The list in which a tensor without raw bytes keeps elements of its type. */
typedef struct list {
    void *data;
    size_t count;
    fv_dtype dtype;
} list;

static list typed_list(const Onnx__Tensor *tensor)
{
    switch (tensor->type) {
    case FV_F32:
        return (list){tensor->floats, tensor->n_floats, FV_F32};
    case FV_F64:
        return (list){tensor->doubles, tensor->n_doubles, FV_F64};
    case FV_I64:
        return (list){tensor->int64s, tensor->n_int64s, FV_I64};
    case FV_U32:
    case FV_U64:
        return (list){tensor->uint64s, tensor->n_uint64s, FV_U64};
    default:
        return (list){tensor->int32s, tensor->n_int32s, FV_I32};
    }
}

static fv_value *from_list(fv_graph *graph, const Onnx__Tensor *tensor, const fv_shape *shape,
                           list elements)
{
    const fv_dtype dtype = fv_onnx_dtype(tensor->type);
    if (dtype == elements.dtype)
        return fv_graph_constant(graph, dtype, shape, elements.data);
    fv_value *value = fv_graph_constant(graph, dtype, shape, NULL);
    for (int64_t i = 0; value && i < (int64_t)elements.count; i++) {
        const int64_t number = fv_load_int(elements.data, elements.dtype, i);
        if (is_widened(tensor))
            fv_store_real(value->data, dtype, i, widen(tensor, (uint16_t)number));
        else
            fv_store_int(value->data, dtype, i, number);
    }
    return value;
}

fv_value *fv_onnx_constant(onnx_scope *scope, Onnx__Tensor *tensor, bool adopt)
{
    fv_graph *graph = scope->graph;
    const fv_dtype dtype = fv_onnx_dtype(tensor->type);
    if (graph->error.status != FV_OK)
        return NULL;
    if (!dtype) {
        char what[64];
        snprintf(what, sizeof what, "a tensor that is %s", fv_onnx_type_name(tensor->type));
        return fv_node_result(fv_refuse(graph, what, NULL, 0, 1));
    }

    fv_shape shape = {.rank = (int)fv_min((int64_t)tensor->n_dims, INT32_MAX)};
    for (int axis = 0; axis < fv_min(shape.rank, FV_MAX_RANK); axis++)
        shape.dims[axis] = tensor->dims[axis];
    fv_error err;
    if (fv_rank_check(shape.rank, "it", &err) != FV_OK ||
        fv_tensor_size_check(&shape, dtype, &err) != FV_OK)
        return fv_graph_fail(graph, err.status, "%s: %s", graph->layer, err.message);

    const size_t size = fv_shape_bytes(&shape, is_widened(tensor) ? FV_F16 : dtype);
    const list elements = typed_list(tensor);
    if (tensor->is_external)
        return from_file(scope, tensor, &shape, size);
    if (size > 0 && tensor->raw.len == size)
        return from_raw(graph, tensor, &shape, adopt);
    if (tensor->raw.len == 0 && (int64_t)elements.count == fv_shape_count(&shape))
        return from_list(graph, tensor, &shape, elements);
    return fv_graph_fail(graph, FV_ERR_FORMAT, "%s: a tensor that is %s %s holds %zu %s",
                         graph->layer, fv_onnx_type_name(tensor->type), fv_shape_text(&shape),
                         tensor->raw.len ? tensor->raw.len : elements.count,
                         tensor->raw.len ? "bytes" : "elements");
}
