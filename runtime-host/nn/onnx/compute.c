// Launches the general kernels, or the library's quicker ones where they give the same.
#include "run.h"

extern const wa_module wa__nn_onnx;

enum { CPU_SHARE = 256 }; // There, starting a thread costs far more than an element does.

static wa_shape shape_for(int64_t count) {
  return wa_shape_1d(wa__divide_up(count, WA__ONNX_THREADS),
                     count < WA__ONNX_THREADS ? count : WA__ONNX_THREADS);
}

static struct wa__alarm alarm_of(const struct run *run) {
  return (struct wa__alarm){run->faults,
                            run->node ? (int32_t)(run->node - run->model->nodes) + 1 : 0};
}

wa_tensor *wa__onnx_allocate(wa_pass *pass, wa_dtype type, wa_dims dims) {
  if (!wa__check_dims(pass, "its shape", &dims))
    return nullptr;
  int64_t bytes = wa__item_bytes(type);
  wa_tensor *x = wa_nn_empty(pass,
                             bytes == 1   ? WA_U8
                             : bytes == 2 ? WA_F16
                             : bytes == 4 ? WA_I32
                                          : WA_I64,
                             dims);
  if (x)
    x->type = type;
  return x;
}

static bool runs_forwards(const wa_tensor *x) {
  for (int axis = 0; axis < x->dims.rank; axis++)
    if (x->strides[axis] < 0)
      return false;
  return true;
}

bool wa__onnx_is_channels_last(const wa_tensor *x) {
  return is_image(x) && x->strides[1] == 1 && x->dims.size[1] > 1 && x->strides[3] > 1 &&
         x->strides[2] > x->strides[3] && !wa__is_dense(x);
}

/// Images as [batch, height, width, channels], or back again.
static wa_tensor turned(wa_tensor x, bool turns_back) {
  wa_tensor view = x;
  for (int axis = 1; axis < 4; axis++) {
    int old = ((axis + turns_back) % 3) + 1;
    view.dims.size[axis] = x.dims.size[old];
    view.strides[axis] = x.strides[old];
  }
  return view;
}

static wa_tensor *turn_back(struct run *run, wa_tensor *y) {
  wa_tensor view = turned(*y, true), *images = wa__view(run->pass, y, &view);
  wa_pass_discard(run->pass, y);
  return wa__onnx_checked(run, images);
}

void wa__onnx_map_into(struct run *run, const wa_tensor *to, struct formula formula) {
  const wa_tensor *given[] = {formula.a, formula.b, formula.c};
  wa_tensor wide[] = {{}, {}, *to};
  for (int i = 0; i < WA__OPERANDS; i++) {
    wa_dims both;
    if (!given[i])
      continue;
    REQUIRE(wa__broadcast_dims(&to->dims, &given[i]->dims, &both) &&
                wa__same_dims(&both, &to->dims),
            "%s does not broadcast to %s", WA__DESCRIBE(given[i]), WA__DESCRIBE(to));
    wide[i] = wa__broadcast(given[i], &to->dims);
  }
  if (!wa__elements(&to->dims))
    return;
  if (formula.how == DO_COPY && wa__is_real(to->type) && wa__is_real(wide[0].type) &&
      runs_forwards(wide)) {
    wa_tensor target = *to;
    if (wa__onnx_is_channels_last(to)) // The last axis is the one that goes in vectors.
      target = turned(target, false), wide[0] = turned(wide[0], false);
    wa__copy(run->pass, &target, wide);
    return;
  }
  struct wa__onnx_map map = {operand(to),
                             operand(formula.a),
                             operand(formula.b),
                             operand(formula.c),
                             formula.how,
                             formula.alpha,
                             formula.beta,
                             formula.constant,
                             alarm_of(run),
                             wa__walk(&to->dims, wide[0].strides, wide[1].strides, wide[2].strides),
                             run->pass->info.is_gpu ? 1 : CPU_SHARE};
  wa_shape shape = shape_for(wa__divide_up(map.walk.count, map.share));
  wa__pass_launch(run->pass, &wa__nn_onnx, "onnx_map", shape, map);
}

