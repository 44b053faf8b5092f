/*
 * Warp-wide and asynchronous instructions, after the PTX manual. An asynchronous copy poisons its
 * target when issued and fills it as late as it may, so both early reads and early reuse show.
 */
#include <immintrin.h>

#include <array>
#include <cstring>

#include "machine.h"

namespace emulator
{
namespace
{

/* All lanes' arguments, for an instruction that needs the whole warp. */
template <class Arguments> Arguments &lane_of(void *const *lanes, int lane)
{
    if (!lanes[lane])
        fault("lane %d is missing from a warp-wide instruction", lane);
    return *static_cast<Arguments *>(lanes[lane]);
}

struct Exchange {
    uint32_t value, result;
    int source;
};

struct MatrixLoad {
    uint32_t *registers;
    const uint16_t *row;
    int count;
    bool transposed;
};

template <class Sum> struct Fragments {
    Sum *d;
    const uint32_t *a;
    uint32_t b[2];
};

/* 32 bytes along the depth of a product. */
struct Line {
    __m128i low, high;

    Line(const void *first, const void *second)
        : low(_mm_loadu_si128(static_cast<const __m128i *>(first))),
          high(_mm_loadu_si128(static_cast<const __m128i *>(second)))
    {
    }
};

/* d[0..3] += upper . left, upper . right, lower . left, lower . right */
void add_products(float *d, const Line &upper, const Line &lower, const Line &left,
                  const Line &right)
{
    const auto times = [](const Line &a, const Line &b) {
        return _mm256_cvtph_ps(a.low) * _mm256_cvtph_ps(b.low) +
               _mm256_cvtph_ps(a.high) * _mm256_cvtph_ps(b.high);
    };
    const __m256 sums = _mm256_hadd_ps(_mm256_hadd_ps(times(upper, left), times(upper, right)),
                                       _mm256_hadd_ps(times(lower, left), times(lower, right)));
    _mm_storeu_ps(d,
                  _mm_loadu_ps(d) + _mm256_castps256_ps128(sums) + _mm256_extractf128_ps(sums, 1));
}

void add_products(int *d, const Line &upper, const Line &lower, const Line &left, const Line &right)
{
    const auto pairs = [](__m128i a, __m128i b) {
        return _mm256_madd_epi16(_mm256_cvtepu8_epi16(a), _mm256_cvtepi8_epi16(b));
    };
    const auto times = [&](const Line &a, const Line &b) {
        return _mm256_add_epi32(pairs(a.low, b.low), pairs(a.high, b.high));
    };
    const __m256i sums =
        _mm256_hadd_epi32(_mm256_hadd_epi32(times(upper, left), times(upper, right)),
                          _mm256_hadd_epi32(times(lower, left), times(lower, right)));
    const __v8si lanes = __v8si(sums);
    for (int i = 0; i < 4; i++)
        d[i] += lanes[i] + lanes[4 + i];
}

template <class Sum> void multiply_fragments(void *const *lanes)
{
    uint32_t a[16][8], b[8][8]; /* words, by row or column and then by depth */
    for (int lane = 0; lane < 32; lane++) {
        const auto &own = lane_of<Fragments<Sum>>(lanes, lane);
        for (int i = 0; i < 4; i++)
            a[lane / 4 + i % 2 * 8][lane % 4 + i / 2 * 4] = own.a[i];
        for (int i = 0; i < 2; i++)
            b[lane / 4][lane % 4 + i * 4] = own.b[i];
    }
    const auto line = [](const uint32_t *at) { return Line(at, at + 4); };
    for (int lane = 0; lane < 32; lane++)
        add_products(lane_of<Fragments<Sum>>(lanes, lane).d, line(a[lane / 4]),
                     line(a[lane / 4 + 8]), line(b[lane % 4 * 2]), line(b[lane % 4 * 2 + 1]));
}

void gather_matrices(void *const *lanes)
{
    for (int lane = 0; lane < 32; lane++) {
        const MatrixLoad &own = lane_of<MatrixLoad>(lanes, lane);
        const int group = lane / 4, pair = lane % 4 * 2;
        for (int i = 0; i < own.count; i++) {
            const auto at = [&](int row, int column) {
                return uint32_t(lane_of<MatrixLoad>(lanes, 8 * i + row).row[column]);
            };
            own.registers[i] = own.transposed ? at(pair, group) | at(pair + 1, group) << 16
                                              : at(group, pair) | at(group, pair + 1) << 16;
        }
    }
}

/* An mbarrier, in its own 8 bytes of shared memory. */
struct Phase {
    uint16_t arrivals, missing : 15, parity : 1;
    int32_t bytes;
};

Phase &phase_at(const Block &block, uint32_t barrier)
{
    Phase &phase = *reinterpret_cast<Phase *>(block.shared(barrier, 8, 8));
    if (phase.missing > phase.arrivals || phase.arrivals == 0xffff)
        fault("the mbarrier at %u is not initialised, or was overwritten", barrier);
    return phase;
}

void count_bytes(Block &block, Phase &phase, int bytes)
{
    phase.bytes += bytes;
    if (phase.missing == 0 && phase.bytes == 0) {
        phase.missing = phase.arrivals;
        phase.parity ^= 1;
        block.phases.wake_all();
    }
}

/* Poisons the target now; later has `fill` write it, and counts its bytes on the barrier. */
template <class Fill>
void transfer(Block &block, uint32_t to, uint32_t bytes, uint32_t alignment, uint32_t barrier,
              Fill fill)
{
    char *target = block.shared(to, bytes, alignment);
    Phase &phase = phase_at(block, barrier);
    memset(target, POISON, bytes);
    land_late(block, [=, &block, &phase] {
        fill(target);
        count_bytes(block, phase, -int(bytes));
    });
}

/* Bits 7 and up of an address choose how the 16-byte pieces of its row are shuffled. */
uint32_t swizzle(uint32_t address, uint32_t span)
{
    return span ? address ^ (address >> 3 & (span - 16)) : address;
}

uint32_t box_extent(const Tiling &tiling, int axis)
{
    return (tiling.box[axis] + tiling.steps[axis] - 1) / tiling.steps[axis];
}

/* Fills one innermost row of a box, with zeros for what lies outside the tensor. */
void read_box_row(const Tiling &tiling, const int *corner, uint32_t row, char *to)
{
    const size_t size = tiling.strides[0];
    memset(to, 0, tiling.box[0] * size);
    const char *from = tiling.data;
    for (int axis = 1; axis < tiling.rank; row /= box_extent(tiling, axis++)) {
        const int64_t at =
            corner[axis] + int64_t(row % box_extent(tiling, axis) * tiling.steps[axis]);
        if (at < 0 || at >= tiling.dims[axis])
            return;
        from += at * tiling.strides[axis];
    }
    for (int64_t i = 0, at = corner[0]; i < tiling.box[0]; i++, at++)
        if (at >= 0 && at < tiling.dims[0])
            memcpy(to + i * size, from + at * size, size);
}

/* A wgmma operand whose depth is innermost. */
class Operand
{
    const char *window = current->block->window;
    uint32_t span, start, group_bytes, second_half;

