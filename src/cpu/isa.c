#include "cpu/isa.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/arith.h"

extern const fv_cpu_isa fv_cpu_isa_plain, fv_cpu_isa_plain16, fv_cpu_isa_neon, fv_cpu_isa_avx2,
    fv_cpu_isa_avx512;

typedef struct candidate {
    const fv_cpu_isa *isa;
    bool is_usable;
} candidate;

fv_status fv_cpu_choose_isa(const fv_cpu_isa **out, fv_error *err)
{
    const char *cap = getenv("FOVEA_CPU_ISA");
    bool is_allowed = !cap || !*cap;
    const candidate best_first[] = {
#ifdef FV_HAVE_AVX512
        {&fv_cpu_isa_avx512, __builtin_cpu_supports("avx512vl") &&
                                 __builtin_cpu_supports("avx512bw") &&
                                 __builtin_cpu_supports("avx512dq")},
#endif
#ifdef FV_HAVE_AVX2
        {&fv_cpu_isa_avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#endif
#ifdef FV_HAVE_NEON
        {&fv_cpu_isa_neon, true},
#endif
#ifdef FV_HAVE_PLAIN
        {&fv_cpu_isa_plain, true},
#endif
#ifdef FV_HAVE_PLAIN16
        {&fv_cpu_isa_plain16, true},
#endif
    };

    char names[64] = "";
    int length = 0;
    for (size_t i = 0; i < FV_COUNT(best_first); i++) {
        const fv_cpu_isa *isa = best_first[i].isa;
        is_allowed = is_allowed || strcasecmp(cap, isa->name) == 0;
        if (is_allowed && best_first[i].is_usable) {
            *out = isa;
            return FV_OK;
        }
        length += snprintf(names + length, sizeof names - (size_t)length, " %s", isa->name);
    }
    if (!is_allowed)
        return fv_fail(err, FV_ERR_ARGUMENT, "FOVEA_CPU_ISA is \"%s\"; this build has:%s", cap,
                       names);
    return fv_fail(err, FV_ERR_DEVICE, "this processor runs none of this build's kernels:%s",
                   names);
}
