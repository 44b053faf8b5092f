#include "ops/table.h"

#include <string.h>

#include "ops/columns.h"
#include "ops/control.h"
#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/detect.h"
#include "ops/einsum.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/mask.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalise.h"
#include "ops/pool.h"
#include "ops/quantise.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/sample.h"
#include "ops/select.h"
#include "ops/ssd.h"
#include "ops/views.h"

const fv_op_def *const fv_ops[] = {
    &fv_op_affine_grid,
    &fv_op_arg_max,
    &fv_op_attention,
    &fv_op_attention_mask,
    &fv_op_batch_norm,
    &fv_op_batched_nms,
    &fv_op_binary,
    &fv_op_cast,
    &fv_op_cast_like,
    &fv_op_col2im,
    &fv_op_concat,
    &fv_op_conv,
    &fv_op_conv_transpose,
    &fv_op_copy,
    &fv_op_cumulate,
    &fv_op_deform_columns,
    &fv_op_depth_to_space,
    &fv_op_dequantize,
    &fv_op_detection_output,
    &fv_op_efficient_nms,
    &fv_op_einsum,
    &fv_op_expand,
    &fv_op_eye_like,
    &fv_op_flatten,
    &fv_op_gather,
    &fv_op_gather_elements,
    &fv_op_gather_nd,
    &fv_op_grid_sample,
    &fv_op_group_norm,
    &fv_op_hardmax,
    &fv_op_identity,
    &fv_op_if,
    &fv_op_layer_norm,
    &fv_op_loop,
    &fv_op_lrn,
    &fv_op_map,
    &fv_op_matmul,
    &fv_op_non_max_suppression,
    &fv_op_non_zero,
    &fv_op_one_hot,
    &fv_op_pad,
    &fv_op_padded_detection_output,
    &fv_op_pool,
    &fv_op_pool_indices,
    &fv_op_prior_box,
    &fv_op_quantize,
    &fv_op_range,
    &fv_op_recurrent,
    &fv_op_reduce,
    &fv_op_reshape,
    &fv_op_resize,
    &fv_op_reverse_sequence,
    &fv_op_roi_align,
    &fv_op_roi_pool,
    &fv_op_scatter_elements,
    &fv_op_scatter_nd,
    &fv_op_shape,
    &fv_op_slice,
    &fv_op_softmax,
    &fv_op_space_to_depth,
    &fv_op_split,
    &fv_op_squeeze,
    &fv_op_sum_pool,
    &fv_op_tile,
    &fv_op_top_k,
    &fv_op_transpose,
    &fv_op_triangle,
    &fv_op_unary,
    &fv_op_unique,
    &fv_op_unpool,
    &fv_op_unsqueeze,
    &fv_op_where,
    &fv_op_zero_like,
    NULL,
};

const fv_op_def *fv_op_find(const char *name)
{
    const fv_op_def *const *op = fv_ops;
    while (*op && strcmp((*op)->name, name) != 0)
        op++;
    return *op;
}
