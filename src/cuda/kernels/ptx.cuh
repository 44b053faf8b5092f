/*
 * The PTX behind tensor cores and asynchronous copies, a function an instruction. Shared memory
 * is addressed by its 32-bit window address. tests/emulator has a host version of this file.
 */
#ifndef FV_CUDA_PTX_CUH
#define FV_CUDA_PTX_CUH

#include "cuda/kernels/common.cuh"

#define PTX static __device__ __forceinline__

PTX uint32_t shared_address(const void *pointer)
{
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/* Four 8x8 matrices of halves; lanes 8i to 8i + 7 give the rows of matrix i. */
PTX void load_matrices(uint32_t (&m)[4], uint32_t row)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(row)
                 : "memory");
}

PTX void load_matrices_transposed(uint32_t (&m)[4], uint32_t row)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(row)
                 : "memory");
}

/* d[0..3] += a b, as m16n8k16 with float16 operands. */
PTX void mma(float *d, const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
#pragma unroll
    for (int i = 0; i < 2; i++)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
            " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i ? b1 : b0));
#endif
}

/* The same as m16n8k32, with uint8 in a and int8 in b. */
PTX void mma(int *d, const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32"
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
#pragma unroll
    for (int i = 0; i < 4; i++)
        asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+r"(d[i % 2 * 2]), "+r"(d[i % 2 * 2 + 1])
            : "r"(a[i]), "r"(i < 2 ? b0 : b1));
#endif
}

/*
 * Copies the first `bytes` (even, 0 to 16) of an aligned 16, and zeroes the rest. With 0 bytes
 * nothing is read. Turing has no cp.async, and copies at once.
 */
PTX void copy_async(uint32_t to, const void *from, int bytes)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
                 : "memory");
#else
    const uint4 v = bytes ? *(const uint4 *)from : make_uint4(0, 0, 0, 0);
    const auto mask = [bytes](int at) { return bytes > at + 2 ? ~0u : bytes > at ? 0xffffu : 0; };
    asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};" ::"r"(to), "r"(v.x & mask(0)),
                 "r"(v.y & mask(4)), "r"(v.z & mask(8)), "r"(v.w & mask(12))
                 : "memory");
#endif
}

PTX void commit_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits until at most PENDING of this thread's committed groups are unfinished. */
template <int PENDING> PTX void await_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

/* The larger of each pair of halves; NaN is passed on. */
PTX uint32_t max_halves(uint32_t a, uint32_t b)
{
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
#else
    const float2 x = unpack_halves(a), y = unpack_halves(b);
    return pack_halves(max_nan(x.x, y.x), max_nan(x.y, y.y));
#endif
}

PTX void prefetch_line(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900

PTX void barrier_init(uint32_t barrier, int arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}

/* Shows this thread's new barriers to the copy engine and to the cluster. */
PTX void publish_barriers()
{
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::
                     : "memory");
}

/* Shows this thread's ordinary stores in shared memory to wgmma. */
PTX void publish_shared()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

PTX void barrier_arrive(uint32_t barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives, and holds the phase open until `bytes` have landed. */
PTX void barrier_expect(uint32_t barrier, int bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/* Waits for the end of the phase with this parity. On a new barrier, parity 1 has ended. */
PTX void barrier_wait(uint32_t barrier, int parity)
{
    asm volatile(
        "{ .reg .pred done; again:"
        " mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(
            barrier),
        "r"(parity)
        : "memory");
}

/* True in one lane of a converged warp. Unlike a test of the lane, it keeps operands uniform. */
PTX bool elect()
{
    int chosen;
    asm volatile(
        "{ .reg .pred chosen; elect.sync _|chosen, 0xffffffff; selp.b32 %0, 1, 0, chosen; }"
        : "=r"(chosen));
    return chosen;
}

/* Addresses and `bytes` are multiples of 16. */
PTX void copy_bulk(uint32_t to, const void *from, int bytes, uint32_t barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}

PTX void prefetch_bulk(const void *from, int bytes)
{
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

/* One box of a rank 4 tiling, from these coordinates. */
PTX void copy_box(uint32_t to, const void *tiling, int c, int x, int y, int n, uint32_t barrier)
{
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(to),
                 "l"(tiling), "r"(barrier), "r"(c), "r"(x), "r"(y), "r"(n)
                 : "memory");
}

PTX void prefetch_tiling(const void *tiling)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(tiling));
}

