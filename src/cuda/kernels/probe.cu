/* Loaded when a GPU is opened, to learn whether this build has code for it, and which. */
#include "cuda/kernels/platform.cuh"

KERNEL(probe, int, 1)
{
    await_inputs();
}
