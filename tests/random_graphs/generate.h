#ifndef FV_TESTS_GENERATE_H
#define FV_TESTS_GENERATE_H

#include "graph/model.h"

/*
 * A small network of layers in any order and with odd sizes. It has one float32 input, and every
 * value is named. All its functions are smooth enough for results to be compared.
 */
fv_model *generate_model(uint64_t seed);

#endif
