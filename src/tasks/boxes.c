/* What detectors share: rows become candidates, and only those that survive NMS come down. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "tasks/batch.h"
#include "tasks/box_index.h"
#include "tasks/track.h"

/* A kernel compares each box with all that it has kept. Past this many, a CPU is slow at that. */
#define CROWD 2048

/* What a score must exceed. ByteTrack also wants the weak boxes. */
static float least_score(const fv_batch *batch)
{
    const float threshold = (float)batch->description->threshold;
    if (batch->description->raw)
        return threshold > FLT_MIN ? nextafterf(threshold, 0) : -FLT_MIN;
    const bool wants_weak = batch->histories && batch->description->track == FV_TRACK_BYTETRACK;
    return wants_weak ? fminf(threshold, FV_WEAK_SCORE) : threshold;
}

fv_score_kind fv_batch_score_kind(const fv_batch *batch)
{
    const fv_activation activation = batch->description->activation;
    return activation == FV_ACTIVATION_SOFTMAX   ? FV_SCORE_SOFTMAX
           : activation == FV_ACTIVATION_SIGMOID ? FV_SCORE_SIGMOID
                                                 : FV_SCORE_PLAIN;
}

int fv_grid_anchors(const fv_outputs *outputs, int stride, float (*anchors)[4])
{
    const int columns = (int)fv_div_up(outputs->width, stride);
    const int count = fv_cell_count(outputs, stride);
    for (int i = 0; i < count; i++) {
        const int x = i % columns * stride, y = i / columns * stride;
        memcpy(anchors[i], (float[]){(float)x, (float)y, (float)stride, (float)stride},
               sizeof *anchors);
    }
    return count;
}

/* Anchors follow from the input's size, so a video makes them once. */
static fv_status prepare_anchors(fv_batch *batch, fv_anchor_fn *fill, int rows, fv_error *err)
{
    fv_workspace *space = batch->workspace;
    const fv_size size = {batch->outputs.width, batch->outputs.height};
    if (space->anchors_for.width == size.width && space->anchors_for.height == size.height &&
        space->anchor_count == rows)
        return FV_OK;

    const size_t bytes = (size_t)rows * sizeof *space->host_anchors;
    space->anchors_for = (fv_size){0};
    free(space->host_anchors);
    if (!(space->host_anchors = malloc(bytes)))
        return fv_out_of_memory(err);
    fill(batch, space->host_anchors);

    fv_device *device = batch->stream->device;
    FV_TRY(fv_slab_reserve(&space->anchors, batch->stream, bytes, err));
    FV_TRY(device->ops->upload(device, space->anchors.data, space->host_anchors, bytes, err));
    space->anchors_for = size;
    space->anchor_count = rows;
    return FV_OK;
}

/* Lists lie in one piece, counts first, so that one copy brings them down. */
static size_t lists_size(const fv_candidate_lists *lists)
{
    return (size_t)lists->images *
           (sizeof(int32_t) + (size_t)lists->capacity * fv_candidate_size(lists->extra_count));
}

static void place_lists(fv_candidate_lists *lists, void *memory)
{
    lists->counts = memory;
    lists->records = lists->counts + lists->images;
}

static fv_status collect(fv_batch *batch, const fv_detector *detector, fv_candidate_lists *lists,
                         fv_error *err)
{
    fv_workspace *space = batch->workspace;
    int rows = 0;
    for (int i = 0; i < detector->head_count; i++)
        rows += detector->heads[i].rows;
    *lists = (fv_candidate_lists){
        .images = batch->count, .capacity = rows, .extra_count = detector->extra_count};
    FV_TRY(fv_slab_reserve(&space->candidates, batch->stream, lists_size(lists), err));
    place_lists(lists, space->candidates.data);
    if (detector->anchors)
        FV_TRY(prepare_anchors(batch, detector->anchors, rows, err));

    for (int i = 0, row = 0; i < detector->head_count; row += detector->heads[i++].rows) {
        fv_collect_job job = detector->heads[i];
        job.threshold = least_score(batch);
        job.anchors = detector->anchors ? (float *)space->anchors.data + 4 * (size_t)row : NULL;
        job.row_base = row;
        job.append = i > 0;
        job.out = *lists;
        FV_TRY(batch->stream->device->frame->collect(batch->stream, &job, err));
    }
    return FV_OK;
}

static fv_status add_candidate(fv_batch *batch, const fv_detector *detector, fv_result *result,
                               const fv_candidate *candidate, fv_error *err)
{
    const float *box = candidate->box;
    if (!isfinite(box[0] + box[1] + box[2] + box[3] + candidate->score))
        return FV_OK;
    /* Placing the boxes on the photo would drop it anyway. */
    if (!detector->keypoints && !batch->description->raw && (box[0] >= box[2] || box[1] >= box[3]))
        return FV_OK;
    fv_finding *finding = fv_result_add(result, candidate->class_id, candidate->score);
    if (!finding)
        return fv_out_of_memory(err);
    memcpy(finding->box, box, sizeof finding->box);
    if (!detector->keypoints)
        return FV_OK;

    fv_keypoint *keypoints = fv_result_add_keypoints(result, finding);
    if (!keypoints)
        return fv_out_of_memory(err);
    for (size_t i = 0; i < finding->keypoint_count; i++)
        keypoints[i].score = candidate->score;
    const float *anchor = detector->anchors ? batch->workspace->host_anchors[candidate->row] : NULL;
    detector->keypoints(batch, (const float *)(candidate + 1), anchor, keypoints);
    return FV_OK;
}

static char *list_of(const fv_candidate_lists *lists, int image)
{
    return (char *)lists->records +
           (size_t)image * (size_t)lists->capacity * fv_candidate_size(lists->extra_count);
}

