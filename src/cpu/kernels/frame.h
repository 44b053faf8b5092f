/* The frame kernels. They have no workspace, so they work in pieces that fit on the stack. */
#ifndef FV_CPU_KERNELS_FRAME_H
#define FV_CPU_KERNELS_FRAME_H

#include "backend/frame.h"
#include "cpu/kernels/kernel.h"

#define fv_cpu_preprocess FV_PER_ISA(fv_cpu_preprocess)
#define fv_cpu_resample FV_PER_ISA(fv_cpu_resample)
#define fv_cpu_overlay FV_PER_ISA(fv_cpu_overlay)
#define fv_cpu_collect FV_PER_ISA(fv_cpu_collect)
#define fv_cpu_suppress FV_PER_ISA(fv_cpu_suppress)

fv_status fv_cpu_preprocess(fv_stream *stream, const fv_preprocess_job *job, fv_error *err);
fv_status fv_cpu_resample(fv_stream *stream, const fv_resample_job *job, fv_error *err);
fv_status fv_cpu_overlay(fv_stream *stream, const fv_overlay_job *job, fv_error *err);
fv_status fv_cpu_collect(fv_stream *stream, const fv_collect_job *job, fv_error *err);
fv_status fv_cpu_suppress(fv_stream *stream, const fv_suppress_job *job, fv_error *err);

#endif
