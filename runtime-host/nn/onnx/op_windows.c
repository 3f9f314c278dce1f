// Convolution and pooling. Real images go to the library's kernels; the rest are folds over a
// padded copy.
#include "run.h"

enum { MAX_AXES = 3, MAX_NUMBER = 1 << 14 };

/// The arrays are for the axes of the input, of which the first two have no window.
struct window {
  int64_t size[WA_MAX_RANK], stride[WA_MAX_RANK], dilation[WA_MAX_RANK];
  int64_t before[WA_MAX_RANK], after[WA_MAX_RANK];
  int64_t beyond[WA_MAX_RANK]; ///< How far ceil_mode's last window reaches past the padding.
  wa_dims result;
};

static int64_t number(struct run *run, const char *name, int64_t index, int64_t count,
                      int64_t least) {
  struct list list = integers(run, name, SIZE_MAX);
  REQUIRE(!list.is_given ||
              (list.count == count && list.at[index] >= least && list.at[index] <= MAX_NUMBER),
          "'%s' should be %" PRId64 " numbers from %" PRId64 " to %d", name, count, least,
          MAX_NUMBER);
  return list.is_given ? list.at[index] : least;
}

/// `weight` is NULL for pooling.
static struct window read_window(struct run *run, const wa_tensor *x, const wa_tensor *weight) {
  int axes = x->dims.rank - 2;
  REQUIRE(axes >= 1 && axes <= MAX_AXES, "%s should have 3 to 5 axes", WA__DESCRIBE(x));
  bool has_sizes = wa__onnx_attribute(run->node, "kernel_shape");
  REQUIRE(weight || has_sizes, "it has no kernel_shape");
  struct window w = {.result = x->dims};
  bool is_upper = attribute_is(run, "auto_pad", "SAME_UPPER");
  bool is_same = is_upper || attribute_is(run, "auto_pad", "SAME_LOWER");
  for (int i = 0, axis = 2; i < axes; i++, axis++) {
    int64_t length = x->dims.size[axis],
            stride = w.stride[axis] = number(run, "strides", i, axes, 1);
    w.size[axis] =
        weight && !has_sizes ? weight->dims.size[axis] : number(run, "kernel_shape", i, axes, 1);
    REQUIRE(!weight || (w.size[axis] == weight->dims.size[axis] && w.size[axis]),
            "the weights %s do not have the kernel's shape", WA__DESCRIBE(weight));
    w.dilation[axis] = number(run, "dilations", i, axes, 1);
    w.before[axis] = number(run, "pads", i, 2 * axes, 0);
    w.after[axis] = number(run, "pads", axes + i, 2 * axes, 0);
    REQUIRE(!(w.before[axis] || w.after[axis]) ||
                !(is_same || attribute_is(run, "auto_pad", "VALID")),
            "it has both pads and auto_pad");
    int64_t span = ((w.size[axis] - 1) * w.dilation[axis]) + 1;
    int64_t lack = ((wa__divide_up(length, stride) - 1) * stride) + span - length;
    if (is_same && lack > 0) {
      w.before[axis] = (lack + !is_upper) / 2;
      w.after[axis] = lack - w.before[axis];
    }
    int64_t room = w.before[axis] + length + w.after[axis] - span;
    bool rounds_up = int_attribute(run, "ceil_mode", 0);
    REQUIRE(length && room > (rounds_up ? -stride : -1), "the window is larger than %s",
            WA__DESCRIBE(x));
    int64_t moves = rounds_up ? wa__divide_up(room, stride) : room / stride;
    moves -= rounds_up && moves * stride >= w.before[axis] + length;
    w.beyond[axis] = moves * stride > room ? (moves * stride) - room : 0;
    w.result.size[axis] = moves + 1;
  }
  return w;
}

static void add_window(struct run *run, const struct window *w, const wa_tensor *padded,
                       const wa_tensor *weight, struct axes *outer, struct axes *inner) {
  for (int axis = 2; axis < w->result.rank; axis++) {
    push_axis(run, outer, w->result.size[axis], padded->strides[axis] * w->stride[axis], 0);
    push_axis(run, inner, w->size[axis], padded->strides[axis] * w->dilation[axis],
              weight ? weight->strides[axis] : 0);
  }
}

