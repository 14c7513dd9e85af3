/* cpu.h: which vector instructions may be used. Each function that has some is chosen at run time, and has a twin in
 * plain C that gives the same result. */
#pragma once

#include <stdbool.h>

enum cpu_vectors {
    CPU_PLAIN,
    CPU_AVX2,
    CPU_AVX512, /* as of Ice Lake and Zen 4; earlier processors slow their clock for it */
};

/* False for CPU_AVX2 and up on other architectures. */
bool cpu_has(enum cpu_vectors vectors);
/* For tests, which compare the twins. No other thread may be at work. */
void cpu_allow(enum cpu_vectors most);

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,popcnt")))
#define WITH_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2,popcnt")))
/* The function, or its twin NAME_with_avx2 or NAME_with_avx512, which are defined on this architecture alone. */
#define CPU_CHOOSE(name) (cpu_has(CPU_AVX512) ? name##_with_avx512 : cpu_has(CPU_AVX2) ? name##_with_avx2 : (name))
#else
#define WITH_AVX2
#define WITH_AVX512
#define CPU_CHOOSE(name) (name)
#endif

/* Begins the definition of a static void function that is compiled once for each kind of vectors. Its loops ask for
 * them with `#pragma omp simd`, as -O2 alone leaves a loop of unknown length as it is. */
#define VECTORIZED(name, parameters, arguments)                                                                        \
    static inline __attribute__((always_inline)) void name##_plainly parameters;                                       \
    WITH_AVX2 static void name##_with_avx2 parameters                                                                  \
    {                                                                                                                  \
        name##_plainly arguments;                                                                                      \
    }                                                                                                                  \
    WITH_AVX512 static void name##_with_avx512 parameters                                                              \
    {                                                                                                                  \
        name##_plainly arguments;                                                                                      \
    }                                                                                                                  \
    static void name parameters                                                                                        \
    {                                                                                                                  \
        if (cpu_has(CPU_AVX512))                                                                                       \
            name##_with_avx512 arguments;                                                                              \
        else if (cpu_has(CPU_AVX2))                                                                                    \
            name##_with_avx2 arguments;                                                                                \
        else                                                                                                           \
            name##_plainly arguments;                                                                                  \
    }                                                                                                                  \
    static inline __attribute__((always_inline)) void name##_plainly parameters