static wa_tensor *map_densely(struct run *run, wa_dtype type, wa_dims dims,
                              struct formula formula) {
  static const struct {
    enum wa__formula formula;
    wa_binary binary;
  } quick[] = {{DO_ADD, WA_ADD},       {DO_SUBTRACT, WA_SUBTRACT}, {DO_MULTIPLY, WA_MULTIPLY},
               {DO_DIVIDE, WA_DIVIDE}, {DO_MAX, WA_MAX},           {DO_MIN, WA_MIN}};
  wa_tensor *a = (wa_tensor *)formula.a, *b = (wa_tensor *)formula.b;
  for (size_t i = 0; i < sizeof quick / sizeof *quick; i++)
    if (formula.how == quick[i].formula && b && wa__is_real(type) && a->type == type &&
        b->type == type && runs_forwards(a) && runs_forwards(b))
      return wa__onnx_checked(run, wa_nn_binary(run->pass, quick[i].binary, a, b));
  wa_tensor *y = fresh(run, type, dims);
  wa__onnx_map_into(run, y, formula);
  return y;
}

wa_tensor *wa__onnx_map(struct run *run, wa_dtype type, struct formula formula) {
  wa_dims dims = formula.a->dims;
  const wa_tensor **operands[] = {&formula.a, &formula.b, &formula.c};
  for (int i = 1; i < WA__OPERANDS; i++) {
    const wa_tensor *x = *operands[i];
    wa_dims so_far = dims;
    REQUIRE(!x || wa__broadcast_dims(&so_far, &x->dims, &dims), "%s and %s do not broadcast",
            wa__describe(formula.a->type, &so_far).text, WA__DESCRIBE(x));
  }
  bool turns = false;
  for (int i = 0; i < WA__OPERANDS; i++)
    turns |= *operands[i] && wa__onnx_is_channels_last(*operands[i]);
  if (!turns || dims.rank != 4 || formula.how == DO_COPY)
    return map_densely(run, type, dims, formula);
  wa_tensor views[WA__OPERANDS];
  for (int i = 0; i < WA__OPERANDS; i++) {
    if (*operands[i]) {
      views[i] = turned(wa__broadcast(*operands[i], &dims), false);
      *operands[i] = &views[i];
    }
  }
  return turn_back(run, map_densely(run, type, formula.a->dims, formula));
}

wa_tensor *wa__onnx_activate(struct run *run, wa_activation how, wa_tensor *x) {
  static const enum wa__formula exact[] = {
      [WA_RELU] = DO_MAX,     [WA_GELU] = DO_GELU,       [WA_GELU_TANH] = DO_GELU_TANH,
      [WA_SILU] = DO_SIGMOID, [WA_SIGMOID] = DO_SIGMOID, [WA_TANH] = DO_TANH};
  if (!wa__is_real(x->type)) {
    wa_tensor *y = apply(run, exact[how], x, nullptr);
    return how == WA_SILU ? apply(run, DO_MULTIPLY, x, y) : y;
  }
  bool turns = wa__onnx_is_channels_last(x);
  wa_tensor view = turns ? turned(*x, false) : *x;
  wa_tensor *y = wa__onnx_checked(
      run, wa_nn_activate(run->pass, how, wa__onnx_checked(run, wa__view(run->pass, x, &view))));
  return turns ? turn_back(run, y) : y;
}

wa_tensor *wa__onnx_scalar(struct run *run, wa_dtype type, struct wa__number value) {
  wa_pass *own = run->pass;
  run->pass = run->setup;
  wa_tensor *x = fresh(run, type, (wa_dims){});
  wa__onnx_map_into(run, x, (struct formula){.how = DO_CONSTANT, .constant = value});
  run->pass = own;
  return x;
}

struct wa__number wa__onnx_limit(wa_dtype type, bool greatest) {
  if (wa__is_floating(type))
    return (struct wa__number){greatest ? INFINITY : -INFINITY, 0};
  bool is_signed = type == WA_I8 || type == WA_I16 || type == WA_I32 || type == WA_I64;
  uint64_t most = type == WA_BOOL ? 1 : UINT64_MAX >> (64 - wa_dtype_bits(type) + is_signed);
  int64_t least = is_signed ? (int64_t)~most : 0;
  return greatest ? (struct wa__number){(double)most, (int64_t)most}
                  : (struct wa__number){(double)least, least};
}

void wa__onnx_fold_into(struct run *run, const wa_tensor *to, enum wa__fold how, const wa_tensor *a,
                        const wa_tensor *b, const struct axes *outer, const struct axes *inner) {
  check_dims(run, &inner->dims);
  struct wa__onnx_fold fold = {operand(to),
                               operand(a),
                               operand(b),
                               how,
                               {},
                               wa__walk(&outer->dims, outer->a, outer->b, outer->to),
                               wa__walk(&inner->dims, inner->a, inner->b, inner->to)};
  if (how == FOLD_PRODUCT)
    fold.start = (struct wa__number){1, 1};
  else if (how == FOLD_MAX || how == FOLD_MIN)
    fold.start = wa__onnx_limit(a->type, how == FOLD_MIN);
  if (fold.outer.count)
    wa__pass_launch(run->pass, &wa__nn_onnx, "onnx_fold", shape_for(fold.outer.count), fold);
}

