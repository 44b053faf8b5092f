/*
 * The IR has no sequences. PyTorch makes them only to pick parts of a split, so we note the split,
 * and each SequenceAt slices its source. Any other reader keeps the refusal in the graph.
 */
#include <search.h>
#include <string.h>

#include "formats/onnx/emit.h"

typedef struct onnx_sequence {
    fv_value *stand_in, *source, *sizes;
    int64_t axis;
    bool keepdims;
} onnx_sequence;

static int by_stand_in(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(fv_value *));
}

static void lower_split_to_sequence(onnx_node *node)
{
    onnx_importer *importer = node->scope->importer;
    onnx_sequence *noted = fv_onnx_allocate(node->scope, 1, sizeof *noted);
    node->out[0] = fv_node_result(fv_refuse(
        node->graph, "SplitToSequence with a reader other than SequenceAt", node->in, 2, 1));
    if (!noted)
        return;
    *noted = (onnx_sequence){node->out[0], node->in[0], node->in[1], fv_onnx_int(node, "axis", 0),
                             fv_onnx_int(node, "keepdims", 1)};
    if (!tsearch(noted, &importer->sequences, by_stand_in))
        fv_graph_out_of_memory(node->graph);
}

/* `sizes` is one size for all parts, or a list with one for each. */
static fv_value *slice_part(onnx_node *node, const onnx_sequence *split, fv_value *position)
{
    fv_value *sizes = cast(node, reshape(node, split->sizes, INTS(node, -1)), FV_I64);
    fv_value *listed = shape_of(node, sizes), *first = gather(node, sizes, 0, INTS(node, 0));
    fv_value *whole = size_of(node, split->source, split->axis);
    fv_value *fitting =
        binary(node, FV_DIV, binary(node, FV_ADD, whole, affine(node, first, 1, -1)), first);
    fv_value *parts =
        where(node, binary(node, FV_EQUAL, listed, integer(node, 1)), fitting, listed);
    sizes = expand(node, sizes, parts);

    fv_value *ends = FV_EMIT(node->graph, &fv_op_cumulate, NULL, sizes, integer(node, 0));
    fv_value *end = gather(node, ends, 0, position);
    fv_value *start = binary(node, FV_SUB, end, gather(node, sizes, 0, position));
    return FV_EMIT(node->graph, &fv_op_slice, NULL, split->source, start, end,
                   INTS(node, split->axis));
}

static void lower_sequence_at(onnx_node *node)
{
    onnx_sequence *const *found =
        tfind(&(onnx_sequence){node->in[0]}, &node->scope->importer->sequences, by_stand_in);
    if (!found) {
        fv_onnx_refuse(node, "with a sequence that is not from SplitToSequence");
        return;
    }
    const onnx_sequence *split = *found;
    fv_value *position = reshape(node, node->in[1], INTS(node, 1));
    node->out[0] = split->sizes ? slice_part(node, split, position)
                                : gather(node, split->source, split->axis,
                                         split->keepdims ? position : node->in[1]);
}

const onnx_rule fv_onnx_sequence_rules[] = {
    {"SequenceAt", 2, lower_sequence_at, .limits = "only on the result of SplitToSequence"},
    {"SplitToSequence", 2, lower_split_to_sequence, .limits = "only for SequenceAt"},
    {0},
};
