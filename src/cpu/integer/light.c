#include "cpu/integer/light.h"

#include "cpu/integer/windows.h"

#ifdef FV_HAS_LIGHT_QUADS
enum {
    STRETCH = 64 * FV_OCTET, /* bytes whose heavy octets fit one mask */
    MOST_TAKEN = 3,          /* pieces of one octet */
    GRACE = 16,              /* pieces that a block may be ahead of its allowance */
    EVEN_BYTES = 0x00ff00ff,
};

int64_t fv_taken_capacity(int pixels, int depth)
{
    return (int64_t)pixels * depth / FV_OCTET + GRACE + MOST_TAKEN * STRETCH / FV_OCTET;
}

/* The pieces for each octet at which pairs catch up: listing one costs as much as adding ten
 * vectors. */
static float allowance(int channels)
{
    return 0.7f * (float)channels / ((float)channels + 10 * FV_LANES);
}

static bool is_heavy(uint32_t quad)
{
    const uint32_t sums = (quad & EVEN_BYTES) + (quad >> 8 & EVEN_BYTES);
    return (sums + 0x10001u * (0x7fff - FV_LIGHT_SUM)) & 0x80008000u;
}

/* Lists the odd bytes of a heavy quad, and returns the rest. Branches here would be guesswork. */
FV_INLINE uint32_t halve_if_heavy(fv_taken_quad whole, fv_taken_quad **next)
{
    const bool halves = is_heavy(whole.quad);
    **next = (fv_taken_quad){whole.quad & ~(uint32_t)EVEN_BYTES, whole.pixel, whole.word};
    *next += halves;
    return halves ? whole.quad & EVEN_BYTES : whole.quad;
}

/* The octet's first quad stays, or half of it, and the second goes. */
FV_INLINE void take_from_octet(uint8_t *rows, uint32_t at, uint32_t depth, fv_taken_quad **next)
{
    const uint16_t pixel = (uint16_t)(at / depth), word = (uint16_t)(at % depth / FV_WORD_BYTES);
    uint32_t quads[2];
    memcpy(quads, rows + at, sizeof quads);
    const uint64_t kept = halve_if_heavy((fv_taken_quad){quads[0], pixel, word}, next);
    fv_taken_quad second = {quads[1], pixel, (uint16_t)(word + 1)};
    second.quad = halve_if_heavy(second, next);
    *(*next)++ = second;
    memcpy(rows + at, &kept, sizeof kept);
}

bool fv_lighten(uint8_t *to, fv_byte_rows from, int origin, int channels, fv_taken *taken)
{
    const int size = from.pixels * from.depth;
    const fv_bytes origins = (uint8_t)origin + (fv_bytes){0};
    const float per_byte = allowance(channels) / FV_OCTET;
    fv_taken_quad *next = taken->quads;
    fv_wstore(from.data + size, (fv_uvec)origins);
    for (int first = 0; first < size; first += STRETCH) {
        const int end = (int)fv_min(first + STRETCH, size);
        uint64_t heavy = 0;
        fv_uvec below = {0};
        for (int at = first, bit = 0; at < end; at += FV_VECTOR_BYTES, bit += FV_LANES / 2) {
            const fv_bytes levels = (fv_bytes)fv_wload(from.data + at);
            below |= (fv_uvec)(levels < origins);
            fv_wstore(to + at, (fv_uvec)(levels - origins));
            heavy |= (uint64_t)fv_wheavy_octets((fv_uvec)(levels - origins)) << bit;
        }
        if (origin != 0 &&
            fv_vany(fv_vless(fv_vzero(), fv_vfrom_int((fv_ivec)(below & 0x1010101)))))
            return false;
        for (; heavy; heavy &= heavy - 1)
            take_from_octet(to, (uint32_t)(first + FV_OCTET * __builtin_ctzll(heavy)),
                            (uint32_t)from.depth, &next);
        if ((float)(next - taken->quads) > GRACE + per_byte * (float)end)
            return false;
    }
    taken->count = (int)(next - taken->quads);
    return true;
}

FV_INLINE void add_taken(int panels, int vectors, fv_product first, const fv_taken *taken)
{
    const int64_t row = (int64_t)vectors * FV_VECTOR_BYTES;
    const fv_taken_quad *end = taken->quads + taken->count;
    for (const fv_taken_quad *piece = taken->quads; piece < end; piece++) {
        const fv_uvec x = fv_wbroadcast(&piece->quad);
        const uint8_t *weights = first.weights + piece->word * row;
        uint8_t *sums = first.sums + piece->pixel * first.sums_pitch;
        for (int panel = 0; panel < panels; panel++) {
            const uint8_t *own = weights + panel * first.ahead_bytes;
            FV_UNROLL
            for (int64_t at = 0; at < row; at += FV_VECTOR_BYTES, sums += FV_VECTOR_BYTES)
                fv_wstore(sums, fv_wdot_light(fv_wload(sums), x, fv_wload(own + at)));
        }
    }
}

void fv_add_taken(const fv_product *first, int panels, const fv_taken *taken)
{
    if (first->vectors == FV_INT_PANEL_VECTORS)
        add_taken(panels, FV_INT_PANEL_VECTORS, *first, taken);
    else
        add_taken(panels, first->vectors, *first, taken);
}
#endif
