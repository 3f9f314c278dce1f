// The work and the method that the op benchmarks share with their peer. It is C and CUDA alike.
#ifndef WA_BENCH_OP_H
#define WA_BENCH_OP_H

#include <stdint.h>

enum {
  REPEATS = 7, ///< The fastest counts, so the first also warms up.
  ROUND_TRIPS = 2000,
  CHAIN_LAUNCHES = 1000,
  CHAINS = 200, ///< Each is timed alone, as the driver's cost varies from one to the next.
  GRAPH_NODES = 100,
  REPLAYS = 50,
  // A word's distance in the GPU's cache depends on its address, and every node of a graph waits
  // for it. So there is a graph for each of several places, and the fastest counts.
  PLACES = 12,
  PLACE_BYTES = 12544,
};

/// What each launch of a chain or a graph does to one word. The order of launches shows in it.
#define OP_STEP(word, index) (((word) * 1664525U) + (index))

/// The word after `runs` runs of `length` steps, from zero.
static inline uint32_t word_after(int runs, uint32_t length) {
  uint32_t word = 0;
  for (int run = 0; run < runs; run++)
    for (uint32_t index = 0; index < length; index++)
      word = OP_STEP(word, index);
  return word;
}

#endif
