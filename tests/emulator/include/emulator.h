/*
 * What emulated kernels call. The emulator runs a cluster at a time, each thread as a fibre. It
 * checks indices and ordering; it says nothing of speed, or of what nvcc makes of the code.
 */
#ifndef FV_EMULATOR_H
#define FV_EMULATOR_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct dim3 {
    unsigned x, y, z;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator
{

struct Kernel {
    const char *name;
    void (*body)(const void *params);
    size_t params_size;
    unsigned most_threads;
    char *statics, *statics_end; /* its module's __shared__ variables */
};

/* machine.cpp */
char *dynamic_shared();
uint32_t shared_address(const void *pointer);
void await_inputs();
void let_others_run();
void sync_block();
bool sync_block_or(bool vote);
void sync_named(int name, int threads, bool waits);
void sync_cluster();

/* Gathers the lanes in `mask`; then `operation` runs once on all their arguments, NULL if gone. */
using Collective = void(void *const *lanes);
void with_warp(unsigned mask, Collective *operation, void *arguments);

/* instructions.cpp; ptx.cuh has the contracts. */
uint32_t shuffle(unsigned mask, uint32_t value, int lane);
uint32_t ballot(unsigned mask, bool vote);
void load_matrices(uint32_t *m, int count, uint32_t row, bool transposed);
void mma(float *d, const uint32_t *a, uint32_t b0, uint32_t b1);
void mma(int *d, const uint32_t *a, uint32_t b0, uint32_t b1);
void copy_async(uint32_t to, const void *from, int bytes);
void commit_copies();
void await_copies(int pending);
void barrier_init(uint32_t barrier, int arrivals);
void barrier_expect(uint32_t barrier, int bytes);
void barrier_wait(uint32_t barrier, int parity);
void copy_bulk(uint32_t to, const void *from, int bytes, uint32_t barrier);
void copy_box(uint32_t to, const void *tiling, int rank, const int *corner, uint32_t barrier);
void send_to_block(int rank, uint32_t to, uint32_t barrier, const void *sixteen_bytes);
void wgmma(float *d, int columns, uint64_t a, uint64_t b);
void wgmma(int *d, int columns, uint64_t a, uint64_t b);
void wgmma_commit();
void wgmma_wait(int pending);

} // namespace emulator

#pragma GCC visibility pop

#endif
