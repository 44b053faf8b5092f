/* TopK and SelectBoxes. Most numbers fall short of the best so far, and vectors rule those out. */
#include "ops/select.h"
#include "cpu/best.h"
#include "cpu/kernels/kernel.h"
#include "cpu/operand.h"
#include "cpu/tiles.h"
#include "ops/axes.h"
#include "ops/select_boxes.h"

typedef struct top_k_job {
    fv_cpu_operand in, values, indices;
    fv_shape lines;
    int axis;
    int64_t length, k;
    bool largest;
    fv_cpu_scratch scratch;
} top_k_job;

/* Whether a whole vector is no better than the bar. A NaN on either side leaves that open. */
static bool falls_short(const top_k_job *job, const float *x, float bar)
{
    const fv_vec v = fv_vload(x), limit = fv_vset(bar);
    return !isnan(bar) && !fv_vany(fv_vis_nan(v)) &&
           !fv_vany(job->largest ? fv_vat_most(limit, v) : fv_vat_most(v, limit));
}

static void find_best(const top_k_job *job, const float *x, fv_best *best)
{
    const int64_t step = job->in.view.strides[job->axis];
    for (int64_t first = 0; first < job->length; first += FV_LANES) {
        const int64_t end = fv_min(first + FV_LANES, job->length);
        if (step == 1 && best->bar && end - first == FV_LANES &&
            falls_short(job, x + first, x[fv_item_of(best->bar)]))
            continue;
        for (int64_t i = first; i < end; i++) {
            const uint32_t bits = fv_ordered_bits(x[i * step]);
            const uint64_t key = fv_key_of(job->largest ? bits : ~bits, i);
            if (key > best->bar)
                fv_best_add(best, key);
        }
    }
    fv_best_finish(best);
}

static void top_k_lines(const void *context, int64_t first, int64_t end, int worker)
{
    const top_k_job *job = context;
    for (int64_t line = first; line < end; line++) {
        const float *x = (float *)job->in.data + fv_offset_of(&job->lines, &job->in.view, line);
        float *values =
            (float *)job->values.data + fv_offset_of(&job->lines, &job->values.view, line);
        int64_t *indices =
            (int64_t *)job->indices.data + fv_offset_of(&job->lines, &job->indices.view, line);
        fv_best best = {(uint64_t *)fv_cpu_own_scratch(job->scratch, worker), job->k};
        find_best(job, x, &best);
        for (int64_t i = 0; i < job->k; i++) {
            const int64_t index = fv_item_of(best.heap[i]);
            values[i * job->values.view.strides[job->axis]] =
                x[index * job->in.view.strides[job->axis]];
            indices[i * job->indices.view.strides[job->axis]] = index;
        }
    }
}

static int top_k_axis(const fv_node *node)
{
    return fv_axis(((const fv_top_k_attrs *)node->attrs)->axis, node->inputs[0]->shape.rank);
}

static double top_k_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const bool is_contiguous = fv_stored_view(node->inputs[0]).strides[top_k_axis(node)] == 1;
    return fv_cpu_is_float(node) ? fv_cpu_memory_cost(step, is_contiguous ? 0.2 : 0.1) : FV_UNFIT;
}

static fv_status prepare_top_k(fv_step *step, fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    fv_cpu_reserve_scratch(step, 2 * node->outputs[0]->shape.dims[top_k_axis(node)]);
    return FV_OK;
}

static fv_status run_top_k(const fv_step *step, fv_stream *stream, void *const *buffers,
                           fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const int axis = top_k_axis(node);
    top_k_job job = {fv_cpu_operand_of(step, buffers, node->inputs[0]),
                     fv_cpu_operand_of(step, buffers, node->outputs[0]),
                     fv_cpu_operand_of(step, buffers, node->outputs[1]),
                     node->inputs[0]->shape,
                     axis,
                     node->inputs[0]->shape.dims[axis],
                     node->outputs[0]->shape.dims[axis],
                     ((const fv_top_k_attrs *)node->attrs)->largest,
                     fv_cpu_scratch_of(step, buffers)};
    job.lines.dims[axis] = 1;
    fv_cpu_parallel_ranges(stream, top_k_lines, &job, fv_shape_count(&job.lines), 4 * job.length);
    return FV_OK;
}

/*
 * SelectBoxes first finds each class's candidates. A list then takes them from a heap, so those
 * past the last one kept are never sorted, and tests each against a vector of kept boxes at a time.
 */
typedef struct select_job {
    const fv_select_boxes_attrs *attrs;
    fv_selection size;
    fv_cpu_operand boxes, scores, outputs[FV_SELECTED_OUTPUTS];
    fv_best *classes; /* of all images */
    float *kept;      /* for each worker */
} select_job;

enum {
    AREA = 4, /* after the four sides */
    GROUP,
    TRAITS,
    CLASSES_AT_ONCE = FV_LANES,
};

static void *cell(const fv_cpu_operand *from, int64_t a, int64_t b, int64_t c, int64_t d)
{
    const int64_t *s = from->view.strides;
    return (float *)from->data + a * s[0] + b * s[1] + c * s[2] + d * s[3];
}

