/* The loops for AVX-512. Only this file is compiled for it, so the rest runs anywhere. */
#include "loops.h"

#ifdef MG_X86
#include <immintrin.h>
#include <math.h>
#include <string.h>
#ifdef __clang__
#pragma clang attribute push( \
    __attribute__((target("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw")
#endif

#define TABLE mg_avx512
#define VECTOR_BYTES 64
#define REGISTERS 32
#include "table.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
