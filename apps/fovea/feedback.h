/* What the user sees of a pipeline while it runs, and after. */
#ifndef APPS_FEEDBACK_H
#define APPS_FEEDBACK_H

#include "fovea/media.h"

/* A bar with the time left if every stream has a length, else a status line. */
void show_progress(fv_pipeline *pipeline, const char *unit, double seconds);

/* A line for each stream. */
void show_summary(fv_pipeline *pipeline, double seconds);

#endif
