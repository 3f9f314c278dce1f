// Kernels for the gradients of the basic operations, and for cross-entropy.
//
// As in CUDA, lanes do not rejoin after a branch here, which would cost votes and calls.
// FLAGS: -fplugin-arg-warpasync-runtime
#include "nn/activation.h"
#include "nn/train_arguments.h"

/// Of x * sigmoid(u), where `growth` is x times the slope of u.
PART float gated_slope(float u, float growth) {
  float gate = sigmoid(u), bend = gate * (1 - gate);
  return bend == 0 ? gate : gate + (growth * bend);
}

/// Of the sigmoid, in a form that keeps its digits in both tails.
PART float bell(float x) {
  float tail = sigmoid(-fabsf(x));
  return tail * (1 - tail);
}

/// The first `count` of `g`, times the activation's slopes at `at`.
PART floats through(wa_activation how, floats g, floats at, int count) {
  floats x = g;
  switch (how) {
  case WA_IDENTITY:
    break;
  case WA_RELU:
    RESULTS(at[i] <= 0 ? 0 : g[i]);
  case WA_GELU:
    RESULTS(g[i] * (normal_integral(at[i]) +
                    (0.39894228F * at[i] * quick_exp2(-0.5F * LOG2_E * at[i] * at[i]))));
  case WA_GELU_TANH:
    RESULTS(g[i] * gated_slope(1.59576912F * at[i] * (1 + (0.044715F * at[i] * at[i])),
                               1.59576912F * at[i] * (1 + (0.134145F * at[i] * at[i]))));
  case WA_SILU:
    RESULTS(g[i] * gated_slope(at[i], at[i]));
  case WA_SIGMOID:
    RESULTS(g[i] * bell(at[i]));
  case WA_TANH:
    RESULTS(g[i] * 4 * bell(2 * at[i]));
  }
  return x;
}

PART void slope_vectors(const struct wa__slopes *job, wa_dtype type) {
  int64_t i = thread_in_grid();
  if (i >= job->walk.count)
    return;
  floats g = unpack(((const vector *)job->from[0])[i], type);
  floats at = unpack(((const vector *)job->from[1])[i], type);
  ((vector *)job->to)[i] = pack(through(job->activation, g, at, vector_length(type)), type);
}

#define KERNEL(name, arguments)                                                                    \
  __warp_kernel __warp_bounds(WA__MAP_THREADS,                                                     \
                              4) void name(const __grid_constant struct arguments job)

KERNEL(slopes_f32, wa__slopes) { slope_vectors(&job, WA_F32); }
KERNEL(slopes_f16, wa__slopes) { slope_vectors(&job, WA_F16); }
KERNEL(slopes_bf16, wa__slopes) { slope_vectors(&job, WA_BF16); }

PART float evaluate(const struct wa__slopes *job, float g, float a, float b) {
  switch (job->formula) {
  case WA__SLOPE_ACTIVATION:
    return through(job->activation, g, a, 1)[0];
  case WA__SLOPE_DIFFERENCE:
    return g * (a - b);
  case WA__SLOPE_SQUARE:
    return g * (a - b) * (a - b);
  case WA__SLOPE_DIVISOR:
    return -g * (a / b / b);
  case WA__SLOPE_GREATER:
    return a < b ? 0 : a == b ? g / 2 : g;
  case WA__SLOPE_EQUAL:
    return a == b ? g : 0;
  default:
    return g;
  }
}

KERNEL(slopes_any, wa__slopes) {
  int64_t position = thread_in_grid();
  if (position >= job.walk.count)
    return;
  struct offsets at = locate(&job.walk, position);
  float g = job.from[0] ? load_real(job.from[0], job.from_types[0], at.of[0]) : 1;
  float a = job.from[1] ? load_real(job.from[1], job.from_types[1], at.of[1]) : 0;
  float b = job.from[2] ? load_real(job.from[2], job.from_types[2], at.of[2]) : 0;
  store_real(job.to, job.type, position, job.scale * evaluate(&job, g, a, b));
}

KERNEL(unpack_int4, wa__unpacking) {
  typedef uint32_t words __attribute__((ext_vector_type(8)));
  int64_t i = thread_in_grid();
  if (i >= job.words)
    return;
  words nibbles = (words)job.nibbles[i] >> (words){0, 4, 8, 12, 16, 20, 24, 28} & 15;
  float scale = load_real(job.scales, WA_F16, i / job.group_words);
  ((vector *)job.to)[i] = pack((__builtin_convertvector(nibbles, floats) - 8) * scale, WA_F16);
}

