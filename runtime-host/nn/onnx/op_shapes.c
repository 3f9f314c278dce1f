// Operators that make tensors from shapes, or rearrange them. Most give views.
#include "run.h"

static int64_t clamp(int64_t x, int64_t low, int64_t high) {
  return x > high ? high : x < low ? low : x;
}

static wa_dims dims_from(struct run *run, struct list sizes) {
  wa_dims dims = {};
  for (int64_t i = 0; i < sizes.count; i++)
    push_size(run, &dims, sizes.at[i]);
  return dims;
}

static void give_view(struct run *run, size_t index, wa_tensor view) {
  check_dims(run, &view.dims);
  wa__onnx_give(run, run->node, index, input(run, 0), &view);
}

static void identity(struct run *run) { give(run, 0, input(run, 0)); }

static void constant(struct run *run) {
  REQUIRE(run->node->proto->n_attribute == 1, "it needs exactly one value");
  const Onnx__AttributeProto *value = run->node->proto->attribute[0];
  if (value->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR) {
    give(run, 0, wa__onnx_constant(run, value->t, run->node->outputs[0]));
  } else if (value->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT) {
    give(run, 0, wa__onnx_table(run, WA_F32, (wa_dims){}, &value->f));
  } else if (value->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT) {
    give(run, 0, wa__onnx_table(run, WA_I64, (wa_dims){}, &value->i));
  } else if (value->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS) {
    give(run, 0, wa__onnx_table(run, WA_F32, WA_DIMS(value->n_floats), value->floats));
  } else {
    give(run, 0, wa__onnx_table(run, WA_I64, WA_DIMS(value->n_ints), value->ints));
  }
}

static void constant_of_shape(struct run *run) {
  const Onnx__AttributeProto *given = wa__onnx_attribute(run->node, "value");
  wa_array array = {};
  // Only a small one survives its upload.
  REQUIRE(!given || (wa__onnx_decode(run->model->path, given->t, &array, nullptr) == 0 &&
                     array.bytes <= 8),
          "its value has several elements");
  wa_tensor *value = given ? reshape(run, wa__onnx_constant(run, given->t, nullptr), (wa_dims){})
                           : scalar(run, WA_F32, 0);
  wa_tensor *y = fresh(run, value->type, dims_from(run, integers(run, nullptr, 0)));
  copy_into(run, y, value);
  give(run, 0, y);
}

static void shape(struct run *run) {
  const wa_dims *dims = &input(run, 0)->dims;
  int64_t start = int_attribute(run, "start", 0), end = int_attribute(run, "end", dims->rank);
  start = clamp(start < 0 ? start + dims->rank : start, 0, dims->rank);
  end = clamp(end < 0 ? end + dims->rank : end, start, dims->rank);
  int64_t *sizes =
      memcpy(wa__onnx_scratch(run, 1, sizeof dims->size), dims->size, sizeof dims->size);
  give(run, 0, wa__onnx_table(run, WA_I64, WA_DIMS(end - start), sizes + start));
}

static void size(struct run *run) {
  give(run, 0, scalar(run, WA_I64, (double)wa__elements(&input(run, 0)->dims)));
}

static void range(struct run *run) {
  wa_tensor *start = input(run, 0);
  bool is_real = wa__is_floating(start->type);
  struct list given[3];
  for (int i = 0; i < 3; i++) {
    check_same_type(run, start, input(run, i));
    given[i] = wa__onnx_list(run, nullptr, i, is_real ? WA_F64 : WA_I64);
    REQUIRE(given[i].count == 1, "input %d is not one number", i);
  }
  long double steps = is_real ? (*given[1].reals - *given[0].reals) / *given[2].reals
                              : ((long double)*given[1].at - *given[0].at) / *given[2].at;
  REQUIRE(isfinite(steps) && steps < 0x1p62, "it has no end");
  wa_tensor *counts = cast(run, positions(run, WA_DIMS(steps > 0 ? (int64_t)ceill(steps) : 0)),
                           is_real ? WA_F64 : WA_I64);
  give(run, 0,
       wa__onnx_map(run, start->type,
                    (struct formula){DO_MULTIPLY_ADD, counts, input(run, 2), .c = start}));
}