static wa_window image_window(const struct window *w) {
  return (wa_window){{(int)w->stride[2], (int)w->stride[3]},
                     {(int)w->dilation[2], (int)w->dilation[3]},
                     {(int)w->before[2], (int)w->before[3], (int)w->after[2], (int)w->after[3]}};
}

static wa_tensor *fold_windows(struct run *run, enum wa__fold how, const struct window *w,
                               wa_tensor *x, const wa_tensor *padding, const wa_tensor *beyond) {
  x = wa__onnx_pad(run, wa__onnx_pad(run, x, w->before, w->after, padding),
                   (int64_t[WA_MAX_RANK]){}, w->beyond, beyond);
  struct axes outer = {}, inner = {};
  for (int axis = 0; axis < 2; axis++)
    push_axis(run, &outer, x->dims.size[axis], x->strides[axis], 0);
  add_window(run, w, x, nullptr, &outer, &inner);
  wa_tensor *y = fresh(run, x->type, outer.dims);
  wa__onnx_fold_into(run, y, how, x, nullptr, &outer, &inner);
  return y;
}

static void pool(struct run *run) {
  wa_tensor *x = input(run, 0), *y;
  struct window w = read_window(run, x, nullptr);
  bool counts_padding = int_attribute(run, "count_include_pad", 0);
  if (is_image(x)) {
    wa_pool2d_options options = {counts_padding ? WA_POOL_AVERAGE_PADDED : run->node->row->how,
                                 {(int)w.size[2], (int)w.size[3]},
                                 image_window(&w),
                                 int_attribute(run, "ceil_mode", 0)};
    y = wa__onnx_checked(run, wa_nn_pool2d(run->pass, x, options, nullptr));
  } else if (run->node->row->how == WA_POOL_MAX) {
    wa_tensor *least = wa__onnx_scalar(run, x->type, wa__onnx_limit(x->type, false));
    y = fold_windows(run, FOLD_MAX, &w, x, least, least);
  } else {
    wa_tensor *wide = widen(run, x), *zero = scalar(run, wide->type, 0),
              *one = scalar(run, wide->type, 1);
    wa_dims plane = x->dims;
    plane.size[0] = plane.size[1] = 1;
    wa_tensor *ones = fresh(run, wide->type, plane);
    copy_into(run, ones, one);
    y = cast(run,
             apply(run, DO_DIVIDE, fold_windows(run, FOLD_SUM, &w, wide, zero, zero),
                   fold_windows(run, FOLD_SUM, &w, ones, counts_padding ? one : zero, zero)),
             x->type);
  }
  give(run, 0, y);
}

static float clip_bound(struct run *run, struct node *clip, const char *name, size_t index) {
  struct node *own = run->node;
  run->node = clip;
  struct list given = wa__onnx_list(run, nullptr, index, WA_F64);
  REQUIRE(!given.is_given || given.count == 1, "a bound is not one number");
  float otherwise = run->model->opset < 11 ? __FLT_MAX__ : INFINITY;
  float bound = given.is_given ? (float)*given.reals
                               : real_attribute(run, name, index == 1 ? -otherwise : otherwise);
  run->node = own;
  return bound;
}

/// Packs the weights, with a normalisation that follows, once if they are constants.
static wa_layer *conv_layer(struct run *run, const struct window *w, const struct node *norm) {
  struct node *node = run->node;
  wa_window window = image_window(w);
  if (node->layer && memcmp(&window, &node->window, sizeof window) == 0)
    return node->layer;
  bool lasts = node->stage != FIXED && reads_weights(node);
  wa_pass *pass = lasts ? run->setup : run->pass;
  wa_conv2d_options options = {window, (int)int_attribute(run, "group", 1),
                               norm ? wa__onnx_norm_layer(pass, norm) : nullptr};
  wa_layer *layer = wa_conv2d(pass, input(run, 0)->type, input(run, 1), optional(run, 2), options);
  wa__onnx_checked(run, nullptr);
  if (lasts) {
    wa__onnx_keep_layer(run, layer);
    node->window = window;
  }
  return layer;
}

