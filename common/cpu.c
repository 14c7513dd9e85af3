#include "common/cpu.h"

static enum cpu_vectors allowed = CPU_AVX512;

static enum cpu_vectors find_vectors(void)
{
#ifdef __x86_64__
    /* The first is not used, but tells the generation. */
    if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("bmi2"))
        return CPU_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return CPU_AVX2;
#endif
    return CPU_PLAIN;
}

bool cpu_has(enum cpu_vectors vectors)
{
    return vectors <= allowed && vectors <= find_vectors();
}

void cpu_allow(enum cpu_vectors most)
{
    allowed = most;
}
