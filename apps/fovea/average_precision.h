/* COCO's average precision of boxes, over all sizes and with at most 100 of a class a photo. */
#ifndef APPS_AVERAGE_PRECISION_H
#define APPS_AVERAGE_PRECISION_H

#include "fovea/task.h"

enum {
    OVERLAP_STEPS = 10 /* IoU from 0.5 to 0.95 */
};

typedef struct truth {
    int64_t photo_id;
    int class_id;
    double box[4];  /* left, top, right, bottom */
    bool is_crowd;  /* takes any number of detections, which count neither way */
    unsigned taken; /* a bit for each step */
    size_t serial;  /* its place in the file, which settles ties */
} truth;

/* What became of the detections of one class. Zero it to start, and free `verdicts`. */
typedef struct class_record {
    struct verdict *verdicts;
    size_t count, capacity;
    size_t truths; /* that are not crowds */
} class_record;

/* Judges one photo's detections of a class against its truths. False when out of memory. */
bool judge_photo(const fv_result *result, int class_id, truth *truths, size_t truth_count,
                 class_record *record);

/* For a class that has truths. */
void average_precisions(class_record *record, double out[OVERLAP_STEPS]);

#endif
