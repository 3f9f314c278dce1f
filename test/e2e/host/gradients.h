// Checks any operation's backward.
//
// The gradient is that of the result's sum with random weights. In f32 it faces finite differences,
// and in a narrower type, the one in f32. If WA_GRADIENT_CASES names a folder, each case is also
// written there, for gradients.py to repeat in PyTorch.
#ifndef WA_TEST_GRADIENTS_H
#define WA_TEST_GRADIENTS_H

#include "tensors.h"

#include <unistd.h>
#include <warpasync/nn_train.h>

enum { MOST_INPUTS = 8, PROBES = 8 };

/// PyTorch's function for each wa_activation.
static const char *const activation_names[] = {
    "torch.clone", "F.relu",        "F.gelu",    "(lambda v: F.gelu(v, approximate='tanh'))",
    "F.silu",      "torch.sigmoid", "torch.tanh"};

struct gradient_case {
  const char *name;

  /// Records the operation in `pass`. It is given f32 inputs too, whatever `type` is.
  wa_tensor *(*forward)(wa_tensor **x, const void *context);
  const void *context;

  wa_dtype type;
  wa_dims inputs[MOST_INPUTS];
  int count;         ///< Of inputs. 0 counts those before the first of rank 0.
  const char *torch; ///< A Python expression of `x`, `torch` and `F`.

  // For each input, if wanted:
  double low[MOST_INPUTS], high[MOST_INPUTS]; ///< Its range, in place of -2 to 2.
  const double *values[MOST_INPUTS];          ///< In place of random ones.
  int classes[MOST_INPUTS];                   ///< It has WA_I32 indices below this.
  bool frozen[MOST_INPUTS];                   ///< It is no variable.
  bool wide[MOST_INPUTS];                     ///< It is f32, whatever `type` is.

  bool has_ties; ///< The inputs lie on kinks, so that only PyTorch can judge.
};

/// A case's numbers, on the host.
struct trial {
  const struct gradient_case *of;
  int count;
  double *x[MOST_INPUTS], *weights;
  wa_dims dims; ///< Of the result.
};

struct outcome {
  double *y, *gradients[MOST_INPUTS];
};

static inline wa_dtype type_of_input(const struct gradient_case *of, int i, wa_dtype type) {
  return of->classes[i] ? WA_I32 : of->wide[i] ? WA_F32 : type;
}

static inline bool is_variable(const struct gradient_case *of, int i) {
  return !of->classes[i] && !of->frozen[i];
}

static inline double *rounded_to(wa_dtype type, double *values, int64_t count) {
  for (int64_t i = 0, item; i < count; i++) {
    write_item(&item, type, 0, values[i]);
    values[i] = read_item(&item, type, 0);
  }
  return values;
}

static inline wa_tensor *record_forward(const struct trial *trial, wa_dtype type, wa_tensor **x) {
  const struct gradient_case *of = trial->of;
  wa_tensor *given[MOST_INPUTS] = {};
  for (int i = 0; i < trial->count; i++) {
    x[i] = input_of(type_of_input(of, i, type), of->inputs[i], DENSE, trial->x[i]).tensor;
    given[i] = x[i] = is_variable(of, i) ? wa_nn_variable(pass, x[i]) : x[i];
  }
  wa_pass_track(pass, true);
  return wa_pass_status(pass) == 0 ? of->forward(given, of->context) : nullptr;
}

/// Gives where the values will be, once the pass has run.
static inline float *download_wide(wa_tensor *x) {
  float *values = scratch((x ? elements(x->dims) : 0) * sizeof *values);
  wa_nn_download(pass, values, wa_nn_cast(pass, x, WA_F32));
  return values;
}

static inline double *widened(const float *values, int64_t count) {
  double *wide = scratch(count * sizeof *wide);
  for (int64_t i = 0; i < count; i++)
    wide[i] = values[i];
  return wide;
}

static inline struct outcome differentiate(struct trial *trial, wa_dtype type) {
  wa_tensor *x[MOST_INPUTS], *y = record_forward(trial, type, x);
  wa_pass_track(pass, false);
  trial->dims = y ? y->dims : (wa_dims){};
  int64_t count = elements(trial->dims);
  if (!trial->weights)
    trial->weights = rounded_to(trial->of->type, random_values(count, -1, 1), count);
  float *result = download_wide(y), *gradients[MOST_INPUTS] = {};
  wa_nn_backward(pass, y, input_of(WA_F32, trial->dims, DENSE, trial->weights).tensor);
  for (int i = 0; i < trial->count; i++)
    if (is_variable(trial->of, i))
      gradients[i] = download_wide(wa_nn_gradient(pass, x[i]));
  bool is_recorded = wa_pass_status(pass) == 0;
  run();
  struct outcome outcome = {.y = is_recorded ? widened(result, count) : nullptr};
  for (int i = 0; i < trial->count && is_recorded; i++)
    if (gradients[i])
      outcome.gradients[i] = widened(gradients[i], elements(trial->of->inputs[i]));
  return outcome;
}

static inline double largest_of(const double *values, int64_t count) {
  double largest = 0;
  for (int64_t i = 0; i < count; i++)
    largest = fmax(largest, fabs(values[i]));
  return largest;
}

/// The results a step below and above one element's value.
struct probe {
  int64_t element;
  double width;
  float *y[2];
};

static inline void record_probe(const struct trial *trial, int input, struct probe *probe,
                                double step) {
  double *element = &trial->x[input][probe->element], middle = *element;
  double ends[] = {(float)(middle - step), (float)(middle + step)};
  for (int end = 0; end < 2; end++) {
    wa_tensor *x[MOST_INPUTS];
    *element = ends[end];
    probe->y[end] = download_wide(record_forward(trial, WA_F32, x));
    wa_pass_track(pass, false);
  }
  *element = middle;
  probe->width = ends[1] - ends[0];
}

