/* What the thread team and the memory pool need from the platform. */
#ifndef MG_SYSTEM_H
#define MG_SYSTEM_H
#include <stdint.h>
#include <stdlib.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#endif

#ifdef _OPENMP
#define MG_HAS_OPENMP 1
#else
#define MG_HAS_OPENMP 0
#endif

#ifdef __GNUC__
#define mg_read(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define mg_write(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
#define mg_add(p, value) __atomic_fetch_add(p, value, __ATOMIC_ACQ_REL)
#define mg_swap_if(p, expected, value) __sync_bool_compare_and_swap(p, expected, value)
#else
#define mg_read(p) ReadAcquire64((volatile LONG64 *)(p))
#define mg_write(p, value) InterlockedExchange64((volatile LONG64 *)(p), value)
#define mg_add(p, value) InterlockedExchangeAdd64((volatile LONG64 *)(p), value)
#define mg_swap_if(p, expected, value) \
    (InterlockedCompareExchange64((volatile LONG64 *)(p), value, expected) == (expected))
#endif

/* One turn of a waiting loop. After many, offer the core to whoever we may be waiting for. */
static inline void mg_wait(int64_t turns) {
#ifdef _WIN32
    if (turns > 2000) SwitchToThread(); else YieldProcessor();
#else
    if (turns > 2000) sched_yield();
#if defined(__x86_64__)
    else __builtin_ia32_pause();
#elif defined(__aarch64__)
    else __asm__ __volatile__("yield");
#endif
#endif
}

static inline double mg_now(void) {
#ifdef _WIN32
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#endif
}

/* Memory that starts on a cache line. Large blocks ask for large pages, which spares the TLB. */
static inline void *mg_allocate(size_t bytes) {
#ifdef _WIN32
    return _aligned_malloc(bytes, 64);
#else
    const size_t large = (size_t)1 << 21;
    void *block;
    if (posix_memalign(&block, bytes >= large ? large : 64, bytes)) return NULL;
#ifdef MADV_HUGEPAGE
    if (bytes >= large) madvise(block, bytes, MADV_HUGEPAGE);
#endif
    return block;
#endif
}

#ifdef _WIN32
#define mg_free _aligned_free
#else
#define mg_free free
#endif

#endif