static void nominate(const select_job *job, int64_t image, int64_t box, int64_t class_id)
{
    const float score = *(float *)cell(&job->scores, image, box, class_id, 0);
    fv_best *best = &job->classes[image * job->size.classes + class_id];
    if (!fv_selection_passes(job->attrs, score) || class_id == job->attrs->background)
        return;
    const uint64_t key = fv_key_of(fv_ordered_bits(score), class_id * job->size.boxes + box);
    if (key > best->bar)
        fv_best_add(best, key);
}

static bool any_reaches(const select_job *job, const float *scores, int64_t count)
{
    return fv_vany(fv_vat_most(fv_vset(job->attrs->score_threshold), fv_vload_part(scores, count)));
}

/* Vectors go along the classes or along the boxes, whichever are adjacent. */
static void nominate_classes(const void *context, int64_t task, int worker)
{
    (void)worker;
    const select_job *job = context;
    const int64_t *strides = job->scores.view.strides, boxes = job->size.boxes;
    const int64_t groups = fv_div_up(job->size.classes, CLASSES_AT_ONCE), image = task / groups;
    const int64_t first = task % groups * CLASSES_AT_ONCE;
    const int64_t end = fv_min(first + CLASSES_AT_ONCE, job->size.classes);
    for (int64_t box = 0; strides[2] == 1 && box < boxes; box++)
        if (any_reaches(job, cell(&job->scores, image, box, first, 0), end - first))
            for (int64_t c = first; c < end; c++)
                nominate(job, image, box, c);
    for (int64_t c = first; strides[2] != 1 && c < end; c++)
        for (int64_t box = 0; box < boxes; box += FV_LANES)
            if (strides[1] != 1 ||
                any_reaches(job, cell(&job->scores, image, box, c, 0), boxes - box))
                for (int64_t i = box; i < fv_min(box + FV_LANES, boxes); i++)
                    nominate(job, image, i, c);
    for (int64_t c = first; c < end; c++) {
        const fv_best *best = &job->classes[image * job->size.classes + c];
        for (int64_t i = 0; i < best->count; i++)
            best->heap[i] = ~best->heap[i];
    }
}

/* Keeps a compiler from fusing it with a sum, which would round otherwise than the reference. */
FV_INLINE fv_vec rounded_product(fv_vec a, fv_vec b)
{
    const volatile fv_vec product = a * b;
    return product;
}

/* `kept` has a row of `room` for each trait, and `own` has one of each. */
static bool is_hidden(const fv_nms_rule *rule, const float *kept, int64_t room, int64_t count,
                      const float *own)
{
    const fv_vec zero = fv_vzero(), threshold = fv_vset(rule->iou_threshold);
    for (int64_t i = 0; i < count; i += FV_LANES) {
        fv_vec lengths[2];
        for (int axis = 0; axis < 2; axis++)
            lengths[axis] =
                fv_vmin(fv_vload(kept + (axis + 2) * room + i), fv_vset(own[axis + 2])) -
                fv_vmax(fv_vload(kept + axis * room + i), fv_vset(own[axis]));
        const fv_vmask are_apart = fv_vless(fv_vmin(lengths[0], lengths[1]), zero);
        const fv_vec both =
            rounded_product(fv_vselect(are_apart, zero, lengths[0]) + rule->overlap_offset,
                            fv_vselect(are_apart, zero, lengths[1]) + rule->overlap_offset);
        const fv_vec either = own[AREA] + fv_vload(kept + AREA * room + i) - both;
        const fv_vec iou = fv_vselect(fv_vless(zero, both), both / either, zero);
        const fv_ivec is_other =
            (fv_ivec)fv_vload(kept + GROUP * room + i) != (fv_ivec)fv_vset(own[GROUP]);
        const fv_vec counted = (fv_vec)((fv_ivec)iou | is_other); /* NaN for other groups */
        if (fv_vany(rule->inclusive ? fv_vat_most(threshold, counted)
                                    : fv_vless(threshold, counted)))
            return true;
    }
    return false;
}

static void find_traits(const fv_nms_rule *rule, const fv_candidate *one, float *traits)
{
    for (int axis = 0; axis < 2; axis++) {
        const bool is_flipped = one->box[axis] > one->box[axis + 2];
        traits[axis] = one->box[is_flipped ? axis + 2 : axis];
        traits[axis + 2] = one->box[is_flipped ? axis : axis + 2];
    }
    traits[AREA] =
        (traits[2] - traits[0] + rule->size_offset) * (traits[3] - traits[1] + rule->size_offset);
    const int32_t group = rule->across_classes ? 0 : one->class_id;
    memcpy(&traits[GROUP], &group, sizeof group);
}

static fv_candidate candidate_of(const select_job *job, int64_t image, int64_t item)
{
    fv_candidate one = {.class_id = (int32_t)(item / job->size.boxes),
                        .index = (int32_t)(item % job->size.boxes)};
    one.score = *(float *)cell(&job->scores, image, one.index, one.class_id, 0);
    for (int i = 0; i < 4; i++)
        one.box[i] = *(float *)cell(&job->boxes, image, one.index, one.class_id, i);
    return one;
}