/// The central difference, and how much of it may be the results' rounding.
static inline double difference(const struct trial *trial, const struct probe *probe,
                                double *noise) {
  double sum = 0, squares = 0;
  for (int64_t i = 0; i < elements(trial->dims); i++) {
    double below = probe->y[0][i], above = probe->y[1][i];
    if (below != above) {
      sum += trial->weights[i] * (above - below);
      squares += 1 + (below * below);
    }
  }
  *noise = 0x1p-21 * sqrt(squares) / probe->width;
  return sum / probe->width;
}

/// A long step may cross a kink or a bend, so shorter and noisier ones are tried after it.
static inline void probe(const struct trial *trial, int input, const double *gradient) {
  enum { LAST_SHIFT = 12 };
  int64_t count = elements(trial->of->inputs[input]);
  double slack = 1e-3 * largest_of(gradient, count);
  struct probe probes[PROBES];
  int left = count < PROBES ? (int)count : PROBES;
  for (int n = 0; n < left; n++)
    probes[n].element = count <= PROBES ? n : n == 0 ? count - 1 : draw(count);
  size_t mark = kept_count;
  bool had_guards = has_guards;
  has_guards = false;
  for (int shift = 6; shift <= LAST_SHIFT && left; shift += 3) {
    int tried = left;
    for (int n = 0; n < tried; n++)
      record_probe(trial, input, &probes[n], ldexp(1, -shift));
    run();
    left = 0;
    for (int n = 0; n < tried; n++) {
      double noise, want = difference(trial, &probes[n], &noise), got = gradient[probes[n].element];
      if (fabs(got - want) <= slack + noise)
        continue;
      if (shift == LAST_SHIFT)
        fail("element %ld of input %d has the gradient %.7g; finite differences give %.7g",
             probes[n].element, input, got, want);
      probes[left++] = probes[n];
    }
    while (kept_count > mark)
      free(kept[--kept_count]);
  }
  has_guards = had_guards;
}

/// Relative to the largest element: a gradient is a sum of terms that were rounded a few times.
static inline double tolerance_of(wa_dtype type) {
  return type == WA_F32 ? 2e-5 : 8 * rounding(type);
}

static inline void write_case(const struct trial *trial, const struct outcome *outcome) {
  const char *folder = getenv("WA_GRADIENT_CASES");
  if (!folder || !trial->of->torch)
    return;
  wa_array arrays[(2 * MOST_INPUTS) + 2];
  char names[COUNT(arrays)][16], path[4096], tolerance[32];
  size_t used = 0;
  for (int i = -1; i < trial->count; i++) {
    wa_dims dims = i < 0 ? trial->dims : trial->of->inputs[i];
    const double *pair[] = {i < 0 ? outcome->y : trial->x[i],
                            i < 0 ? trial->weights : outcome->gradients[i]};
    for (int k = 0; k < 2 && pair[k]; k++, used++) {
      const char *stem = k ? "gradient" : i >= 0 && trial->of->classes[i] ? "index" : "value";
      snprintf(names[used], sizeof *names, "%s%d", stem, i);
      arrays[used] = (wa_array){names[used], WA_F64, dims.rank, {}, pair[k], 8 * elements(dims)};
      memcpy(arrays[used].shape, dims.size, sizeof dims.size);
    }
  }
  static int serial;
  snprintf(path, sizeof path, "%s/%d-%04d.safetensors", folder, getpid(), serial++);
  snprintf(tolerance, sizeof tolerance, "%g", tolerance_of(trial->of->type));
  const char *metadata[] = {"name",      context,   "torch", trial->of->torch,
                            "tolerance", tolerance, nullptr};
  if (wa_safetensors_save(path, arrays, used, metadata) < 0)
    fail("%s", wa_last_error());
}

static inline void check_gradients(const struct gradient_case *of) {
  CONTEXT("%s in %s", of->name, wa_dtype_name(of->type));
  size_t mark = kept_count;
  struct trial trial = {.of = of, .count = of->count};
  while (!of->count && trial.count < MOST_INPUTS && of->inputs[trial.count].rank)
    trial.count++;
  for (int i = 0; i < trial.count; i++) {
    int64_t count = elements(of->inputs[i]);
    bool has_range = of->low[i] < of->high[i];
    double low = has_range ? of->low[i] : -2, high = has_range ? of->high[i] : 2;
    trial.x[i] =
        of->classes[i] ? random_values(count, 0, of->classes[i]) : random_values(count, low, high);
    if (of->values[i])
      memcpy(trial.x[i], of->values[i], count * sizeof(double));
    rounded_to(type_of_input(of, i, of->type), trial.x[i], count);
  }
  struct outcome wide = differentiate(&trial, WA_F32);
  struct outcome own = of->type == WA_F32 ? wide : differentiate(&trial, of->type);
  for (int i = 0; i < trial.count && wide.y && own.y; i++) {
    int64_t count = is_variable(of, i) ? elements(of->inputs[i]) : 0;
    double slack = tolerance_of(of->type) * largest_of(wide.gradients[i], count);
    for (int64_t k = 0; k < count; k++)
      if (!(fabs(own.gradients[i][k] - wide.gradients[i][k]) <= slack))
        fail("element %ld of input %d has the gradient %.7g; in f32, %.7g", k, i,
             own.gradients[i][k], wide.gradients[i][k]);
    if (count && !of->has_ties)
      probe(&trial, i, wide.gradients[i]);
  }
  if (own.y)
    write_case(&trial, &own);
  while (kept_count > mark)
    free(kept[--kept_count]);
}

#endif
