// Random numbers that depend only on a seed and a counter, so that lanes share no state.
#ifndef RANDOM_H
#define RANDOM_H

#include <math.h>
#include <stdint.h>

enum { ROUNDS = 10 };

struct keys {
  uint32_t low[ROUNDS], high[ROUNDS];
};

static inline struct keys make_keys(uint64_t seed) {
  struct keys keys;
  for (uint32_t round = 0; round < ROUNDS; round++) {
    keys.low[round] = (uint32_t)seed + round * 0x9e3779b9;
    keys.high[round] = (uint32_t)(seed >> 32) + round * 0xbb67ae85;
  }
  return keys;
}

struct draw {
  uint32_t word[4];
};

// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
static inline struct draw philox(const struct keys *keys, uint64_t counter) {
  uint32_t a = counter, b = counter >> 32, c = 0, d = 0;
#pragma unroll
  for (int round = 0; round < ROUNDS; round++) {
    uint64_t first = (uint64_t)a * 0xd2511f53, second = (uint64_t)c * 0xcd9e8d57;
    a = (uint32_t)(second >> 32) ^ b ^ keys->low[round];
    b = (uint32_t)second;
    c = (uint32_t)(first >> 32) ^ d ^ keys->high[round];
    d = (uint32_t)first;
  }
  return (struct draw){{a, b, c, d}};
}

// A GPU has each of these as one instruction, good to about six digits.
#ifdef __NVPTX__
#define QUICK(name, instruction) __nvvm_##instruction##_approx_ftz_f
#else
#define QUICK(name, instruction) name
#endif

// Two normal numbers from two words, by Box and Muller's method.
static inline void make_normals(const uint32_t *words, float mean, float variance, float *normals) {
  float uniform = (float)words[0] * 0x1p-32F + 0x1p-33F;
  float radius =
      QUICK(sqrtf, sqrt)(fabsf(2 * (float)M_LN2 * variance * QUICK(log2f, lg2)(uniform)));
  float angle = (float)(int32_t)words[1] * (float)(M_PI * 0x1p-31);
  normals[0] = mean + radius * QUICK(cosf, cos)(angle);
  normals[1] = mean + radius * QUICK(sinf, sin)(angle);
}

#endif
