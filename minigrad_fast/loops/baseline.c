/* The loops for any processor: 16-byte vectors (SSE2, NEON), or single numbers under MSVC. */
#include "loops.h"

#define TABLE mg_baseline
#if defined(__GNUC__) && !defined(MG_NO_VECTORS)
#define VECTOR_BYTES 16
#else
#define VECTOR_BYTES 0
#endif
#ifdef __aarch64__
#define REGISTERS 32
#else
#define REGISTERS 16
#endif
#include "table.h"
