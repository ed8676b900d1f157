/* The loops for AVX2. Only this file is compiled for it, so the rest runs anywhere. */
#include "loops.h"

#ifdef MG_X86
#include <immintrin.h>
#include <math.h>
#include <string.h>
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define TABLE mg_avx2
#define VECTOR_BYTES 32
#define REGISTERS 16
#include "table.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
