/* The compiled kernels that the library carries: a fatbin for each .cu file of this folder. */
#ifndef FV_CUDA_KERNELS_MODULES_H
#define FV_CUDA_KERNELS_MODULES_H

typedef struct fv_cuda_module {
    const char *stem;
    const void *fatbin;
} fv_cuda_module;

/* Only those that some architecture of this build can run. */
extern const fv_cuda_module fv_cuda_modules[];
extern const int fv_cuda_module_count;

/* The architectures of this build, such as "75, 80, 90". */
extern const char fv_cuda_built_for[];
extern const int fv_cuda_compiler_major;

#endif
