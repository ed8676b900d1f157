// The kernels that belong to no primitive.

typedef unsigned long long uint64;

// Tell the CPU how the checks went, by writing to its memory: 1 + the fault's code, and its value.
extern "C" __global__ void verdict(const uint64* fault, volatile uint64* host) {
  if (fault[0]) {
    host[1] = fault[1];
    __threadfence_system();
  }
  host[0] = 1 + fault[0];
}

// Up to 64 copies in one launch. Row y of the grid makes copy y.
struct Move { char* to; const char* from; uint64 bytes; };
struct Moves { Move move[64]; };

extern "C" __global__ void move(Moves moves) {
  Move m = moves.move[blockIdx.y];
  uint64 first = (uint64)blockIdx.x * blockDim.x + threadIdx.x, step = (uint64)gridDim.x * blockDim.x;
  uint64 wide = ((uint64)m.to | (uint64)m.from) % 16 ? 0 : m.bytes / 16;
  for (uint64 i = first; i < wide; i += step) ((uint4*)m.to)[i] = ((const uint4*)m.from)[i];
  for (uint64 i = wide * 16 + first; i < m.bytes; i += step) m.to[i] = m.from[i];
}

// Hold the card up while the CPU queues work, so that a profile times kernels and not launches.
extern "C" __global__ void hold(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}
