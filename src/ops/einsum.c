#include "ops/einsum.h"

#include "base/limits.h"
#include "ops/support.h"

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

static bool append(fv_ints *term, int64_t label)
{
    if (term->count == FV_MAX_RANK)
        return false;
    term->at[term->count++] = label;
    return true;
}

/* Ellipses line up at their ends, as broadcast axes do. */
static bool append_ellipsis(fv_ints *term, int axes)
{
    bool fits = true;
    for (int back = axes; back > 0; back--)
        fits &= append(term, FV_MAX_RANK - back);
    return fits;
}

/* Reads one operand's labels, with `hidden` axes for an ellipsis. Where it ends, or NULL. */
static const char *parse_term(const char *text, int hidden, fv_ints *term)
{
    *term = (fv_ints){0};
    for (bool has_ellipsis = false; *text && *text != ',' && *text != '-'; text++) {
        const char *letter = strchr(letters, *text);
        if (!has_ellipsis && strncmp(text, "...", 3) == 0 && append_ellipsis(term, hidden)) {
            has_ellipsis = true;
            text += 2;
        } else if (*text != ' ' && !(letter && append(term, FV_MAX_RANK + (letter - letters)))) {
            return NULL;
        }
    }
    return text;
}

/* Counts how often each label is used, and finds its size. */
static bool take_sizes(const fv_ints *term, const fv_shape *shape, int64_t *sizes, int *uses)
{
    for (int axis = 0; axis < term->count; axis++) {
        int64_t *size = &sizes[term->at[axis]];
        if (*size != 1 && shape->dims[axis] != 1 && shape->dims[axis] != *size)
            return false;
        *size = *size == 1 ? shape->dims[axis] : *size;
        uses[term->at[axis]]++;
    }
    return term->count == shape->rank;
}

/* Without an arrow, the output has the ellipsis, then the letters that are used once. */
static bool parse_output(const char *text, int hidden, int *uses, fv_ints *output)
{
    if (!*text) {
        bool fits = append_ellipsis(output, hidden);
        for (int label = FV_MAX_RANK; label < FV_EINSUM_LABELS; label++)
            fits &= uses[label] != 1 || append(output, label);
        return fits;
    }
    text = strncmp(text, "->", 2) == 0 ? parse_term(text + 2, hidden, output) : NULL;
    for (int axis = 0; text && axis < output->count; axis++) {
        if (uses[output->at[axis]] == 0)
            return false;
        uses[output->at[axis]] = 0;
    }
    return text && !*text;
}

static fv_status resolve(const fv_node *node, fv_einsum_labels *out, fv_error *err)
{
    const fv_einsum_attrs *attrs = node->attrs;
    const char *equation = attrs->equation ? attrs->equation : "", *text = equation;
    *out = (fv_einsum_labels){0};
    for (int label = 0; label < FV_EINSUM_LABELS; label++)
        out->sizes[label] = 1;

    int uses[FV_EINSUM_LABELS] = {0}, most_hidden = 0;
    for (int i = 0; i < node->input_count; i++) {
        fv_ints *term = &out->inputs[i];
        if (!node->inputs[i] || (i > 0 && *text++ != ',') || !parse_term(text, 0, term))
            return fv_misfit(err, "\"%s\" has no valid term for input %d", equation, i);
        const fv_shape *shape = &node->inputs[i]->shape;
        const int hidden = (int)fv_max(shape->rank - term->count, 0);
        most_hidden = (int)fv_max(most_hidden, hidden);
        text = parse_term(text, hidden, term);
        if (!text || !take_sizes(term, shape, out->sizes, uses))
            return fv_misfit(err, "input %d is %s, which does not fit \"%s\" and the other inputs",
                             i, fv_shape_text(shape), equation);
    }
    if (!parse_output(text, most_hidden, uses, &out->output))
        return fv_misfit(err, "\"%s\" has no valid output for %d inputs", equation,
                         node->input_count);
    return FV_OK;
}

fv_einsum_labels fv_einsum_labels_of(const fv_node *einsum)
{
    fv_einsum_labels labels;
    resolve(einsum, &labels, NULL);
    return labels;
}

/* The work grows as a power of the count of inputs, and not with their sizes. */
static fv_status check_terms(const fv_node *node, const fv_einsum_labels *labels, fv_error *err)
{
    double bytes = (double)fv_dtype_size(node->inputs[0]->dtype);
    for (int label = 0; node->input_count > 2 && label < FV_EINSUM_LABELS; label++)
        bytes = fmin(bytes * (double)labels->sizes[label], 0x1p62);
    return fv_limit_check(&fv_limit_tensor_bytes, (int64_t)bytes, err,
                          "the product of its inputs, before it is summed,");
}

static fv_status einsum_shape(const fv_node *node, fv_error *err)
{
    fv_einsum_labels labels;
    FV_TRY(resolve(node, &labels, err));
    FV_TRY(fv_check_same_type(node, 0, node->input_count, err));
    FV_TRY(check_terms(node, &labels, err));
    fv_shape out = {.rank = labels.output.count};
    for (int axis = 0; axis < out.rank; axis++)
        out.dims[axis] = labels.sizes[labels.output.at[axis]];
    return fv_yield(node, node->inputs[0]->dtype, out);
}

/* The element of `value` when each label has the position in `at`. */
static int64_t element_at(const fv_value *value, const fv_ints *term, const int64_t *at)
{
    int64_t element = 0;
    for (int axis = 0; axis < term->count; axis++)
        if (value->shape.dims[axis] > 1)
            element = element * value->shape.dims[axis] + at[term->at[axis]];
    return element;
}

static bool advance(const int64_t *sizes, int64_t *at)
{
    for (int label = FV_EINSUM_LABELS - 1; label >= 0; label--) {
        if (++at[label] < sizes[label])
            return true;
        at[label] = 0;
    }
    return false;
}

static fv_status einsum_reference(const fv_node *node, fv_error *err)
{
    const fv_einsum_labels labels = fv_einsum_labels_of(node);
    const fv_value *y = node->outputs[0];
    double *sums = fv_new_reals(fv_count(y));
    if (!sums)
        return fv_out_of_memory(err);

    bool more = true;
    for (int i = 0; i < node->input_count; i++)
        more &= fv_count(node->inputs[i]) > 0;
    for (int64_t at[FV_EINSUM_LABELS] = {0}; more; more = advance(labels.sizes, at)) {
        double product = 1;
        for (int i = 0; i < node->input_count; i++)
            product *= fv_get(node->inputs[i], element_at(node->inputs[i], &labels.inputs[i], at));
        sums[element_at(y, &labels.output, at)] += product;
    }
    for (int64_t i = 0, count = fv_count(y); i < count; i++)
        fv_set(y, i, sums[i]);
    free(sums);
    return FV_OK;
}

const fv_op_def fv_op_einsum = {
    .name = "Einsum",
    .min_inputs = 1,
    .max_inputs = FV_EINSUM_MAX_INPUTS,
    FV_ATTRS(fv_einsum_attrs, FV_FIELD(fv_einsum_attrs, equation)),
    .shape = einsum_shape,
    .reference = einsum_reference,
};