/* `lists` are on the host. */
static fv_status add_lists(fv_batch *batch, const fv_detector *detector,
                           const fv_candidate_lists *lists, fv_error *err)
{
    const size_t size = fv_candidate_size(lists->extra_count);
    for (int image = 0; image < batch->count; image++) {
        const char *record = list_of(lists, image);
        for (int i = 0; i < lists->counts[image]; i++, record += size)
            FV_TRY(add_candidate(batch, detector, batch->results[image],
                                 (const fv_candidate *)record, err));
    }
    return FV_OK;
}

static int compare_rows(const void *a, const void *b)
{
    return ((const fv_candidate *)a)->row - ((const fv_candidate *)b)->row;
}

/* Lists have room for every row but hold few, so their counts come down first. */
static fv_status keep_all(fv_batch *batch, const fv_detector *detector,
                          const fv_candidate_lists *lists, fv_block **block, fv_error *err)
{
    fv_stream *stream = batch->stream;
    const size_t size = fv_candidate_size(lists->extra_count);
    FV_TRY(fv_block_take(batch->recipe, lists_size(lists), block, err));
    fv_candidate_lists kept = *lists;
    place_lists(&kept, (*block)->data);
    FV_TRY(stream->ops->copy(stream, FV_TO_HOST, kept.counts, lists->counts,
                             (size_t)kept.images * sizeof *kept.counts, err));
    FV_TRY(stream->ops->wait(stream, err));
    for (int image = 0; image < kept.images; image++)
        if (kept.counts[image])
            FV_TRY(stream->ops->copy(stream, FV_TO_HOST, list_of(&kept, image),
                                     list_of(lists, image), (size_t)kept.counts[image] * size,
                                     err));
    FV_TRY(stream->ops->wait(stream, err));

    for (int image = 0; image < kept.images; image++)
        qsort(list_of(&kept, image), (size_t)kept.counts[image], size, compare_rows);
    return add_lists(batch, detector, &kept, err);
}

static fv_status suppress(fv_batch *batch, const fv_detector *detector, fv_suppress_job *job,
                          fv_block **block, fv_error *err)
{
    fv_slab *scratch = &batch->workspace->scratch;
    FV_TRY(fv_slab_reserve(scratch, batch->stream, fv_suppress_scratch(batch->stream->device, job),
                           err));
    job->scratch = scratch->data;
    void *target = NULL;
    FV_TRY(fv_batch_target(batch, &batch->workspace->answers, lists_size(&job->out), block, &target,
                           err));
    place_lists(&job->out, target);
    FV_TRY(batch->stream->device->frame->suppress(batch->stream, job, err));
    FV_TRY(fv_batch_bring(batch, *block, target, err));
    FV_TRY(batch->stream->ops->wait(batch->stream, err));

    fv_candidate_lists kept = job->out;
    place_lists(&kept, (*block)->data);
    return add_lists(batch, detector, &kept, err);
}

/* Greedy NMS in which each box that is kept looks only at those that it touches. */
static fv_status thin_out(fv_batch *batch, fv_result *result, fv_error *err)
{
    const fv_description *description = batch->description;
    fv_result_rank(result, 0);
    fv_box_index index;
    FV_TRY(fv_box_index_build(result, &batch->arena, &index, err));
    bool *is_hidden = FV_ARENA_NEW(&batch->arena, bool, result->count);
    if (!is_hidden)
        return fv_out_of_memory(err);

    size_t kept = 0;
    for (size_t i = 0; i < result->count; i++) {
        if (is_hidden[i])
            continue;
        const fv_finding *best = &result->entries[i].finding;
        for (int j = fv_box_index_search(&index, best->box); j-- > 0;) {
            const size_t entry = (size_t)index.found[j];
            const fv_finding *other = &result->entries[entry].finding;
            is_hidden[entry] |= entry > i &&
                                (description->any_class || other->class_id == best->class_id) &&
                                fv_box_iou(best->box, other->box) > (float)description->nms_iou;
        }
        result->entries[kept++] = result->entries[i];
    }
    result->count = kept;
    return FV_OK;
}

static fv_status suppress_crowd(fv_batch *batch, const fv_detector *detector,
                                const fv_candidate_lists *lists, fv_block **block, fv_error *err)
{
    FV_TRY(keep_all(batch, detector, lists, block, err));
    for (int image = 0; image < batch->count; image++)
        FV_TRY(thin_out(batch, batch->results[image], err));
    return FV_OK;
}

fv_status fv_batch_detect(fv_batch *batch, const fv_detector *detector, fv_error *err)
{
    const fv_description *description = batch->description;
    fv_suppress_job job = {.iou = (float)description->nms_iou, .any_class = description->any_class};
    FV_TRY(collect(batch, detector, &job.in, err));
    job.out = job.in;
    if (description->top)
        job.out.capacity = (int)fv_min(job.in.capacity, description->top);

    fv_block *block = NULL;
    const bool is_crowd = batch->stream->device->is_host && job.out.capacity > CROWD;
    const fv_status status = description->raw ? keep_all(batch, detector, &job.in, &block, err)
                             : is_crowd ? suppress_crowd(batch, detector, &job.in, &block, err)
                                        : suppress(batch, detector, &job, &block, err);
    fv_block_return(block);
    return status;
}

fv_status fv_batch_add_box(fv_batch *batch, int image, float class_id, float score,
                           const float box[4], fv_error *err)
{
    /* Rows that only pad a table have a class of -1, or a score of 0. */
    if (!(score > least_score(batch) && class_id >= 0 && class_id < 0x1p24f))
        return FV_OK;
    const fv_candidate candidate = {{box[0], box[1], box[2], box[3]}, score, (int32_t)class_id};
    return add_candidate(batch, &(fv_detector){0}, batch->results[image], &candidate, err);
}
