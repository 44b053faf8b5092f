#include "cpu/isa.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(FV_HAVE_NEONDOT)
#include <sys/auxv.h>
#endif

#include "base/arith.h"

extern const fv_cpu_isa fv_cpu_isa_plain, fv_cpu_isa_plain16, fv_cpu_isa_neon, fv_cpu_isa_neondot,
    fv_cpu_isa_avx2, fv_cpu_isa_avxvnni, fv_cpu_isa_avx512, fv_cpu_isa_avx512vnni;

typedef struct candidate {
    const fv_cpu_isa *isa;
    bool is_usable;
} candidate;

#if defined(__x86_64__)
#define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define HAS_AVX512                                                               \
    (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") && \
     __builtin_cpu_supports("avx512dq"))
#endif

#ifdef FV_HAVE_AVXVNNI
/* Not every compiler that has the instructions can ask for them by name. */
static bool has_avxvnni(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & bit_AVXVNNI;
}
#endif

fv_status fv_cpu_choose_isa(const fv_cpu_isa **out, fv_error *err)
{
    const char *cap = getenv("FOVEA_CPU_ISA");
    bool is_allowed = !cap || !*cap;
    const candidate best_first[] = {
#ifdef FV_HAVE_AVX512VNNI
        {&fv_cpu_isa_avx512vnni, HAS_AVX512 && __builtin_cpu_supports("avx512vnni")},
#endif
#ifdef FV_HAVE_AVX512
        {&fv_cpu_isa_avx512, HAS_AVX512},
#endif
#ifdef FV_HAVE_AVXVNNI
        {&fv_cpu_isa_avxvnni, HAS_AVX2 && has_avxvnni()},
#endif
#ifdef FV_HAVE_AVX2
        {&fv_cpu_isa_avx2, HAS_AVX2},
#endif
#ifdef FV_HAVE_NEONDOT
        {&fv_cpu_isa_neondot, getauxval(AT_HWCAP) & HWCAP_ASIMDDP},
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