static void reshape_to(struct run *run) {
  wa_tensor *x = input(run, 0);
  wa_dims dims = dims_from(run, integers(run, nullptr, 1));
  int64_t *open = nullptr;
  for (int axis = 0; axis < dims.rank; axis++) {
    if (dims.size[axis] == 0 && !int_attribute(run, "allowzero", 0))
      dims.size[axis] = x->dims.size[axis_of(run, axis, x->dims.rank)];
    else if (dims.size[axis] == -1 && !open)
      *(open = &dims.size[axis]) = 1;
  }
  check_dims(run, &dims);
  int64_t known = wa__elements(&dims);
  REQUIRE(!open || known, "a size of -1 stands beside one of 0");
  if (open)
    *open = wa__elements(&x->dims) / known;
  give(run, 0, reshape(run, x, dims));
}

static void flatten(struct run *run) {
  wa_tensor *x = input(run, 0);
  int64_t given = int_attribute(run, "axis", 1);
  int split = given == x->dims.rank ? x->dims.rank : axis_of(run, given, x->dims.rank);
  wa_dims dims = WA_DIMS(1, 1);
  for (int axis = 0; axis < x->dims.rank; axis++)
    dims.size[axis >= split] *= x->dims.size[axis];
  give(run, 0, reshape(run, x, dims));
}

static void squeeze(struct run *run) {
  const wa_tensor *x = input(run, 0);
  struct list axes = integers(run, "axes", 1);
  unsigned bits = wa__onnx_axis_bits(run, axes, x->dims.rank);
  wa_tensor view = {x->data, x->type, x->device, {}, {}};
  for (int axis = 0; axis < x->dims.rank; axis++) {
    bool goes = axes.count ? bits >> axis & 1 : x->dims.size[axis] == 1;
    REQUIRE(!goes || x->dims.size[axis] == 1, "axis %d of %s is not of size 1", axis,
            WA__DESCRIBE(x));
    if (!goes) {
      view.strides[view.dims.rank] = x->strides[axis];
      push_size(run, &view.dims, x->dims.size[axis]);
    }
  }
  give_view(run, 0, view);
}

static void unsqueeze(struct run *run) {
  const wa_tensor *x = input(run, 0);
  struct list axes = integers(run, "axes", 1);
  REQUIRE(axes.is_given, "it has no axes");
  wa_tensor view = *x;
  for (int64_t i = 0; i < axes.count; i++)
    push_size(run, &view.dims, 1);
  unsigned bits = wa__onnx_axis_bits(run, axes, view.dims.rank);
  for (int axis = 0, old = 0; axis < view.dims.rank; axis++) {
    view.dims.size[axis] = bits >> axis & 1 ? 1 : x->dims.size[old];
    view.strides[axis] = bits >> axis & 1 ? 1 : x->strides[old++];
  }
  give_view(run, 0, view);
}

static wa_tensor permuted(const wa_tensor *x, const int64_t *order) {
  wa_tensor view = *x;
  for (int axis = 0; axis < x->dims.rank; axis++) {
    int64_t old = order ? (order[axis] + x->dims.rank) % x->dims.rank : x->dims.rank - 1 - axis;
    view.dims.size[axis] = x->dims.size[old];
    view.strides[axis] = x->strides[old];
  }
  return view;
}

static void transpose(struct run *run) {
  const wa_tensor *x = input(run, 0);
  struct list order = integers(run, "perm", 1);
  wa__onnx_axis_bits(run, order, x->dims.rank);
  REQUIRE(!order.is_given || order.count == x->dims.rank, "perm does not suit %s", WA__DESCRIBE(x));
  give_view(run, 0, permuted(x, order.at));
}

static void expand(struct run *run) {
  const wa_tensor *x = input(run, 0);
  wa_dims asked = dims_from(run, integers(run, nullptr, 1)), dims;
  REQUIRE(wa__broadcast_dims(&x->dims, &asked, &dims), "%s does not broadcast with %s",
          WA__DESCRIBE(x), wa__describe(x->type, &asked).text);
  give_view(run, 0, wa__broadcast(x, &dims));
}

