/* The compiler's own vectors, for any processor. Include words.h, which has the contract. */
#ifndef FV_CPU_SIMD_WORDS_PLAIN_H
#define FV_CPU_SIMD_WORDS_PLAIN_H

FV_INLINE fv_uvec fv_wload_bytes(const uint8_t *from)
{
    FV_RETURN_LANES(fv_uvec, from[i]);
}

FV_INLINE fv_shorts fv_sload_bytes(const uint8_t *from)
{
    fv_shorts shorts = {0};
    for (int i = 0; i < FV_SHORTS; i++)
        shorts[i] = from[i];
    return shorts;
}

FV_INLINE fv_uvec fv_wpack_levels(const fv_vec v[4], int zero)
{
    const fv_vec lowest = fv_vset((float)-zero), highest = fv_vset((float)(255 - zero));
    fv_bytes bytes = {0};
    for (int part = 0; part < 4; part++) {
        /* The sum has no fraction, so the addition rounds. */
        const fv_vec sum = fv_vmin(fv_vmax_number(v[part], lowest), highest) + 0x1.8p23f;
        for (int i = 0; i < FV_LANES; i++)
            bytes[part * FV_LANES + i] = (uint8_t)(((fv_ivec)sum)[i] + zero);
    }
    return (fv_uvec)bytes;
}

FV_INLINE fv_uvec fv_wready_pairs(fv_uvec v)
{
    return v;
}

/* The signed field of each word that has `bits` bits and starts at bit `first`. */
FV_INLINE fv_uvec fv_wfield(fv_uvec v, int first, int bits)
{
    return (fv_uvec)((fv_ivec)(v << (32 - first - bits)) >> (32 - bits));
}

FV_INLINE fv_uvec fv_wdot_pairs(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    return sum + fv_wfield(x, 0, 16) * fv_wfield(w, 0, 16) +
           fv_wfield(x, 16, 16) * fv_wfield(w, 16, 16);
}

FV_INLINE fv_uvec fv_wdot_pair(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    return fv_wdot_pairs(sum, x, w);
}

/* So that the kernels' forms for quads are tested on any machine. */
#ifdef FV_ISA_PLAIN16
#define FV_HAS_QUADS
#define FV_QUAD_ORIGIN 128

static inline fv_uvec fv_wdot_quads(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    for (int bit = 0; bit < 32; bit += 8)
        sum += fv_wfield(x, bit, 8) * fv_wfield(w, bit, 8);
    return sum;
}
#endif

#endif
