/* All the kernels of one instruction set. */
#include "cpu/kernels/frame.h"

/* clang-format off */
#define FAMILIES(X) \
    /* Convolution */ \
    X(conv) \
    X(conv_chain) \
    /* The rest */ \
    X(blend) \
    X(copy) \
    X(map) \
    X(normalise) \
    X(pool) \
    X(product) \
    X(recurrent) \
    X(reduce) \
    X(resize) \
    X(select) \
    X(softmax)
/* clang-format on */

#define DECLARE(name) extern const fv_cpu_family FV_PER_ISA(fv_cpu_##name);
#define ADDRESS(name) &FV_PER_ISA(fv_cpu_##name),
#define QUOTE_(word) #word
#define QUOTE(word) QUOTE_(word)

FAMILIES(DECLARE)

/* These use no vectors, and so serve every instruction set. */
extern const fv_cpu_family fv_cpu_indexed, fv_cpu_scalar;
extern const fv_cpu_family FV_PER_SET(fv_cpu_integer);

static const fv_cpu_family *const families[] = {&FV_PER_SET(fv_cpu_integer), &fv_cpu_indexed,
                                                &fv_cpu_scalar, FAMILIES(ADDRESS) NULL};

static const fv_frame_kernels frame = {
    .preprocess = fv_cpu_preprocess,
    .resample = fv_cpu_resample,
    .overlay = fv_cpu_overlay,
    .collect = fv_cpu_collect,
    .suppress = fv_cpu_suppress,
};

const fv_cpu_isa FV_PER_SET(fv_cpu_isa) = {
    .name = QUOTE(FV_SET),
    .lanes = FV_LANES,
    .families = families,
    .frame = &frame,
};