static void tile(struct run *run) {
  wa_tensor *x = input(run, 0);
  wa_dims repeats = dims_from(run, integers(run, nullptr, 1));
  check_dims(run, &repeats);
  REQUIRE(repeats.rank == x->dims.rank, "the repeats do not suit %s", WA__DESCRIBE(x));
  for (int axis = 0; axis < repeats.rank; axis++) {
    if (repeats.size[axis] == 1)
      continue;
    wa_dims dims = x->dims, before = dims;
    before.rank = axis;
    REQUIRE(!__builtin_mul_overflow(dims.size[axis], repeats.size[axis], &dims.size[axis]),
            "it is too large");
    check_dims(run, &dims);
    int64_t rows = wa__elements(&before), width = rows ? wa__elements(&x->dims) / rows : 0;
    wa_tensor *y = fresh(run, x->type, WA_DIMS(rows, repeats.size[axis], width));
    copy_into(run, y, reshape(run, x, WA_DIMS(rows, 1, width)));
    x = reshape(run, y, dims);
  }
  give(run, 0, x);
}

static void slice(struct run *run) {
  wa_tensor view = *input(run, 0);
  struct list starts = integers(run, "starts", 1), ends = integers(run, "ends", 2);
  struct list axes = integers(run, "axes", 3), steps = integers(run, nullptr, 4);
  REQUIRE(starts.is_given && ends.count == starts.count &&
              (!axes.is_given || axes.count == starts.count) &&
              (!steps.is_given || steps.count == starts.count),
          "its lists differ in length");
  wa__onnx_axis_bits(run, axes, view.dims.rank);
  bool reverses = false;
  for (int64_t i = 0; i < starts.count; i++) {
    int axis = axis_of(run, axes.is_given ? axes.at[i] : i, view.dims.rank);
    int64_t length = view.dims.size[axis], step = steps.is_given ? steps.at[i] : 1;
    REQUIRE(step, "a step is 0");
    step = clamp(step, -length - 1, length + 1);
    int64_t start = clamp(starts.at[i] + (starts.at[i] < 0 ? length : 0), 0, length - (step < 0));
    int64_t end =
        clamp(ends.at[i] + (ends.at[i] < 0 ? length : 0), -(step < 0), length - (step < 0));
    int64_t count = step > 0 ? wa__divide_up(end - start, step) : wa__divide_up(start - end, -step);
    view = part(view, axis, start, length && count > 0 ? count : 0, step);
    reverses |= step < 0;
  }
  if (reverses) // The library's kernels take no negative strides.
    give(run, 0, copy_as(run, &view, view.type));
  else
    give_view(run, 0, view);
}

static void split(struct run *run) {
  const wa_tensor *x = input(run, 0);
  int axis = axis_of(run, int_attribute(run, "axis", 0), x->dims.rank);
  struct list sizes = integers(run, "split", 1);
  int64_t count = (int64_t)run->node->proto->n_output, length = x->dims.size[axis], start = 0;
  REQUIRE(int_attribute(run, "num_outputs", count) == count &&
              (sizes.count ? sizes.count == count : run->model->opset >= 18 || length % count == 0),
          "%s does not split into %" PRId64, WA__DESCRIBE(x), count);
  for (int64_t i = 0; i < count; i++) {
    int64_t width =
        sizes.count ? sizes.at[i] : clamp(wa__divide_up(length, count), 0, length - start);
    REQUIRE(width >= 0 && width <= length - start && (i < count - 1 || width == length - start),
            "the sizes do not add up to %" PRId64, length);
    give_view(run, i, part(*x, axis, start, width, 1));
    start += width;
  }
}

wa_tensor *wa__onnx_join(struct run *run, wa_tensor *const *parts, size_t count, int axis) {
  const wa_tensor *first = parts[0];
  wa_dims dims = first->dims;
  int64_t length = 0;
  bool is_channels_last = false;
  for (size_t i = 0; i < count; i++) {
    const wa_tensor *x = parts[i];
    dims.size[axis] = x->dims.size[axis];
    REQUIRE(x->type == first->type && wa__same_dims(&x->dims, &dims), "%s does not join %s",
            WA__DESCRIBE(x), WA__DESCRIBE(first));
    length += dims.size[axis];
    is_channels_last |= axis == 1 && wa__onnx_is_channels_last(x);
  }
  dims.size[axis] = length;
  wa_tensor *y = is_channels_last
                     ? wa__onnx_checked(run, wa_nn_empty_images(run->pass, first->type, dims))
                     : fresh(run, first->type, dims);
  int64_t start = 0;
  for (size_t i = 0; i < count; i++) {
    wa_tensor to = part(*y, axis, start, parts[i]->dims.size[axis], 1);
    copy_into(run, &to, parts[i]);
    start += to.dims.size[axis];
  }
  return y;
}

