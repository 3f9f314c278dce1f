// Pad and Resize. The host works out from the shapes where each element comes from.
#include "run.h"

#include <stdlib.h>

enum { MAX_LENGTH = 1 << 24 };

wa_tensor *wa__onnx_pad(struct run *run, wa_tensor *x, const int64_t *before, const int64_t *after,
                        const wa_tensor *value) {
  wa_dims dims = x->dims;
  bool changes = false;
  for (int axis = 0; axis < dims.rank; axis++) {
    dims.size[axis] += before[axis] + after[axis];
    changes |= before[axis] || after[axis];
  }
  if (!changes)
    return x;
  wa_tensor *y = fresh(run, x->type, dims), to = *y, from = *x;
  copy_into(run, y, value);
  for (int axis = 0; axis < dims.rank; axis++) {
    int64_t cut = before[axis] < 0 ? -before[axis] : 0;
    int64_t count = x->dims.size[axis] - cut + (after[axis] < 0 ? after[axis] : 0);
    if (count <= 0)
      return y;
    from = part(from, axis, cut, count, 1);
    to = part(to, axis, before[axis] + cut, count, 1);
  }
  copy_into(run, &to, &from);
  return y;
}

static int64_t nearest_inside(int64_t i, int64_t length) {
  return i < 0 ? 0 : i < length ? i : length - 1;
}

static wa_tensor *extend(struct run *run, wa_tensor *x, int axis, int64_t before, int64_t after) {
  int64_t length = x->dims.size[axis], count = before + length + after;
  REQUIRE(length && count <= MAX_LENGTH, "axis %d of %s cannot be extended so", axis,
          WA__DESCRIBE(x));
  bool wraps = attribute_is(run, "mode", "wrap"),
       reflects = attribute_is(run, "mode", "reflect") && length > 1;
  int64_t period = reflects ? 2 * (length - 1) : length,
          *sources = wa__onnx_scratch(run, count, sizeof *sources);
  for (int64_t i = 0; i < count; i++) {
    int64_t phase = (((i - before) % period) + period) % period;
    sources[i] = wraps || reflects ? (phase < length ? phase : period - phase)
                                   : nearest_inside(i - before, length);
  }
  return wa__onnx_gather(run, x, axis, wa__onnx_table(run, WA_I64, WA_DIMS(count), sources));
}

static void pad(struct run *run) {
  wa_tensor *x = input(run, 0);
  struct list pads = integers(run, "pads", 1), axes = integers(run, nullptr, 3);
  int64_t count = axes.is_given ? axes.count : x->dims.rank, sides[2][WA_MAX_RANK] = {},
          more[2][WA_MAX_RANK] = {};
  wa__onnx_axis_bits(run, axes, x->dims.rank);
  REQUIRE(pads.count == 2 * count, "it has %" PRId64 " pads for %" PRId64 " axes", pads.count,
          count);
  bool is_constant =
      !wa__onnx_attribute(run->node, "mode") || attribute_is(run, "mode", "constant");
  for (int64_t i = 0; i < pads.count; i++) {
    REQUIRE(pads.at[i] >= -MAX_LENGTH && pads.at[i] <= MAX_LENGTH, "a pad is past 2^24");
    int axis = axis_of(run, axes.is_given ? axes.at[i % count] : i % count, x->dims.rank);
    (is_constant || pads.at[i] < 0 ? sides : more)[i / count][axis] = pads.at[i];
  }
  check_same_type(run, x, optional(run, 2));
  x = wa__onnx_pad(run, x, sides[0], sides[1],
                   optional(run, 2) ? reshape(run, input(run, 2), (wa_dims){})
                                    : scalar(run, x->type, real_attribute(run, "value", 0)));
  for (int axis = 0; axis < x->dims.rank; axis++)
    if (more[0][axis] || more[1][axis])
      x = extend(run, x, axis, more[0][axis], more[1][axis]);
  give(run, 0, x);
}

/// One axis. Its scale is `top` / `bottom`, which keeps a ratio of sizes exact.
struct stretch {
  int64_t old, new;
  double top, bottom;
};

/// A scale in the model is an f32, so the quotient is too. Otherwise 6 / 1.2 falls short of 5.
static double unscaled(struct stretch s, double at) {
  return s.bottom == 1 ? (float)(at / s.top) : at * s.bottom / s.top;
}

static double source_of(const struct run *run, struct stretch s, int64_t i) {
  const char *key = "coordinate_transformation_mode";
  double at = (double)i, old = (double)s.old, length = old * s.top / s.bottom;
  if (attribute_is(run, key, "align_corners"))
    return s.new == 1 ? 0 : at * (old - 1) / (double)(s.new - 1);
  if (attribute_is(run, key, "asymmetric"))
    return unscaled(s, at);
  if (attribute_is(run, key, "pytorch_half_pixel") && s.new == 1)
    return 0;
  if (!attribute_is(run, key, "half_pixel_symmetric"))
    return unscaled(s, at + 0.5) - 0.5;
  float shift = (float)old / 2 * (1 - ((float)s.new / (float)length));
  return (float)(shift + ((at + 0.5) * s.bottom / s.top) - 0.5);
}

static double round_source(const struct run *run, double x) {
  if (attribute_is(run, "nearest_mode", "floor"))
    return floor(x);
  if (attribute_is(run, "nearest_mode", "ceil"))
    return ceil(x);
  const double half = 0.5 + 1e-6; // What the rounding of a scale has moved is still a tie.
  return attribute_is(run, "nearest_mode", "round_prefer_ceil") ? floor(x + half) : ceil(x - half);
}

