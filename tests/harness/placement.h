/* A placement gives each of a problem's inputs and outputs a stored type and a layout. */
#ifndef HARNESS_PLACEMENT_H
#define HARNESS_PLACEMENT_H

#include "backend/device.h"
#include "harness/problem.h"

/* The first is what a plan starts from, then come its first and last layers', then random ones. */
enum {
    PLACEMENTS = 6
};

typedef struct placement {
    /* Input i is buffer i + 1, and the outputs follow them. Buffer 0 is the workspace. */
    fv_value *values[MAX_OPERANDS + MAX_RESULTS];
    size_t bytes[MAX_OPERANDS + MAX_RESULTS];
    int input_count, count;
    fv_dtype arithmetic;
} placement;

/* Sets the views of the problem's values. */
placement place(const problem *p, const fv_device *device, int index, dice *d);

/* Such as "1x8x4x4 float16 [128,1,32,8]+0 -> ...". */
void describe_placement(const placement *where, char *text, size_t size);

#endif
