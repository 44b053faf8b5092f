/*
 * Activations that exporters spell out as arithmetic. Frameworks order the same factors and terms
 * in many ways, so matching goes by algebra and not by the shape of the tree.
 */
#include <math.h>

#include "passes/rule.h"

/* The Unary node that makes `value` for one reader, or NULL. */
static const fv_node *function_behind(const fv_value *value)
{
    return fv_made_only_for_reader(value, &fv_op_unary);
}

/* The h of a clip to [0, h], or 0 for any other node. */
static float clip_height(const fv_node *node)
{
    const fv_unary *clip = fv_is_unary(node, FV_CLIP) ? node->attrs : NULL;
    return clip && clip->alpha == 0 && clip->beta > 0 && isfinite(clip->beta) ? clip->beta : 0;
}

/* clip(a x + b, 0, h) / h -> hard_sigmoid(x). */
static bool find_hard_sigmoid(fv_graph *graph, fv_node *node)
{
    fv_affine outer;
    if (!fv_node_as_affine(node, &outer) || outer.shift != 0)
        return false;
    const fv_node *clip = function_behind(outer.x);
    const float height = clip_height(clip);
    if (height == 0 || !fv_is_about(outer.scale * height, 1))
        return false;

    const fv_affine inner = fv_peel_affine(clip->inputs[0]);
    const fv_unary function = {FV_HARD_SIGMOID, (float)(inner.scale / height),
                               (float)(inner.shift / height)};
    graph->layer = fv_join_names(graph, clip->name, node->name);
    return fv_replace(graph, node, fv_emit_unary(graph, function, inner.x));
}

const fv_rule fv_rule_find_hard_sigmoid = {NULL, find_hard_sigmoid};

enum {
    TERMS = 4,
    DEEPEST = 6
};

/* The coefficients of 1, x, x^2 and x^3. */
typedef struct cubic {
    double at[TERMS];
} cubic;

static bool multiply(cubic *a, cubic b)
{
    cubic product = {0};
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++) {
            if (i + j < TERMS)
                product.at[i + j] += a->at[i] * b.at[j];
            else if (a->at[i] * b.at[j] != 0)
                return false;
        }
    }
    *a = product;
    return true;
}

/* Whether `value` is a polynomial in `x` of degree 3 at most. */
static bool expand(const fv_value *value, const fv_value *x, int depth, cubic *out)
{
    *out = (cubic){{0, 1}};
    const fv_node *node = value->producer;
    if (value == x || !node || depth == DEEPEST)
        return value == x;

    fv_affine affine;
    if (fv_node_as_affine(node, &affine)) {
        const bool found =
            expand(affine.x, x, depth + 1, out) && multiply(out, (cubic){{affine.scale}});
        out->at[0] += affine.shift;
        return found;
    }
    if (node->op != &fv_op_binary || !expand(node->inputs[0], x, depth + 1, out))
        return false;

    cubic other = *out;
    double exponent = 0;
    if (fv_is_binary(node, FV_POW) && fv_scalar_operand(node, 1, &exponent))
        return multiply(out, other) && (exponent == 2 || (exponent == 3 && multiply(out, other)));
    if (!expand(node->inputs[1], x, depth + 1, &other))
        return false;
    if (fv_is_binary(node, FV_MUL))
        return multiply(out, other);
    for (int i = 0; i < TERMS; i++)
        out->at[i] += other.at[i];
    return fv_is_binary(node, FV_ADD);
}

static bool is_odd_cubic(const cubic *p, double linear, double cubed)
{
    return p->at[0] == 0 && p->at[2] == 0 && fv_is_about(p->at[1], linear) &&
           fv_is_about(p->at[3], cubed);
}

/* The f for which f(x) = x (scale gate(p(x)) + shift), or FV_IDENTITY if there is none. */
static fv_unary gated_function(const fv_node *gate, const cubic *p, double scale, double shift)
{
    const bool is_linear = p->at[2] == 0 && p->at[3] == 0;
    const bool is_plain = fv_is_about(scale, 1) && shift == 0;
    const bool is_centred = fv_is_about(scale, 0.5) && fv_is_about(shift, 0.5);
    const double tanh_slope = sqrt(2 / M_PI);
    const float height = clip_height(gate);

    if (fv_is_unary(gate, FV_SIGMOID) && is_plain && is_odd_cubic(p, 1, 0))
        return (fv_unary){FV_SILU};
    if (fv_is_unary(gate, FV_ERF) && is_centred && is_odd_cubic(p, M_SQRT1_2, 0))
        return (fv_unary){FV_GELU};
    if (fv_is_unary(gate, FV_TANH) && is_centred &&
        is_odd_cubic(p, tanh_slope, 0.044715 * tanh_slope))
        return (fv_unary){FV_GELU_TANH};
    if (fv_is_unary(gate, FV_HARD_SIGMOID) && is_plain && is_linear) {
        const fv_unary *f = gate->attrs;
        return (fv_unary){FV_HARD_SWISH, (float)(f->alpha * p->at[1]),
                          (float)(f->alpha * p->at[0] + f->beta)};
    }
    if (fv_is_about(scale * height, 1) && shift == 0 && is_linear)
        return (fv_unary){FV_HARD_SWISH, (float)(p->at[1] / height), (float)(p->at[0] / height)};
    return (fv_unary){FV_IDENTITY};
}

/* x gate(x) -> SiLU, GELU or hard swish. The node is the product, or a scaling after it. */
static bool find_gated_activation(fv_graph *graph, fv_node *node)
{
    fv_affine outer = {.scale = 1};
    const fv_node *product = node;
    if (fv_node_as_affine(node, &outer))
        product = fv_made_only_for_reader(outer.x, &fv_op_binary);
    if (!fv_is_binary(product, FV_MUL) || outer.shift != 0 || node->outputs[0]->dtype != FV_F32)
        return false;

    for (int side = 0; side < 2; side++) {
        const fv_affine plain = fv_peel_affine(product->inputs[side]);
        const fv_affine gated = fv_peel_affine(product->inputs[1 - side]);
        const fv_node *gate = function_behind(gated.x);
        cubic argument;
        if (!gate || plain.shift != 0 || !expand(gate->inputs[0], plain.x, 0, &argument))
            continue;

        const double scale = outer.scale * plain.scale;
        const fv_unary function =
            gated_function(gate, &argument, scale * gated.scale, scale * gated.shift);
        if (function.kind != FV_IDENTITY) {
            graph->layer = fv_join_names(graph, gate->name, node->name);
            return fv_replace(graph, node, fv_emit_unary(graph, function, plain.x));
        }
    }
    return false;
}

const fv_rule fv_rule_find_gated_activation = {NULL, find_gated_activation};
