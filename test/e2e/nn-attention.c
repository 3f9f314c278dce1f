// Both attention kernels against a plain loop in double.
// USES: nn
// FLAGS: -Wl,--wrap=wa_nn_empty
#include "host/attention.h"

static void check(struct problem p, wa_dtype type, enum layout layout,
                  enum wa__attention_kernel kernel) {
  name_problem(p, type, layout);
  wa_dims dims = WA_DIMS(p.batches, p.heads, p.queries, p.size);
  wa_dims key_dims = WA_DIMS(p.batches, p.heads, p.keys, p.size);
  // Scores have a deviation of 3, so the running maximum matters.
  struct input q = random_input(type, dims, layout, 3);
  struct input k = random_input(type, key_dims, layout, 3);
  struct input v = random_input(type, key_dims, layout, 1);
  wa_tensor *y = kernel == WA__ATTEND_BEST
                     ? wa_nn_attention(pass, q.tensor, k.tensor, v.tensor, p.causal)
                     : wa_nn_empty(pass, type, dims);
  if (y && kernel != WA__ATTEND_BEST)
    wa__attend(pass, y, q.tensor, k.tensor, v.tensor, p.causal, nullptr, kernel);
  double *got = result_of(y, type, dims), want[WA__ATTENTION_MAX_SIZE];
  // The tensor cores take each weight rounded to the type.
  double slack = 1e-5 + (kernel == WA__ATTEND_PORTABLE ? 0 : rounding(type));
  for (int64_t row = 0; row < p.batches * p.heads * p.queries; row++) {
    int64_t head = row / p.queries * p.keys * p.size;
    int64_t seen = p.causal ? p.keys - p.queries + (row % p.queries) + 1 : p.keys;
    attend_plainly(want, q.values + (row * p.size), k.values + head, v.values + head, seen, p.size,
                   p.size);
    for (int64_t c = 0; c < p.size; c++)
      check_value((row * p.size) + c, got[(row * p.size) + c], want[c], type, slack);
  }
  forget();
}

static void portable(void) {
  static const struct problem problems[] = {
      {1, 1, 1, 1, 1, true},      {2, 3, 17, 17, 5, true},  {1, 2, 33, 31, 33, false},
      {1, 2, 1, 130, 64, true},   {1, 1, 70, 70, 64, true}, {2, 1, 5, 65, 100, true},
      {1, 1, 16, 64, 256, false}, {1, 2, 0, 4, 8, true},
  };
  for (size_t i = 0; i < COUNT(problems); i++)
    for (size_t t = 0; t < COUNT(reals); t++)
      check(problems[i], reals[t], (i + t) % LAYOUTS, WA__ATTEND_PORTABLE);
}

static void hopper(void) {
  static const struct problem problems[] = {
      {1, 1, 1, 1, 8, true},    {2, 2, 33, 31, 40, false},  {1, 1, 193, 193, 64, true},
      {1, 1, 3, 390, 64, true}, {1, 1, 70, 100, 128, true}, {1, 1, 64, 128, 72, false},
  };
  for (size_t i = 0; i < COUNT(problems); i++)
    for (int t = on_gpu ? 0 : i % 2; t < 2; t += on_gpu ? 1 : 2)
      check(problems[i], t ? WA_BF16 : WA_F16, draw(2) ? PADDED : DENSE, for_hopper());
  if (on_gpu) // Keys and values past the L2 cache's share make it take the heads in sets.
    check((struct problem){1, 35, 2, 2048, 128, true}, WA_F16, DENSE, for_hopper());
}

static void random_shapes(void) {
  int most = on_gpu ? 400 : 40;
  for (int trial = 0; trial < (on_gpu ? 30 : 6); trial++) {
    struct problem p = random_problem(trial, most);
    check(p, reals[trial % 3], trial % 5 ? draw(2) : draw(LAYOUTS), WA__ATTEND_BEST);
  }
}

/// A score far beyond the range of exp() picks its key's value.
static void huge_scores(void) {
  for (int i = 0; i < 2; i++) {
    double *keys = scratch(70 * 8 * sizeof *keys);
    for (int key = 0; key < 70; key++)
      keys[key * 8] = key == 66 ? -100 : -200;
    struct input k = input_of(WA_F16, WA_DIMS(1, 1, 70, 8), DENSE, keys);
    struct input v = random_input(WA_F16, WA_DIMS(1, 1, 70, 8), DENSE, 1);
    wa_dims dims = WA_DIMS(1, 1, 1, 8);
    wa_tensor *q = wa_nn_full(pass, WA_F16, dims, 300), *y = wa_nn_empty(pass, WA_F16, dims);
    wa__attend(pass, y, q, k.tensor, v.tensor, false, nullptr,
               i ? for_hopper() : WA__ATTEND_PORTABLE);
    double *got = result_of(y, WA_F16, dims);
    for (int c = 0; c < 8; c++)
      check_value(c, got[c], v.values[(66 * 8) + c], WA_F16, rounding(WA_F16));
  }
}

/// The kernel copies keys and values to the start of a cache, and leaves the rest of it alone.
static void filling_a_cache(void) {
  static const struct problem problems[] = {{2, 2, 5, 5, 40, true},
                                            {1, 1, 130, 130, 72, true},
                                            {1, 1, 3, 3, 8, false},
                                            {2, 3, 700, 700, 64, true}};
  for (size_t i = 0; i < COUNT(problems) - !on_gpu; i++) {
    struct problem p = problems[i];
    CONTEXT("problem %zu", i);
    wa_dims dims = WA_DIMS(p.batches, p.heads, p.keys, p.size);
    wa_dims room = WA_DIMS(p.batches, p.heads, p.keys + 1, p.size);
    struct input in[2];
    wa_tensor *caches[2], kept[2];
    for (int j = 0; j < 2; j++) {
      in[j] = random_input(WA_F16, dims, PADDED, 1);
      caches[j] = wa_tensor_retain(wa_nn_empty(pass, WA_F16, room));
      kept[j] = *wa_nn_slice(pass, caches[j], 2, 0, p.keys);
    }
    wa__attend(pass, wa_nn_empty(pass, WA_F16, dims), in[0].tensor, in[0].tensor, in[1].tensor,
               p.causal, kept, for_hopper());
    for (int j = 0; j < 2; j++) {
      double *got = result_of(caches[j], WA_F16, room), *want = in[j].values;
      for (int64_t at = 0; at < elements(room); at++)
        check_value(at, got[at], at / p.size % (p.keys + 1) < p.keys ? *want++ : NAN, WA_F32, 0);
      wa_tensor_release(caches[j]);
    }
    forget();
  }
}

TEST_MAIN(portable, hopper, filling_a_cache, random_shapes, huge_scores)