/// Absorbs an Add after `*last` of a tensor like the result, and gives that tensor.
static wa_tensor *absorb_addend(struct node **last, wa_dtype type, const wa_dims *dims) {
  struct node *add;
  wa_tensor *addend = wa__onnx_addend(*last, &add);
  if (!addend || addend->type != type || !wa__same_dims(&addend->dims, dims))
    return nullptr;
  *last = absorb(add);
  return addend;
}

static void convolve_image(struct run *run, const struct window *w) {
  wa_tensor *x = input(run, 0);
  struct node *last = run->node, *next = wa__onnx_follower(last, "BatchNormalization");
  bool folds = next && reads_weights(last) && reads_weights(next);
  wa_layer *layer = conv_layer(run, w, folds ? next : nullptr);
  last = folds ? absorb(next) : last;
  wa_conv2d_fused fused = {.add_before = absorb_addend(&last, x->type, &w->result)};
  fused.activation = absorb_activation(&last, ~0U);
  if ((next = wa__onnx_follower(last, "Clip")) && reads_weights(next)) {
    fused.least = clip_bound(run, next, "min", 1);
    fused.most = clip_bound(run, next, "max", 2);
    fused.clamps = fused.least <= fused.most;
    last = fused.clamps ? absorb(next) : last;
  }
  fused.add_after = absorb_addend(&last, x->type, &w->result);
  wa_tensor *y = wa__onnx_checked(run, wa_nn_conv2d(run->pass, layer, x, fused));
  wa__onnx_give(run, last, 0, y, y);
}

static void convolve(struct run *run) {
  wa_tensor *x = input(run, 0), *weight = input(run, 1), *bias = optional(run, 2);
  int64_t groups = int_attribute(run, "group", 1);
  check_same_type(run, x, weight);
  check_same_type(run, x, bias);
  REQUIRE(x->dims.rank >= 3 && weight->dims.rank == x->dims.rank && groups > 0 &&
              groups <= 1 << 22 && weight->dims.size[0] % groups == 0 &&
              weight->dims.size[1] * groups == x->dims.size[1],
          "the weights %s do not suit %s in %" PRId64 " groups", WA__DESCRIBE(weight),
          WA__DESCRIBE(x), groups);
  struct window w = read_window(run, x, weight);
  int64_t filters = w.result.size[1] = weight->dims.size[0], depth = weight->dims.size[1];
  if (is_image(x) && filters) {
    convolve_image(run, &w);
    return;
  }
  wa_tensor *padded = wa__onnx_pad(run, x, w.before, w.after, scalar(run, x->type, 0));
  struct axes outer = {}, inner = {};
  push_axis(run, &outer, x->dims.size[0], padded->strides[0], 0);
  push_axis(run, &outer, groups, padded->strides[1] * depth,
            weight->strides[0] * (filters / groups));
  push_axis(run, &outer, filters / groups, 0, weight->strides[0]);
  push_axis(run, &inner, depth, padded->strides[1], weight->strides[1]);
  add_window(run, &w, padded, weight, &outer, &inner);
  wa_tensor *y = fresh(run, x->type, w.result);
  wa__onnx_fold_into(run, y, FOLD_SUM, padded, weight, &outer, &inner);
  give(run, 0,
       bias ? apply(run, DO_ADD, y, reshape(run, bias, along(y->dims.rank, 1, filters))) : y);
}

#define WINDOW                                                                                     \
  "auto_pad:string=NOTSET|VALID|SAME_UPPER|SAME_LOWER kernel_shape:ints pads:ints strides:ints "

const struct operator_row wa__onnx_windows[] = {
    {{"AveragePool", 1, 1, 1, 1, WINDOW "count_include_pad:int ceil_mode:int>9 dilations:ints>18"},
     pool,
     WA_POOL_AVERAGE},
    {{"Conv", 1, 2, 3, 1, WINDOW "dilations:ints group:int"}, convolve, 0},
    {{"MaxPool", 1, 1, 1, 1, WINDOW "storage_order:int ceil_mode:int>9 dilations:ints>9"},
     pool,
     WA_POOL_MAX},
    {},
};
