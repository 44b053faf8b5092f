/* The parts of reports that several commands show to people. */
#ifndef APPS_PLAN_TEXT_H
#define APPS_PLAN_TEXT_H

#include "common/report.h"

/* A line for each entry of `inputs` and `outputs`. */
void print_ports(const json_t *report);

/* A line on where INT8's scales come from, if there are any. */
void print_scales(const json_t *report);

/* The device, the ports, and the size of the plan. */
void print_plan_summary(const json_t *report);

/* The columns that name a step, which end its line. NULL gives their headings. */
void print_step(const json_t *step);

#endif
