#include "pixels.h"

/* A thread for each column. Rows go round, as a grid has fewer of them than a picture may. */
extern "C" __global__ void run_job(const pixel_job job)
{
    const int x = job.left + blockIdx.x * blockDim.x + threadIdx.x;
    if (x < job.right)
        for (int y = job.top + blockIdx.y; y < job.bottom; y += gridDim.y)
            run_pixel(&job, job.kind, job.in, job.out, x, y);
}