// Cross-entropy. A thread takes a *piece* at a time: a vector, or else one element.

#define EACH_ELEMENT(e) _Pragma("unroll") for (int(e) = 0; (e) < 8; (e)++)

PART int piece_length(const struct wa__entropy *job) {
  return job->in_vectors ? vector_length(job->type) : 1;
}

/// What is no logit reads as minus infinity.
PART floats load_piece(const struct wa__entropy *job, int64_t row, int column) {
  floats x = job->in_vectors ? unpack(*vector_at(job->logits, job->type, row + column), job->type)
                             : (floats)load_real(job->logits, job->type, row + column);
  int count = __builtin_elementwise_min(piece_length(job), job->classes - column);
  EACH_ELEMENT (e)
    x[e] = e < count ? x[e] : -INFINITY;
  return x;
}

/// The row's label, or -1 if it is no class.
PART int load_label(const struct wa__entropy *job) {
  uint32_t row = wa_block_index(0);
  int64_t label = job->label_type == WA_U8    ? ((const uint8_t *)job->labels)[row]
                  : job->label_type == WA_I32 ? ((const int32_t *)job->labels)[row]
                                              : ((const int64_t *)job->labels)[row];
  return label >= 0 && label < job->classes ? (int)label : -1;
}

/// The sum of exp(x - most). `most` starts finite, so that minus infinity adds 0 and not NaN.
struct exponentials {
  float most, sum;
};

PART struct exponentials join(struct exponentials a, struct exponentials b) {
  float most = fmaxf(a.most, b.most);
  return (struct exponentials){most, (a.sum * quick_exp2((a.most - most) * LOG2_E)) +
                                         (b.sum * quick_exp2((b.most - most) * LOG2_E))};
}

#define ROW_KERNEL(name)                                                                           \
  __warp_kernel __warp_bounds(WA__ENTROPY_THREADS,                                                 \
                              4) void name(const __grid_constant struct wa__entropy job)

ROW_KERNEL(entropy) {
  static __block_shared struct exponentials of_warps[WA__ENTROPY_THREADS / 32];
  int thread = (int)wa_thread_index(0), threads = (int)wa_thread_count(0);
  int64_t row = (int64_t)wa_block_index(0) * job.width;
  int length = piece_length(&job);
  struct exponentials all = {-__FLT_MAX__, 0};
#pragma nounroll
  for (int first = 0; first < job.classes; first += threads * length) {
    int column = first + (thread * length);
    floats x = column < job.classes ? load_piece(&job, row, column) : (floats)-INFINITY;
    float most = all.most;
    EACH_ELEMENT (e)
      most = fmaxf(most, x[e]);
    all = (struct exponentials){most, all.sum * quick_exp2((all.most - most) * LOG2_E)};
    EACH_ELEMENT (e)
      all.sum += quick_exp2((x[e] - most) * LOG2_E);
  }
#pragma nounroll
  for (int distance = 16; distance; distance /= 2)
    all = join(all,
               (struct exponentials){butterfly(all.most, distance), butterfly(all.sum, distance)});
  if (thread % 32 == 0)
    of_warps[thread / 32] = all;
  wa_block_sync();
  if (thread != 0)
    return;
#pragma nounroll
  for (int warp = 1; warp < threads / 32; warp++)
    all = join(all, of_warps[warp]);
  int label = load_label(&job);
  float logit = label < 0 ? NAN : load_real(job.logits, job.type, row + label);
  ((struct exponentials *)job.shifts)[wa_block_index(0)] = all;
  ((float *)job.to)[wa_block_index(0)] = (all.most - logit) + logf(all.sum);
}

ROW_KERNEL(entropy_slopes) {
  int64_t row = (int64_t)wa_block_index(0) * job.width;
  struct exponentials all = ((const struct exponentials *)job.shifts)[wa_block_index(0)];
  int length = piece_length(&job), label = load_label(&job);
  float scale = label < 0 ? NAN : *job.gradient / (float)wa_block_count(0), share = scale / all.sum;
#pragma nounroll
  for (int column = (int)wa_thread_index(0) * length; column < job.width;
       column += (int)wa_thread_count(0) * length) {
    floats x = load_piece(&job, row, column);
    EACH_ELEMENT (e)
      x[e] = (share * quick_exp2((x[e] - all.most) * LOG2_E)) - (column + e == label ? scale : 0);
    if (job.in_vectors)
      *vector_at(job.to, job.type, row + column) = pack(x, job.type);
    else
      store_real(job.to, job.type, row + column, x[0]);
  }
}