static void concat(struct run *run) {
  size_t count = run->node->proto->n_input;
  wa_tensor **parts = wa__onnx_scratch(run, count, sizeof(void *));
  for (size_t i = 0; i < count; i++)
    parts[i] = input(run, i);
  int axis = axis_of(run, required_int(run, "axis"), input(run, 0)->dims.rank);
  give(run, 0, wa__onnx_join(run, parts, count, axis));
}

/// DepthToSpace if `how` is set, and otherwise SpaceToDepth.
static void shuffle_blocks(struct run *run) {
  wa_tensor *x = input(run, 0);
  int64_t b = required_int(run, "blocksize");
  REQUIRE(x->dims.rank == 4 && b > 0 && b < 2048, "want images, and a block size below 2048");
  int64_t n = x->dims.size[0], c = x->dims.size[1], h = x->dims.size[2], w = x->dims.size[3];
  wa_tensor view;
  if (!run->node->row->how)
    view =
        permuted(reshape(run, x, WA_DIMS(n, c, h / b, b, w / b, b)), (int64_t[]){0, 3, 5, 1, 2, 4});
  else if (attribute_is(run, "mode", "CRD"))
    view = permuted(reshape(run, x, WA_DIMS(n, c / (b * b), b, b, h, w)),
                    (int64_t[]){0, 1, 4, 2, 5, 3});
  else
    view = permuted(reshape(run, x, WA_DIMS(n, b, b, c / (b * b), h, w)),
                    (int64_t[]){0, 3, 4, 1, 5, 2});
  give(run, 0,
       reshape(run, copy_as(run, &view, view.type),
               run->node->row->how ? WA_DIMS(n, c / (b * b), h * b, w * b)
                                   : WA_DIMS(n, c * b * b, h / b, w / b)));
}

const struct operator_row wa__onnx_shapes[] = {
    {{"Concat", 4, 1, WA__ANY_NUMBER, 1, "axis:int"}, concat, 0},
    {{"Constant", 1, 0, 0, 1,
      "value:tensor value_float:float>11 value_floats:floats>11 value_int:int>11 "
      "value_ints:ints>11"},
     constant,
     0},
    {{"ConstantOfShape", 9, 1, 1, 1, "value:tensor"}, constant_of_shape, 0},
    {{"DepthToSpace", 1, 1, 1, 1, "blocksize:int mode:string=DCR|CRD"}, shuffle_blocks, 1},
    {{"Expand", 8, 2, 2, 1, ""}, expand, 0},
    {{"Flatten", 1, 1, 1, 1, "axis:int"}, flatten, 0},
    {{"Identity", 1, 1, 1, 1, ""}, identity, 0},
    {{"Range", 11, 3, 3, 1, ""}, range, 0},
    {{"Reshape", 5, 2, 2, 1, "allowzero:int>13"}, reshape_to, 0},
    {{"Shape", 1, 1, 1, 1, "start:int>14 end:int>14"}, shape, 0},
    {{"Size", 1, 1, 1, 1, ""}, size, 0},
    {{"Slice", 1, 1, 5, 1, "starts:ints<10 ends:ints<10 axes:ints<10"}, slice, 0},
    {{"SpaceToDepth", 1, 1, 1, 1, "blocksize:int"}, shuffle_blocks, 0},
    {{"Split", 2, 1, 2, WA__ANY_NUMBER, "axis:int split:ints<13 num_outputs:int>17"}, split, 0},
    {{"Squeeze", 1, 1, 2, 1, "axes:ints<13"}, squeeze, 0},
    {{"Tile", 6, 2, 2, 1, ""}, tile, 0},
    {{"Transpose", 1, 1, 1, 1, "perm:ints"}, transpose, 0},
    {{"Unsqueeze", 1, 1, 2, 1, "axes:ints<13"}, unsqueeze, 0},
    {},
};
