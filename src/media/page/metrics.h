#ifndef FV_MEDIA_PAGE_METRICS_H
#define FV_MEDIA_PAGE_METRICS_H

#include <jansson.h>
#include <stdio.h>

#define FV_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Writes the figures of fv_board_status() in Prometheus's text format. */
void fv_metrics_write(const json_t *status, FILE *out);

#endif
