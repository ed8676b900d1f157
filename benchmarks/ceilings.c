/* What this machine can do at best: prints float32 GFLOP/s of bare multiply-adds, and copy GB/s. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif
typedef float vector __attribute__((vector_size(BYTES)));
enum { CHAINS = 12, TURNS = 20000000, SIZE = 1 << 28 };
volatile float seed = 0.5f, sink;

static double multiply_adds(void) {
    double started = omp_get_wtime();
#pragma omp parallel
    {
        vector zero = {0}, factor = zero + seed, chain[CHAINS];
        for (int i = 0; i < CHAINS; i++) chain[i] = zero + seed * i;
        for (int turn = 0; turn < TURNS; turn++)
            for (int i = 0; i < CHAINS; i++) chain[i] = chain[i] * factor + factor;
        for (int i = 0; i < CHAINS; i++) zero += chain[i];
        for (int i = 0; i < BYTES / 4; i++) sink = zero[i];
    }
    return 2e-9 * TURNS * CHAINS * (BYTES / 4) * omp_get_max_threads() / (omp_get_wtime() - started);
}

static double copying(char *to, const char *from) {
    double started = omp_get_wtime();
#pragma omp parallel
    {
        size_t part = SIZE / omp_get_num_threads(), start = part * omp_get_thread_num();
        memcpy(to + start, from + start, part);
    }
    return 2e-9 * SIZE / (omp_get_wtime() - started);  /* bytes read and bytes written */
}

int main(void) {
    char *from = malloc(SIZE), *to = malloc(SIZE);
    double flops = 0, bytes = 0;
    memset(from, 1, SIZE);
    for (int round = 0; round < 5; round++) {
        double a = multiply_adds(), b = copying(to, from);
        flops = a > flops ? a : flops, bytes = b > bytes ? b : bytes;
    }
    printf("%f %f\n", flops, bytes);
    return 0;
}
