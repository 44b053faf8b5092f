/* What IntegerConv problems have beyond the shapes that they share with Conv's. */
#ifndef HARNESS_FAMILIES_INTEGER_CONV_H
#define HARNESS_FAMILIES_INTEGER_CONV_H

#include "harness/problem.h"
#include "ops/integer_conv.h"

/* `x` is the problem's first operand, and `shape` is the weights'. */
fv_value *add_integer_conv(problem *p, fv_value *x, const fv_conv_attrs *attrs, fv_shape shape,
                           fv_value *bias);

/* At times. */
void add_integer_residual(problem *p, fv_node *conv);

#endif