wa_tensor *wa__onnx_reduce(struct run *run, enum wa__fold how, wa_tensor *x, unsigned axes) {
  struct axes outer = {}, inner = {};
  wa_dims dims = x->dims;
  for (int axis = 0; axis < dims.rank; axis++) {
    push_axis(run, axes >> axis & 1 ? &inner : &outer, dims.size[axis], x->strides[axis], 0);
    dims.size[axis] = axes >> axis & 1 ? 1 : dims.size[axis];
  }
  bool finds = how >= FOLD_FIRST_MAX;
  if (axes == 12 && (how == FOLD_MEAN || how == FOLD_MAX) && wa__onnx_is_channels_last(x)) {
    wa_pool2d_options options = {.how = how == FOLD_MEAN ? WA_POOL_AVERAGE : WA_POOL_MAX};
    return wa__onnx_checked(run, wa_nn_pool2d(run->pass, x, options, nullptr));
  }
  struct wa__walk walk = wa__walk(&inner.dims, inner.a, nullptr, nullptr);
  if (wa__is_real(x->type) && inner.dims.rank && walk.rank == 1 && walk.count && !finds &&
      how != FOLD_PRODUCT) {
    static const wa_reduction quick[] = {[FOLD_SUM] = WA_REDUCE_SUM,
                                         [FOLD_MEAN] = WA_REDUCE_MEAN,
                                         [FOLD_MAX] = WA_REDUCE_MAX,
                                         [FOLD_MIN] = WA_REDUCE_MIN};
    int axis = __builtin_ctz(axes);
    wa_tensor rows = *x;
    rows.dims = dims;
    rows.dims.size[axis] = walk.count;
    rows.strides[axis] = walk.axes[0].stride[0];
    wa_tensor *view = wa__onnx_checked(run, wa__view(run->pass, x, &rows));
    wa_tensor *y = wa_nn_reduce(run->pass, quick[how], view, axis);
    wa_pass_discard(run->pass, view);
    return wa__onnx_checked(run, y);
  }
  REQUIRE(!finds || wa__elements(&inner.dims), "the axis of %s is empty", WA__DESCRIBE(x));
  wa_tensor *y = fresh(run, finds ? WA_I64 : x->type, dims);
  wa__onnx_fold_into(run, y, how, x, nullptr, &outer, &inner);
  return y;
}

void wa__onnx_index(struct run *run, struct wa__onnx_index job) {
  REQUIRE(job.indices.type == WA_I32 || job.indices.type == WA_I64, "the indices are %s",
          wa_dtype_name(job.indices.type));
  job.alarm = alarm_of(run);
  // Items that meet in one place must be combined one after another.
  int64_t threads = job.how == DO_COPY ? job.walk.count : 1;
  if (job.walk.count)
    wa__pass_launch(run->pass, &wa__nn_onnx, "onnx_index", shape_for(threads), job);
}

wa_tensor *wa__onnx_gather(struct run *run, const wa_tensor *x, int axis,
                           const wa_tensor *indices) {
  struct axes all = {};
  for (int i = 0; i < x->dims.rank; i++) {
    if (i != axis)
      push_axis(run, &all, x->dims.size[i], x->strides[i], 0);
    for (int j = 0; i == axis && j < indices->dims.rank; j++)
      push_axis(run, &all, indices->dims.size[j], 0, indices->strides[j]);
  }
  wa_tensor *y = fresh(run, x->type, all.dims);
  wa__onnx_index(run,
                 (struct wa__onnx_index){operand(x), operand(indices), operand(y), .components = 1,
                                         .axes = {{x->dims.size[axis], x->strides[axis]}},
                                         .walk = wa__walk(&all.dims, all.a, all.b, y->strides)});
  return y;
}

unsigned wa__onnx_axis_bits(struct run *run, struct list axes, int rank) {
  unsigned bits = 0;
  for (int64_t i = 0; i < axes.count; i++) {
    unsigned bit = 1U << axis_of(run, axes.at[i], rank);
    REQUIRE(!(bits & bit), "axis %" PRId64 " is repeated", axes.at[i]);
    bits |= bit;
  }
  return bits;
}