static void write_row(const select_job *job, int64_t list, int64_t row, const fv_candidate *one)
{
    const fv_cpu_operand *out = job->outputs;
    for (int i = 0; i < 4; i++)
        *(float *)cell(&out[FV_DETECTIONS_BOXES], list, row, i, 0) = one->box[i];
    *(float *)cell(&out[FV_DETECTIONS_SCORES], list, row, 0, 0) = one->score;
    *(int32_t *)cell(&out[FV_DETECTIONS_CLASSES], list, row, 0, 0) = one->class_id;
    *(int32_t *)cell(&out[FV_SELECTED_INDICES], list, row, 0, 0) = one->index;
}

static int64_t kept_room(const fv_selection *size)
{
    return fv_round_up(fv_min(size->limit, size->candidates), FV_LANES);
}

/* Moves the keys of a list's classes together, into one heap. Returns their count. */
static int64_t pool_classes(const fv_best *classes, int64_t class_count)
{
    int64_t count = 0;
    for (const fv_best *one = classes; one < classes + class_count; count += one++->count)
        memmove(classes->heap + count, one->heap, (size_t)one->count * sizeof *one->heap);
    fv_heap_make(classes->heap, count);
    return count;
}

static void suppress_list(const void *context, int64_t list, int worker)
{
    const select_job *job = context;
    const fv_selection *size = &job->size;
    const int64_t class_count = job->attrs->by_class ? 1 : size->classes, room = kept_room(size);
    const fv_best *classes = &job->classes[list * class_count];
    float *kept = job->kept + worker * room * TRAITS;
    int64_t left = pool_classes(classes, class_count), count = 0;
    for (int64_t seen = 0; left > 0 && seen < size->candidates && count < size->limit; seen++) {
        const int64_t item = fv_item_of(fv_heap_take(classes->heap, &left));
        const fv_candidate one = candidate_of(job, list * class_count / size->classes, item);
        float traits[TRAITS];
        find_traits(&job->attrs->rule, &one, traits);
        if (is_hidden(&job->attrs->rule, kept, room, count, traits))
            continue;
        for (int i = 0; i < TRAITS; i++) {
            /* The rest of a vector is in no group. */
            if (count % FV_LANES == 0)
                memset(kept + i * room + count, 0xff, sizeof(fv_vec));
            kept[i * room + count] = traits[i];
        }
        write_row(job, list, count++, &one);
    }
    *(int32_t *)cell(&job->outputs[FV_DETECTIONS_COUNT], list, 0, 0, 0) = (int32_t)count;
    for (; count < size->limit; count++)
        write_row(job, list, count,
                  &(fv_candidate){.class_id = (int32_t)job->attrs->unused_class, .index = -1});
}

static double select_boxes_cost(const fv_step *step)
{
    return fv_cpu_memory_cost(step, 0.2);
}

/* The workspace holds each class's collector, then their keys, then each worker's kept boxes. */
static fv_status prepare_select_boxes(fv_step *step, fv_error *err)
{
    (void)err;
    const fv_selection size = fv_selection_of(step->nodes[0]);
    const size_t for_class = sizeof(fv_best) + (size_t)size.class_candidates * sizeof(uint64_t);
    step->workspace_size =
        (size_t)(size.images * size.classes) * for_class +
        (size_t)(fv_cpu_of(step->device)->threads * kept_room(&size) * TRAITS) * sizeof(float);
    return FV_OK;
}

static fv_status run_select_boxes(const fv_step *step, fv_stream *stream, void *const *buffers,
                                  fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    select_job job = {node->attrs, fv_selection_of(node),
                      fv_cpu_operand_of(step, buffers, node->inputs[FV_SELECT_BOXES]),
                      fv_cpu_operand_of(step, buffers, node->inputs[FV_SELECT_SCORES]),
                      .classes = fv_step_workspace(step, buffers)};
    for (int i = 0; i < FV_SELECTED_OUTPUTS; i++)
        job.outputs[i] = fv_cpu_operand_of(step, buffers, node->outputs[i]);
    const int64_t classes = job.size.images * job.size.classes;
    uint64_t *keys = (uint64_t *)(job.classes + classes);
    for (int64_t i = 0; i < classes; i++, keys += job.size.class_candidates)
        job.classes[i] = (fv_best){keys, job.size.class_candidates};
    job.kept = (float *)keys;

    fv_cpu_parallel(stream, nominate_classes, &job,
                    job.size.images * fv_div_up(job.size.classes, CLASSES_AT_ONCE));
    fv_cpu_parallel(stream, suppress_list, &job, job.size.lists);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"top-k", {&fv_op_top_k}, .cost = top_k_cost, .prepare = prepare_top_k, .run = run_top_k},
    {"select-boxes",
     {&fv_op_select_boxes},
     .cost = select_boxes_cost,
     .prepare = prepare_select_boxes,
     .run = run_select_boxes},
};
FV_CPU_FAMILY(select, rows);
