#ifndef COMPAT_PICTURE_JOB_H
#define COMPAT_PICTURE_JOB_H

#include "common/console.h"
#include "pixels.h"

#define FVC_LIMIT_PIXELS 250000000 /* the library's usual limit */

size_t bits_per_pixel(fvc_format format);

/* As fvc_picture_bytes(), and checks the pointer too. */
fv_status check_picture(const fvc_picture *picture, size_t *bytes, fv_error *err);

/* A copy on the host, in one of the library's packed formats. */
fv_status picture_to_image(const fvc_picture *picture, fv_pixel_format format, fv_image **out,
                           fv_error *err);

/* Has the job visit a rectangle, as far as that lies within its output. A NaN leaves nothing. */
void job_cover(pixel_job *job, double left, double top, double width, double height);

/* Checks the job's pictures, runs it where its output lies, and waits. */
fv_status job_run(pixel_job *job, void *stream, fv_error *err);

/* The part of job_run() for a checked job whose pictures the host can address. */
void job_run_on_host(const pixel_job *job);

#endif
