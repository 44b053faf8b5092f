/* Matching what users name to a model's inputs. */
#ifndef APPS_PORTS_H
#define APPS_PORTS_H

#include "common/console.h"
#include "fovea/model.h"

/* The input called by the first `length` characters of `name`. A failure lists the real names. */
fv_status find_input(const fv_model *model, const char *name, size_t length, size_t *index,
                     fv_error *err);

/* The first free axis, or -1. A shape of unknown rank is free from axis 0. */
int first_free_axis(const fv_shape *shape);

#endif
