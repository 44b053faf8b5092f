#include "cuda/tactics.h"

#include "cuda/gpu.h"

#define ADDRESS(name) &fv_cuda_##name##_tactics,
static const fv_cuda_family *const families[] = {FV_CUDA_EACH_FAMILY(ADDRESS) NULL};

fv_status fv_gpu_list_tactics(fv_gpu *gpu, fv_error *err)
{
    size_t most = 0;
    for (const fv_cuda_family *const *family = families; *family; family++)
        most += (*family)->count;
    const fv_tactic **list = FV_ARENA_NEW(&gpu->arena, const fv_tactic *, most);
    if (!list)
        return fv_out_of_memory(err);

    for (const fv_cuda_family *const *family = families; *family; family++)
        for (size_t i = 0; i < (*family)->count && (*family)->path <= gpu->traits.path; i++)
            list[gpu->device.tactic_count++] = &(*family)->rows[i];
    gpu->device.tactics = list;
    return FV_OK;
}
