/* The frame kernels of detectors. */
#include "cpu/kernels/frame.h"
#include "cpu/kernels/move.h"
#include "cpu/simd/maths.h"

/*
 * Nearly every row of a detection head scores far below the threshold. Vectors rule those out by a
 * bound on the score, and the reference decodes the few that remain.
 */
enum {
    GROUP = 64,
    MOST_GROUPS = 1024
}; /* rows screened at once; groups in one parallel loop */

typedef struct screening {
    const fv_collect_job *job;
    int image;
    int64_t first_row;
    uint64_t *survivors; /* a bit for each row */
} screening;

static fv_rows rows_from(fv_rows rows, int image, int64_t row)
{
    if (rows.data)
        rows.data = (const char *)rows.data + (image * rows.image_stride + row * rows.row_stride) *
                                                  (int64_t)fv_dtype_size(rows.dtype);
    return rows;
}

/* For each of `count` rows, the highest of columns `first` to `end` - 1. */
static void find_highest(fv_rows rows, int64_t count, int64_t first, int64_t end,
                         float highest[GROUP])
{
    const fv_matrix columns = {(float *)rows.data, rows.column_stride, rows.row_stride};
    float panel[GROUP][GROUP];
    for (int i = 0; i < GROUP; i++)
        highest[i] = NAN;
    for (; first < end; first += GROUP) {
        const int64_t depth = fv_min(GROUP, end - first);
        fv_cpu_move((fv_matrix){panel[0], GROUP, 1}, fv_matrix_from(columns, first, 0), depth,
                    count);
        for (int64_t c = 0; c < depth; c++)
            for (int64_t i = 0; i < count; i += FV_LANES)
                fv_vstore(highest + i, fv_vmax_number(fv_vload_part(panel[c] + i, count - i),
                                                      fv_vload(highest + i)));
    }
}

static uint64_t screen_group(const fv_collect_job *job, int image, int64_t row)
{
    const int64_t count = fv_min(GROUP, job->rows - row);
    const fv_rows scores = rows_from(job->scores, image, row);
    float best[GROUP], rival[GROUP], objectness[GROUP];
    find_highest(scores, count, job->first_class, job->end_class, best);
    if (job->score_kind == FV_SCORE_SOFTMAX)
        find_highest(scores, count, 0, job->columns, rival);
    if (job->objectness.data)
        find_highest(rows_from(job->objectness, image, row), count, 0, 1, objectness);

    uint64_t survivors = 0;
    for (int64_t i = 0; i < count; i += FV_LANES) {
        fv_vec bound = fv_vload(best + i);
        if (job->score_kind != FV_SCORE_PLAIN)
            bound = job->score_kind == FV_SCORE_SIGMOID ? fv_vsigmoid(bound)
                                                        : fv_vexp(bound - fv_vload(rival + i));
        if (job->objectness.data)
            bound = fv_vabs(bound * fv_vload(objectness + i));
        if (job->square_root)
            bound = fv_vsqrt(bound);
        /* The margin covers rounding. */
        const fv_vec excess = bound + 1e-4f * fv_vabs(bound) - job->threshold;
        if (!fv_vany(fv_vat_most(fv_vzero(), excess)))
            continue;
        for (int lane = 0; lane < fv_min(FV_LANES, count - i); lane++)
            survivors |= (uint64_t)(excess[lane] >= 0) << (i + lane);
    }
    return survivors;
}

static void screen_groups(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const screening *s = context;
    for (int64_t group = first; group < end; group++)
        s->survivors[group] = screen_group(s->job, s->image, s->first_row + group * GROUP);
}

static fv_candidate *candidate_at(const fv_candidate_lists *lists, int image, int64_t index)
{
    return (fv_candidate *)((char *)lists->records +
                            ((int64_t)image * lists->capacity + index) *
                                (int64_t)fv_candidate_size(lists->extra_count));
}

static void collect_row(const fv_collect_job *job, int image, int64_t row)
{
    fv_collect_job one = *job;
    one.rows = 1;
    one.scores = rows_from(job->scores, image, row);
    one.objectness = rows_from(job->objectness, image, row);
    one.boxes = rows_from(job->boxes, image, row);
    one.extras = rows_from(job->extras, image, row);
    one.anchors = job->anchors ? job->anchors + 4 * row : NULL;
    one.row_base += (int)row;
    one.append = true;
    one.out.images = 1;
    one.out.counts += image;
    one.out.records = candidate_at(&job->out, image, 0);

    /* Spares the reference its search through the classes. */
    const float *scores = one.scores.data;
    for (int c = job->first_class + 1; c < job->end_class; c++)
        if (scores[c * one.scores.column_stride] >
            scores[one.first_class * one.scores.column_stride])
            one.first_class = c;
    one.end_class = one.first_class + 1;
    fv_frame_reference.collect(NULL, &one, NULL);
}

