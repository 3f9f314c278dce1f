// What the tests of attention and of its gradients share.
#ifndef WA_TEST_ATTENTION_H
#define WA_TEST_ATTENTION_H

#include "nn/kernels.h"
#include "tensors.h"

struct problem {
  int64_t batches, heads, queries, keys, size;
  bool causal;
};

static inline void name_problem(struct problem p, wa_dtype type, enum layout layout) {
  CONTEXT("%s, %ld x %ld heads of %ld, %ld queries, %ld keys, causal %d, layout %d",
          wa_dtype_name(type), p.batches, p.heads, p.size, p.queries, p.keys, p.causal, layout);
}

/// It has up to `most` queries. In every third trial, its heads may have any size.
static inline struct problem random_problem(int trial, int most) {
  struct problem p = {1 + draw(2), 1 + draw(2), 1 + draw(most), 1 + draw(most), 0, draw(2)};
  p.size = trial % 3 ? 8 * (1 + draw(16)) : 1 + draw(256);
  p.keys += p.causal ? p.queries - 1 : 0;
  return p;
}

/// On the CPU the Hopper kernels run on the twins of their instructions, and on other GPUs the
/// library's own choice stands in for them.
static inline enum wa__attention_kernel for_hopper(void) {
  return on_gpu ? WA__ATTEND_BEST : WA__ATTEND_HOPPER;
}

/// One query's attention to `keys` rows of `size`, which are `step` apart.
static inline void attend_plainly(double *to, const double *q, const double *k, const double *v,
                                  int64_t keys, int64_t size, int64_t step) {
  double total = 0;
  memset(to, 0, size * sizeof *to);
  for (int64_t key = 0; key < keys; key++) {
    double score = 0;
    for (int64_t c = 0; c < size; c++)
      score += q[c] * k[(key * step) + c];
    double weight = exp(score / sqrt(size));
    total += weight;
    for (int64_t c = 0; c < size; c++)
      to[c] += weight * v[(key * step) + c];
  }
  for (int64_t c = 0; c < size; c++)
    to[c] /= total;
}

#endif
