/* ONNX's recurrent layers. */
#include <math.h>
#include <strings.h>

#include "base/arith.h"
#include "formats/onnx/emit.h"
#include "ops/recurrent.h"

static const struct {
    const char *name;
    fv_unary function;
    int parameters; /* how many of alpha and beta it takes */
} activations[] = {
    {"Relu", {FV_CLIP, 0, INFINITY}},
    {"Tanh", {FV_TANH}},
    {"Sigmoid", {FV_SIGMOID}},
    {"Softplus", {FV_SOFTPLUS}},
    {"Elu", {FV_ELU, 1, 1}, 1},
    {"LeakyRelu", {FV_LEAKY_RELU, 0.01f}, 1},
    {"ThresholdedRelu", {FV_THRESHOLD, 1}, 1},
    {"Affine", {FV_AFFINE, 1, 0}, 2},
    {"HardSigmoid", {FV_HARD_SIGMOID, 0.2f, 0.5f}, 2},
};

/* A list of floats from which only the functions that need one take one. */
typedef struct supply {
    const Onnx__Attribute *list;
    size_t used;
} supply;

static void take_from(supply *from, float *parameter)
{
    if (from->list && from->used < from->list->n_reals)
        *parameter = from->list->reals[from->used++];
}

static fv_unary read_activation(onnx_node *node, const char *name, supply *alphas, supply *betas)
{
    for (size_t i = 0; i < FV_COUNT(activations); i++) {
        if (strcasecmp(activations[i].name, name) != 0)
            continue;
        fv_unary function = activations[i].function;
        if (activations[i].parameters > 0)
            take_from(alphas, &function.alpha);
        if (activations[i].parameters > 1)
            take_from(betas, &function.beta);
        return function;
    }
    fv_onnx_refuse(node, "with the activation %s", name);
    return (fv_unary){0};
}

static void read_activations(onnx_node *node, fv_recurrent_attrs *attrs)
{
    const Onnx__Attribute *names = fv_onnx_attribute(node, "activations", ONNX_STRINGS);
    supply alphas = {fv_onnx_attribute(node, "activation_alpha", ONNX_FLOATS)};
    supply betas = {fv_onnx_attribute(node, "activation_beta", ONNX_FLOATS)};
    fv_unary *const slots[] = {&attrs->f, &attrs->g, &attrs->h};
    const size_t each = attrs->cell == FV_CELL_LSTM ? 3 : attrs->cell == FV_CELL_GRU ? 2 : 1;
    for (size_t i = 0; names && i < names->n_texts; i++) {
        const fv_unary function = read_activation(node, names->texts[i], &alphas, &betas);
        fv_unary *slot = slots[i % each];
        if (i >= each && (slot->kind != function.kind || slot->alpha != function.alpha ||
                          slot->beta != function.beta))
            fv_onnx_refuse(node, "with other activations in each direction");
        *slot = function;
    }
}

static void lower_recurrent(onnx_node *node)
{
    enum {
        FIRST_STATE = 5,
        FIRST_CELL
    };
    fv_recurrent_attrs attrs = *(const fv_recurrent_attrs *)node->rule->attrs;
    read_activations(node, &attrs);
    fv_onnx_ignore(node, "hidden_size"); /* the weights tell it */
    const bool batch_first = fv_onnx_int(node, "layout", 0);
    for (int i = 0; batch_first && i < node->input_count; i++)
        if (node->in[i] && (i == 0 || i == FIRST_STATE || i == FIRST_CELL))
            node->in[i] = TRANSPOSE(node, node->in[i], 1, 0, 2);

    fv_onnx_lower_with(node, &fv_op_recurrent, &attrs);
    if (batch_first) {
        node->out[0] = TRANSPOSE(node, node->out[0], 2, 0, 1, 3);
        node->out[1] = TRANSPOSE(node, node->out[1], 1, 0, 2);
        node->out[2] = TRANSPOSE(node, node->out[2], 1, 0, 2);
    }
}

#define RECURRENT(name, inputs, kind, gate)                                                  \
    {                                                                                        \
        name, inputs, lower_recurrent, &fv_op_recurrent,                                     \
            &(fv_recurrent_attrs){kind, FV_FORWARD, {gate}, {FV_TANH}, {FV_TANH}, INFINITY}, \
            "the same activations in both directions; not ScaledTanh or Softsign"            \
    }

const onnx_rule fv_onnx_recurrent_rules[] = {
    RECURRENT("GRU", 6, FV_CELL_GRU, FV_SIGMOID),
    RECURRENT("LSTM", 8, FV_CELL_LSTM, FV_SIGMOID),
    RECURRENT("RNN", 6, FV_CELL_PLAIN, FV_TANH),
    {0},
};
