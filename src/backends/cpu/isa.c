#include "backends/cpu/isa.h"

#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/error.h"

int wk_chosen_isa;

#define LISTED(isa, ...) #isa,
#define SPACED(isa, ...) " " #isa
static const char *const names[] = {WK_ISAS(LISTED, _)};

static int widest_isa(void) {
#if defined(__x86_64__)
    enum { BASELINE, AVX2, AVX512 };
    __builtin_cpu_init();
    unsigned unused, features = 0; /* Clang's builtin does not know F16C */
    __get_cpuid(1, &unused, &unused, &features, &unused);
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !(features & bit_F16C))
        return BASELINE;
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return avx512 ? AVX512 : AVX2;
#else
    return 0;
#endif
}

const char *wk_choose_isa(void) {
    int widest = (int)wk_lesser(widest_isa(), WK_LENGTH(names) - 1);
    const char *asked = getenv("WK_ISA");
    if (!asked || !*asked) asked = names[widest];
    for (int isa = 0; isa < WK_LENGTH(names); isa++) {
        if (strcmp(asked, names[isa]) != 0) continue;
        if (isa > widest)
            return wk_fail(WK_ERR_DEVICE, "WK_ISA is %s, but this CPU stops at %s", asked, names[widest]);
        wk_chosen_isa = isa;
        return names[isa];
    }
    return wk_fail(WK_ERR_DEVICE, "WK_ISA is \"%s\", which is none of:%s", asked, WK_ISAS(SPACED, _));
}