    uint32_t address(int row) const
    {
        return start + row / 8 * group_bytes + row % 8 * (span ? span : 16);
    }

  public:
    Operand(uint64_t descriptor, int rows)
    {
        const auto field = [=](int bit) { return uint32_t(descriptor >> bit & 0x3fff) << 4; };
        span = descriptor >> 62 ? 256 >> (descriptor >> 62) : 0;
        start = field(0), group_bytes = field(32), second_half = span ? 16 : field(16);
        current->block->shared(start, address(rows - 1) + second_half + 16 - start, 16);
    }

    Line operator[](int row) const
    {
        return {window + swizzle(address(row), span),
                window + swizzle(address(row) + second_half, span)};
    }
};

template <class Sum> void multiply_into(Sum *sums, const Product &product)
{
    const int lane = current->index % 32, row = current->index % 128 / 32 * 16 + lane / 4;
    const Operand a(product.a, 64), b(product.b, product.columns);
    const Line upper = a[row], lower = a[row + 8];
    for (int column = lane % 4 * 2; column < product.columns; column += 8)
        add_products(sums + column / 8 * 4, upper, lower, b[column], b[column + 1]);
}

void multiply_operands(const Product &product)
{
    if (product.is_integer)
        multiply_into(static_cast<int *>(product.sums), product);
    else
        multiply_into(static_cast<float *>(product.sums), product);
}

} // namespace

uint32_t shuffle(unsigned mask, uint32_t value, int source)
{
    Exchange own = {value, 0, source};
    Collective *const exchange = [](void *const *lanes) {
        const auto all = reinterpret_cast<Exchange *const *>(lanes);
        for (int lane = 0; lane < 32; lane++)
            if (Exchange *to = all[lane])
                to->result = all[to->source] ? all[to->source]->value : ~0u;
    };
    with_warp(mask, exchange, &own);
    return own.result;
}

uint32_t ballot(unsigned mask, bool vote)
{
    Collective *const count = [](void *const *lanes) {
        const auto all = reinterpret_cast<uint32_t *const *>(lanes);
        uint32_t votes = 0;
        for (int lane = 0; lane < 32; lane++)
            votes |= all[lane] ? *all[lane] << lane : 0;
        for (int lane = 0; lane < 32; lane++)
            if (all[lane])
                *all[lane] = votes;
    };
    uint32_t own = vote;
    with_warp(mask, count, &own);
    return own;
}

void load_matrices(uint32_t *m, int count, uint32_t row, bool transposed)
{
    const bool gives_row = int(current->index % 32) < 8 * count;
    const char *from = gives_row ? current->block->shared(row, 16, 16) : nullptr;
    MatrixLoad own = {m, reinterpret_cast<const uint16_t *>(from), count, transposed};
    with_warp(~0u, gather_matrices, &own);
}

void mma(float *d, const uint32_t *a, uint32_t b0, uint32_t b1)
{
    Fragments<float> own = {d, a, {b0, b1}};
    with_warp(~0u, multiply_fragments<float>, &own);
}

void mma(int *d, const uint32_t *a, uint32_t b0, uint32_t b1)
{
    Fragments<int> own = {d, a, {b0, b1}};
    with_warp(~0u, multiply_fragments<int>, &own);
}

void copy_async(uint32_t to, const void *from, int bytes)
{
    if (uintptr_t(from) % 16 || bytes < 0 || bytes > 16)
        fault("cp.async of %d bytes from %p", bytes, from);
    Copy copy = {current->block->shared(to, 16, 16), {}};
    memcpy(copy.bytes, from, bytes);
    memset(copy.to, POISON, 16);
    current->copies.works.push_back(copy);
}

void commit_copies()
{
    current->copies.commit();
}

void await_copies(int pending)
{
    current->copies.finish_all_but(pending, [](Copy &copy) { memcpy(copy.to, copy.bytes, 16); });
}

void barrier_init(uint32_t barrier, int arrivals)
{
    *reinterpret_cast<Phase *>(current->block->shared(barrier, 8, 8)) = {uint16_t(arrivals),
                                                                         uint16_t(arrivals), 0, 0};
}

void barrier_expect(uint32_t barrier, int bytes)
{
    Phase &phase = phase_at(*current->block, barrier);
    if (phase.missing == 0)
        fault("too many arrivals at the mbarrier at %u", barrier);
    phase.missing--;
    count_bytes(*current->block, phase, bytes);
}

void barrier_wait(uint32_t barrier, int parity)
{
    while (phase_at(*current->block, barrier).parity == (parity & 1))
        current->block->phases.sleep();
}

void copy_bulk(uint32_t to, const void *from, int bytes, uint32_t barrier)
{
    if (uintptr_t(from) % 16 || bytes <= 0 || bytes % 16)
        fault("a bulk copy of %d bytes from %p", bytes, from);
    transfer(*current->block, to, bytes, 16, barrier,
             [=](char *target) { memcpy(target, from, bytes); });
}

void copy_box(uint32_t to, const void *map, int rank, const int *from, uint32_t barrier)
{
    const Tiling &tiling = *static_cast<const Tiling *>(map);
    const uint32_t row_bytes = tiling.box[0] * tiling.strides[0];
    if (uintptr_t(map) % 64 || tiling.rank != rank || from[0] * tiling.strides[0] % 16)
        fault("a box from element %d of the rank %d tiling at %p", from[0], tiling.rank, map);
    if (tiling.swizzle_bytes && tiling.swizzle_bytes != row_bytes)
        fault("rows narrower than their swizzle are not emulated");

    std::array<int, 5> corner = {};
    uint32_t rows = 1;
    for (int axis = 0; axis < rank; axis++) {
        corner[axis] = from[axis];
        rows *= axis ? box_extent(tiling, axis) : 1;
    }
    transfer(*current->block, to, rows * row_bytes, 128, barrier, [=](char *target) {
        char line[256 * 4];
        for (uint32_t row = 0; row < rows; row++) {
            read_box_row(tiling, corner.data(), row, line);
            for (uint32_t at = 0; at < row_bytes; at += 16)
                memcpy(target - to + swizzle(to + row * row_bytes + at, tiling.swizzle_bytes),
                       line + at, 16);
        }
    });
}

void send_to_block(int rank, uint32_t to, uint32_t barrier, const void *sixteen_bytes)
{
    const __m128i value = _mm_loadu_si128(static_cast<const __m128i *>(sixteen_bytes));
    transfer(block_of_rank(rank), to, 16, 16, barrier,
             [=](char *target) { memcpy(target, &value, 16); });
}

void wgmma(float *d, int columns, uint64_t a, uint64_t b)
{
    current->products.works.push_back({d, false, columns, a, b});
}

void wgmma(int *d, int columns, uint64_t a, uint64_t b)
{
    current->products.works.push_back({d, true, columns, a, b});
}

void wgmma_commit()
{
    current->products.commit();
}

/* Each thread works out its own sums, so none may go on until all have read the operands. */
void wgmma_wait(int pending)
{
    current->products.finish_all_but(pending, multiply_operands);
    current->block->warpgroups[current->index / 128].arrive(128, true);
}

} // namespace emulator
