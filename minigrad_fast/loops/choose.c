/* Which of the tables this processor can run. */
#include <string.h>
#include "loops.h"

extern const mg_loops mg_baseline[2], mg_avx2[2], mg_avx512[2];

const mg_loops *mg_loops_for(const char *name) {
#ifdef MG_X86
    __builtin_cpu_init();
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    int avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")
                 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    if (avx512 && !strcmp(name, "avx512")) return mg_avx512;
    if (avx2 && !strcmp(name, "avx2")) return mg_avx2;
#endif
    return strcmp(name, "baseline") ? NULL : mg_baseline;
}