/* Every thread of the cluster that has not exited. */
PTX void cluster_sync()
{
    asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

/* Stores 16 bytes in the block of this `rank`, and counts them on its `barrier`. */
PTX void send_to_block(int rank, uint32_t to, uint32_t barrier, uint4 bits)
{
    asm volatile("{ .reg .b32 to, barrier;"
                 " mapa.shared::cluster.u32 to, %1, %0; mapa.shared::cluster.u32 barrier, %2, %0;"
                 " st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
                 " [to], {%3,%4,%5,%6}, [barrier]; }" ::"r"(rank),
                 "r"(to), "r"(barrier), "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w)
                 : "memory");
}

/*
 * A wgmma operand: rows of 64 or 128 bytes under the swizzle of that size, in groups of eight rows
 * `group_bytes` apart. The swizzle goes by address, so an operand may start on any row. Adding 1
 * to a descriptor moves its start by 16 bytes.
 */
PTX uint64_t swizzled_operand(uint32_t start, int row_bytes, int group_bytes)
{
    return (start & 0x3ffff) >> 4 | 1ull << 16 | (uint64_t)(group_bytes >> 4) << 32 |
           (uint64_t)(128 / row_bytes) << 62;
}

/* One with no swizzle, whose rows of 32 bytes start 16 apart, and so overlap as windows do. */
PTX uint64_t sliding_operand(uint32_t start)
{
    return (start & 0x3ffff) >> 4 | 1ull << 16 | 8ull << 32;
}

/* For a whole warpgroup: gives up registers, or waits for those that another has given up. */
template <int EACH> PTX void shrink_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(EACH));
}

template <int EACH> PTX void grow_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(EACH));
}

PTX void wgmma_fence()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

PTX void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> PTX void wgmma_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving uses of the sums across a fence or wait. */
template <int COUNT> PTX void pin_registers(float (&d)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+f"(d[i])::"memory");
}

template <int COUNT> PTX void pin_registers(int (&d)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+r"(d[i])::"memory");
}

/* clang-format off */
#define SUMS4(as, i) as(d[i]), as(d[(i) + 1]), as(d[(i) + 2]), as(d[(i) + 3])
#define SUMS16(as, i) SUMS4(as, i), SUMS4(as, (i) + 4), SUMS4(as, (i) + 8), SUMS4(as, (i) + 12)
#define SUMS32(as, i) SUMS16(as, i), SUMS16(as, (i) + 16)
#define SUMS48(as, i) SUMS32(as, i), SUMS16(as, (i) + 32)
#define SUMS60(as, i) SUMS48(as, i), SUMS4(as, (i) + 48), SUMS4(as, (i) + 52), SUMS4(as, (i) + 56)
#define SUMS64(as, i) SUMS32(as, i), SUMS32(as, (i) + 32)
#define SUMS96(as, i) SUMS64(as, i), SUMS32(as, (i) + 64)
#define SUMS128(as, i) SUMS64(as, i), SUMS64(as, (i) + 64)
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define FIRST10 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9"
#define FIRST30 FIRST10 TEN(1) TEN(2)
#define FIRST60 FIRST30 TEN(3) TEN(4) TEN(5)
#define FIRST90 FIRST60 TEN(6) TEN(7) TEN(8)

/* d += a b over 32 bytes of depth, both in shared memory: halves, or uint8 times int8. */
#define DEFINE_WGMMA(n, sums, operands, list)                                               \
    PTX void wgmma(float (&d)[(n) / 2], uint64_t a, uint64_t b)                             \
    {                                                                                       \
        asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" sums "},"   \
                     operands ",1,1,1,0,0;" : list("+f", 0) : "l"(a), "l"(b));              \
    }                                                                                       \
    PTX void wgmma(int (&d)[(n) / 2], uint64_t a, uint64_t b)                               \
    {                                                                                       \
        asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k32.s32.u8.s8 {" sums "},"     \
                     operands ",1;" : list("+r", 0) : "l"(a), "l"(b));                      \
    }
DEFINE_WGMMA(32, FIRST10 ",%10,%11,%12,%13,%14,%15", "%16,%17", SUMS16)
DEFINE_WGMMA(64, FIRST30 ",%30,%31", "%32,%33", SUMS32)
DEFINE_WGMMA(96, FIRST30 TEN(3) ",%40,%41,%42,%43,%44,%45,%46,%47", "%48,%49", SUMS48)
DEFINE_WGMMA(120, FIRST60, "%60,%61", SUMS60)
DEFINE_WGMMA(128, FIRST60 ",%60,%61,%62,%63", "%64,%65", SUMS64)
DEFINE_WGMMA(192, FIRST90 ",%90,%91,%92,%93,%94,%95", "%96,%97", SUMS96)
DEFINE_WGMMA(256, FIRST90 TEN(9) TEN(10) TEN(11) ",%120,%121,%122,%123,%124,%125,%126,%127",
             "%128,%129", SUMS128)
/* clang-format on */

#endif

#endif
