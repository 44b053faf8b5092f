/* The jobs of frame.h. GPU kernels include this too. */
#ifndef FV_BACKEND_FRAME_JOBS_H
#define FV_BACKEND_FRAME_JOBS_H

#include "fovea/core.h"

/* One colour component. Pixel (x, y) is data[(y >> shift) * row_stride + (x >> shift) * step]. */
typedef struct fv_component {
    const uint8_t *data;
    int64_t row_stride;
    int step;  /* 3 in RGB, 4 in RGBA, 2 in NV12's chroma, 1 in a plane */
    int shift; /* 1 for halved chroma, else 0 */
} fv_component;

/*
 * An 8-bit picture. Grey names one component three times. From components p, colour c is
 * mix[c][0] * p[0] + mix[c][1] * p[1] + mix[c][2] * p[2] + mix[c][3], clamped to 0..255.
 */
typedef struct fv_pixels {
    int width, height;
    fv_component components[3];
    float mix[3][4];
} fv_pixels;

/* Planes of numbers in any layout. Strides count elements. */
typedef struct fv_grid {
    void *data;
    fv_dtype dtype;
    int channels, height, width;
    int64_t channel_stride, row_stride, column_stride;
} fv_grid;

/*
 * Output index i reads the source at u = clamp(i * step + origin, 0, size - 1), which mixes
 * element floor(u) with the next, if there is one, by the fraction of u.
 */
typedef struct fv_sampling {
    float step, origin;
} fv_sampling;

/*
 * Fills a network's input. Inside the window, components are sampled bilinearly, with indices
 * that count from the window's corner, and then mixed. Outside it every colour is `pad`.
 * Channel c gets colour c * gain[c] + bias[c]; FV_U8 rounds half up and saturates.
 */
typedef struct fv_preprocess_job {
    fv_pixels source;
    fv_grid out;                  /* FV_F32, FV_F16 or FV_U8; 1 or 3 channels */
    int left, top, width, height; /* the window, which lies within `out` */
    fv_sampling x, y;
    bool nearest; /* reads pixel floor(u + 0.5) alone */
    float pad, gain[3], bias[3];
} fv_preprocess_job;

typedef enum fv_resample_mode {
    FV_RESAMPLE_ARGMAX, /* the channel with the highest sample, the first on a tie; FV_U8 only */
    FV_RESAMPLE_VALUE,  /* channel 0's sample * gain + bias; FV_U8 rounds half up and saturates */
} fv_resample_mode;

/* Enlarges or shrinks a network's output to a class mask, a depth map or a matte. */
typedef struct fv_resample_job {
    fv_grid source; /* FV_F32 or FV_F16; at most 256 channels */
    fv_sampling x, y;
    bool nearest; /* reads element floor(u + 0.5) alone */
    fv_resample_mode mode;
    int ignore;   /* ARGMAX leaves this channel out, or none if -1; at least one other remains */
    bool sigmoid; /* VALUE applies it to the sample, before the gain */
    float gain, bias;
    void *out;      /* dense rows */
    fv_dtype dtype; /* FV_U8 or FV_F32 */
    int width, height;
} fv_resample_job;

/*
 * Paints a mask over a picture of the same size. With (r, g, b, a) = palette[mask], red becomes
 * colour 0 + (r - colour 0) * a / 255, rounded half up; green and blue likewise.
 */
typedef struct fv_overlay_job {
    fv_pixels source;
    const uint8_t *mask; /* dense rows */
    uint8_t palette[256][4];
    uint8_t *out; /* dense RGB */
} fv_overlay_job;

/* A few numbers for each row of each image. Strides count elements. */
typedef struct fv_rows {
    const void *data;
    fv_dtype dtype; /* FV_F32 or FV_F16 */
    int64_t image_stride, row_stride, column_stride;
} fv_rows;

/* In a list, each is followed by its `extra_count` floats. */
typedef struct fv_candidate {
    float box[4]; /* left, top, right, bottom */
    float score;
    int32_t class_id;
    int32_t row; /* unique within an image */
} fv_candidate;

/* For each image, room for `capacity` candidates, one list straight after another. */
typedef struct fv_candidate_lists {
    int32_t *counts; /* one for each image */
    void *records;
    int images, capacity, extra_count;
} fv_candidate_lists;

static inline size_t fv_candidate_size(int extra_count)
{
    return sizeof(fv_candidate) + (size_t)extra_count * sizeof(float);
}

typedef enum fv_score_kind {
    FV_SCORE_PLAIN,
    FV_SCORE_SIGMOID,
    FV_SCORE_SOFTMAX, /* over all `columns` */
} fv_score_kind;

/* With b[i] = box column i * gain[i], and the row's anchor (x, y, w, h): */
typedef enum fv_box_kind {
    FV_BOX_CORNERS,    /* x + b0 * w, y + b1 * h, x + b2 * w, y + b3 * h */
    FV_BOX_CENTRE,     /* centre x + b0 * w, y + b1 * h; size b2 * w, b3 * h */
    FV_BOX_CENTRE_EXP, /* the same centre; size exp(b2) * w, exp(b3) * h */
} fv_box_kind;

/*
 * Turns each row of one detection head into at most one candidate. Its class is the column with
 * the highest raw value in first_class..end_class - 1, the first on a tie. Its score is that value
 * after `score_kind`, times the objectness if there is one, and then the root if `square_root`.
 * It is listed, in any order, if score > threshold, which a NaN never is.
 */
typedef struct fv_collect_job {
    int rows;
    fv_rows scores;
    int columns, first_class, end_class;
    fv_score_kind score_kind;
    fv_rows objectness; /* one column; `data` may be NULL */
    bool square_root;
    float threshold;

    fv_rows boxes; /* four columns */
    fv_box_kind box_kind;
    float gain[4];
    const float *anchors; /* four for each row, 16-byte aligned; NULL stands for (0, 0, 1, 1) */

    fv_rows extras; /* `out.extra_count` columns, copied as they are */

    int class_base, row_base; /* added to what is listed */
    bool append;              /* keeps what the lists hold; otherwise they start empty */
    fv_candidate_lists out;   /* has room for every row */
} fv_collect_job;

/*
 * Greedy non-maximum suppression. Until `out` is full or none is left: moves the candidate with
 * the highest score (the lowest `row` on a tie) to `out`, and drops those of its class, or of
 * `any_class`, with intersection > iou * union. Negative widths and heights count as 0.
 */
typedef struct fv_suppress_job {
    fv_candidate_lists in;  /* the kernel may overwrite its records */
    fv_candidate_lists out; /* the same `images` and `extra_count` */
    float iou;
    bool any_class;
    void *scratch; /* 16-byte aligned; the frame kernels say how large */
} fv_suppress_job;

#endif