/// Keys's kernel.
static double cubic(double x, double a) {
  return x <= 1 ? ((((a + 2) * x) - (a + 3)) * x * x) + 1 : a * (((((x - 5) * x) + 8) * x) - 4);
}

static wa_tensor *resample(struct run *run, wa_tensor *x, int axis, struct stretch s, int taps) {
  int64_t *sources = wa__onnx_scratch(run, s.new * taps, sizeof *sources);
  double *weights = wa__onnx_scratch(run, s.new * taps, sizeof *weights);
  for (int64_t i = 0; i < s.new; i++) {
    double at = source_of(run, s, i), sum = 0, *row = weights + (i * taps);
    int64_t first = (int64_t)(taps == 1 ? round_source(run, at) : floor(at)) - (taps == 4);
    for (int tap = 0; tap < taps; tap++) {
      double distance = fabs(at - (double)(first + tap));
      sources[(i * taps) + tap] = nearest_inside(first + tap, s.old);
      if (sources[(i * taps) + tap] == first + tap || !int_attribute(run, "exclude_outside", 0))
        row[tap] = taps == 4 ? cubic(distance, real_attribute(run, "cubic_coeff_a", -0.75F))
                             : 1 - distance;
      sum += row[tap];
    }
    for (int tap = 0; tap < taps && taps > 1; tap++)
      row[tap] /= sum;
  }
  if (taps == 1)
    return wa__onnx_gather(run, x, axis, wa__onnx_table(run, WA_I64, WA_DIMS(s.new), sources));
  wa_tensor *picked =
      wa__onnx_gather(run, x, axis, wa__onnx_table(run, WA_I64, WA_DIMS(s.new, taps), sources));
  struct axes outer = {}, inner = {WA_DIMS(taps), {picked->strides[axis + 1]}, {1}, {}};
  for (int i = 0; i < picked->dims.rank; i++)
    if (i != axis + 1)
      push_axis(run, &outer, picked->dims.size[i], picked->strides[i], i == axis ? taps : 0);
  wa_tensor *y = fresh(run, x->type, outer.dims);
  wa__onnx_fold_into(run, y, FOLD_SUM, picked,
                     wa__onnx_table(run, WA_F64, WA_DIMS(s.new, taps), weights), &outer, &inner);
  return y;
}

/// Whether these are PyTorch's nearest pixels for a whole factor, which the library has a kernel
/// for.
static bool repeats_pixels(const struct run *run, const wa_tensor *x, struct list scales) {
  if (!wa__onnx_is_channels_last(x) || scales.count != 4 ||
      !attribute_is(run, "coordinate_transformation_mode", "asymmetric") ||
      !attribute_is(run, "nearest_mode", "floor"))
    return false;
  for (int axis = 0; axis < 4; axis++) {
    double scale = scales.reals[axis];
    if (!(scale >= 1 && scale <= (axis < 2 ? 1 : 64) && scale == floor(scale)))
      return false;
  }
  return true;
}

static void resize(struct run *run) {
  wa_tensor *x = input(run, 0), *y = x;
  struct list scales = wa__onnx_list(run, nullptr, 2, WA_F64), sizes = integers(run, nullptr, 3);
  struct list axes = integers(run, "axes", SIZE_MAX);
  int64_t count = axes.is_given ? axes.count : x->dims.rank;
  wa__onnx_axis_bits(run, axes, x->dims.rank);
  REQUIRE(scales.count + sizes.count == count && !(scales.count && sizes.count),
          "it needs %" PRId64 " scales, or as many sizes", count);
  int taps = attribute_is(run, "mode", "cubic") ? 4 : attribute_is(run, "mode", "linear") ? 2 : 1;
  if (taps > 1 && !wa__is_floating(x->type))
    wa__onnx_fail(run, -ENOTSUP, "integers can be resized only in the mode nearest");
  if (taps == 1 && !axes.is_given && repeats_pixels(run, x, scales)) {
    y = wa_nn_upsample2d(run->pass, WA_SAMPLE_NEAREST, x,
                         x->dims.size[2] * (int64_t)scales.reals[2],
                         x->dims.size[3] * (int64_t)scales.reals[3], nullptr);
    give(run, 0, wa__onnx_checked(run, y));
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    int axis = axis_of(run, axes.is_given ? axes.at[i] : i, x->dims.rank);
    double old = (double)x->dims.size[axis];
    double length = scales.count ? floorf((float)(old * scales.reals[i])) : (double)sizes.at[i];
    struct stretch s = {x->dims.size[axis], 0, scales.count ? scales.reals[i] : length,
                        scales.count ? 1 : old};
    if (s.top == s.bottom)
      continue;
    REQUIRE(s.old && length >= 0 && length <= MAX_LENGTH, "axis %d of %s cannot get the size %g",
            axis, WA__DESCRIBE(x), length);
    s.new = (int64_t)length;
    y = resample(run, taps > 1 ? widen(run, y) : y, axis, s, taps);
  }
  give(run, 0, cast(run, y, x->type));
}

const struct operator_row wa__onnx_resizing[] = {
    {{"Pad", 2, 1, 4, 1, "mode:string=constant|reflect|edge|wrap pads:ints<11 value:float<11"},
     pad,
     0},
    {{"Resize", 11, 1, 4, 1,
      "mode:string=nearest|linear|cubic coordinate_transformation_mode:string=half_pixel|"
      "half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric "
      "nearest_mode:string=round_prefer_floor|round_prefer_ceil|floor|ceil cubic_coeff_a:float "
      "exclude_outside:int extrapolation_value:float antialias:int=0>17 axes:ints>17 "
      "keep_aspect_ratio_policy:string=stretch>17"},
     resize,
     0},
    {},
};