fv_status fv_cpu_collect(fv_stream *stream, const fv_collect_job *job, fv_error *err)
{
    if (job->scores.dtype != FV_F32 || (job->objectness.data && job->objectness.dtype != FV_F32))
        return fv_frame_reference.collect(stream, job, err);
    uint64_t survivors[MOST_GROUPS];
    for (int image = 0; image < job->out.images; image++) {
        if (!job->append)
            job->out.counts[image] = 0;
        for (int64_t row = 0; row < job->rows; row += (int64_t)GROUP * MOST_GROUPS) {
            const int64_t groups = fv_min(fv_div_up(job->rows - row, GROUP), MOST_GROUPS);
            /* Waking the other threads takes as long as screening a small head. */
            fv_cpu_parallel_ranges(stream, screen_groups, &(screening){job, image, row, survivors},
                                   groups, 4 * (int64_t)job->columns);
            for (int64_t group = 0; group < groups; group++)
                for (uint64_t left = survivors[group]; left; left &= left - 1)
                    collect_row(job, image, row + group * GROUP + __builtin_ctzll(left));
        }
    }
    return FV_OK;
}

/*
 * Suppression takes candidates from a heap, so those past the last one kept are never sorted, and
 * tests each against a vector of kept boxes at a time.
 */
enum {
    MOST_KEPT = 2048
};

typedef struct kept_boxes {
    float box[4][MOST_KEPT];
    int32_t class_id[MOST_KEPT];
    int count;
} kept_boxes;

static bool ranks_above(const fv_candidate *a, const fv_candidate *b)
{
    return a->score > b->score || (a->score == b->score && a->row < b->row);
}

static void swap_candidates(void *a, void *b, size_t size)
{
    for (char *x = a, *y = b, word[4]; size > 0; size -= 4, x += 4, y += 4) {
        memcpy(word, x, 4);
        memcpy(x, y, 4);
        memcpy(y, word, 4);
    }
}

static void sift_down(const fv_candidate_lists *lists, int image, int64_t parent, int64_t count)
{
    for (int64_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count &&
            ranks_above(candidate_at(lists, image, child + 1), candidate_at(lists, image, child)))
            child++;
        fv_candidate *above = candidate_at(lists, image, parent),
                     *below = candidate_at(lists, image, child);
        if (!ranks_above(below, above))
            return;
        swap_candidates(above, below, fv_candidate_size(lists->extra_count));
    }
}

FV_INLINE fv_vec area(fv_vec left, fv_vec top, fv_vec right, fv_vec bottom)
{
    return fv_vmax(fv_vzero(), right - left) * fv_vmax(fv_vzero(), bottom - top);
}

static bool is_hidden(const fv_suppress_job *job, const kept_boxes *kept, const fv_candidate *c)
{
    const fv_vec b[] = {fv_vset(c->box[0]), fv_vset(c->box[1]), fv_vset(c->box[2]),
                        fv_vset(c->box[3])};
    for (int i = 0; i < kept->count; i += FV_LANES) {
        const fv_vec a[] = {fv_vload(kept->box[0] + i), fv_vload(kept->box[1] + i),
                            fv_vload(kept->box[2] + i), fv_vload(kept->box[3] + i)};
        fv_vec shared = area(fv_vmax(a[0], b[0]), fv_vmax(a[1], b[1]), fv_vmin(a[2], b[2]),
                             fv_vmin(a[3], b[3]));
        const fv_vec either = area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - shared;
        fv_ivec classes;
        memcpy(&classes, kept->class_id + i, sizeof classes);
        if (!job->any_class)
            shared =
                (fv_vec)((fv_ivec)shared | (classes != c->class_id)); /* NaN for other classes */
        if (fv_vany(fv_vless(job->iou * either, shared)))
            return true;
    }
    return false;
}

static void keep(kept_boxes *kept, const fv_candidate *c)
{
    /* Boxes of NaN hide nothing, and fill the rest of a vector. */
    for (int side = 0; side < 4; side++) {
        if (kept->count % FV_LANES == 0)
            fv_vstore(kept->box[side] + kept->count, fv_vset(NAN));
        kept->box[side][kept->count] = c->box[side];
    }
    if (kept->count % FV_LANES == 0)
        memset(kept->class_id + kept->count, 0, sizeof(fv_ivec));
    kept->class_id[kept->count++] = c->class_id;
}

fv_status fv_cpu_suppress(fv_stream *stream, const fv_suppress_job *job, fv_error *err)
{
    for (int image = 0; image < job->in.images; image++)
        if (fv_min(job->in.counts[image], job->out.capacity) > MOST_KEPT)
            return fv_frame_reference.suppress(stream, job, err);

    const size_t size = fv_candidate_size(job->in.extra_count);
    kept_boxes kept;
    for (int image = 0; image < job->in.images; image++) {
        int64_t left = job->in.counts[image];
        for (int64_t parent = left / 2 - 1; parent >= 0; parent--)
            sift_down(&job->in, image, parent, left);

        fv_candidate *best = candidate_at(&job->in, image, 0);
        for (kept.count = 0; left > 0 && kept.count < job->out.capacity;) {
            if (!is_hidden(job, &kept, best)) {
                memcpy(candidate_at(&job->out, image, kept.count), best, size);
                keep(&kept, best);
            }
            memmove(best, candidate_at(&job->in, image, --left), size);
            sift_down(&job->in, image, 0, left);
        }
        job->out.counts[image] = kept.count;
    }
    return FV_OK;
}
