// What an operator uses to record its node's work.
//
// A mistake does not return: it jumps out of the recording, which owns all that an operator makes.
// So no result needs a check. Tensors here may have any of ONNX's types, and a `const wa_tensor *`
// may be a changed copy on the stack.
#ifndef WA_NN_ONNX_RUN_H
#define WA_NN_ONNX_RUN_H

#include "model.h"
#include "nn/kernels.h"
#include "nn/onnx_arguments.h"

#include <math.h>
#include <setjmp.h>
#include <string.h>

enum { WA__KEPT_BYTES = 1024 }; // A constant of this size stays on the host too.

struct run {
  struct model *model;
  struct node *node;
  wa_pass *setup;  ///< Work that constants and shapes decide, which is done once.
  wa_pass *main;   ///< The rest, which follows it.
  wa_pass *pass;   ///< The one that this node belongs to.
  int32_t *faults; ///< On the device.
  bool reads_data; ///< It has looked at a LIVE value, so it cannot be replayed.
  bool rehearses;  ///< `main` will not be run, so it ends at such a look.
  wa_buffer *staging;
  size_t staged_bytes;
  struct wa__list scratch;
  size_t scratch_bytes;
  int result;
  jmp_buf escape;
};

// record.c

/// Records the nodes that are FIXED, or else the others, and does the work of `setup`.
int wa__onnx_record(struct run *run, bool is_fixed);

/// Runs `op` on `device`, and reports what the kernels found wrong.
int wa__onnx_finish(const struct model *model, int device, int32_t *faults, wa_op *op);

/// Ends the recording with `result`, whose message has been set.
[[noreturn]] void wa__onnx_escape(struct run *run, int result);

[[noreturn]] __attribute__((format(printf, 3, 4))) void wa__onnx_fail(struct run *run, int code,
                                                                      const char *format, ...);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : wa__onnx_fail(run, -EINVAL, __VA_ARGS__))

/// Passes on what a function of nn.h gave, unless a pass has failed.
wa_tensor *wa__onnx_checked(struct run *run, wa_tensor *x);

/// Zeroed host memory, which lasts until the node's work has been done.
void *wa__onnx_scratch(struct run *run, size_t count, size_t size);

/// A tensor of `setup`, from scratch memory or the model's.
wa_tensor *wa__onnx_table(struct run *run, wa_dtype type, wa_dims dims, const void *data);

struct list {
  bool is_given;
  int64_t count;
  const int64_t *at;
  const double *reals; ///< In place of `at`, for a list that was read as WA_F64.
};

/// The node's attribute `name`, or else the contents of its input number `index`, as WA_I64 or
/// WA_F64. For sizes, axes and the like.
struct list wa__onnx_list(struct run *run, const char *name, size_t index, wa_dtype type);

/// Gives a copy of the view `x` of `base` to the node's output, if it has that one.
void wa__onnx_give(struct run *run, const struct node *node, size_t index, wa_tensor *base,
                   const wa_tensor *x);

/// The one node that reads the result of `node`, if both are LIVE, and it is of that `type`
/// or that is NULL.
struct node *wa__onnx_follower(const struct node *node, const char *type);

/// What a follower `*add` adds to that result, if it has been computed already.
wa_tensor *wa__onnx_addend(const struct node *node, struct node **add);

/// Does the work that has been recorded so far. The pass goes on.
void wa__onnx_flush(struct run *run, wa_pass *pass);

// weights.c

/// A tensor of `setup`, which is packed if there is a `value` and that is a factor.
wa_tensor *wa__onnx_constant(struct run *run, Onnx__TensorProto *proto, const struct value *value);

/// Packs the tensor of a factor, if it needs that. Only its strides and its address change.
void wa__onnx_pack(struct run *run, struct value *value);

// compute.c

/// Dense, in `pass`, which it fails rather than jumping.
wa_tensor *wa__onnx_allocate(wa_pass *pass, wa_dtype type, wa_dims dims);

struct formula {
  enum wa__formula how;
  const wa_tensor *a, *b, *c;
  double alpha, beta;
  struct wa__number constant;
};

/// The operands broadcast to `to`, which is dense if there is a `c`.
void wa__onnx_map_into(struct run *run, const wa_tensor *to, struct formula formula);

/// The operands broadcast together. Except for a copy, the result is channels last if they are.
wa_tensor *wa__onnx_map(struct run *run, wa_dtype type, struct formula formula);

/// As wa_nn_activate(), for any type, and channels last if `x` is.
wa_tensor *wa__onnx_activate(struct run *run, wa_activation how, wa_tensor *x);

/// Whether `x` is images whose channels are adjacent, though it is not dense.
bool wa__onnx_is_channels_last(const wa_tensor *x);

/// Of rank 0.
wa_tensor *wa__onnx_scalar(struct run *run, wa_dtype type, struct wa__number value);

/// The least or the greatest value of a type, which for a real is infinite.
struct wa__number wa__onnx_limit(wa_dtype type, bool greatest);

/// Some axes of a fold, and the operands' strides along them.
struct axes {
  wa_dims dims;
  int64_t a[WA_MAX_RANK], b[WA_MAX_RANK], to[WA_MAX_RANK];
};

/// See struct wa__onnx_fold. Of `a` and `b`, which may be NULL, it uses the data and the type.
void wa__onnx_fold_into(struct run *run, const wa_tensor *to, enum wa__fold how, const wa_tensor *a,
                        const wa_tensor *b, const struct axes *outer, const struct axes *inner);

/// Folds the axes whose bits are set, and keeps them with size 1.
wa_tensor *wa__onnx_reduce(struct run *run, enum wa__fold how, wa_tensor *x, unsigned axes);

/// ONNX's Gather.
wa_tensor *wa__onnx_gather(struct run *run, const wa_tensor *x, int axis, const wa_tensor *indices);

/// Fills in the alarm, and launches.
void wa__onnx_index(struct run *run, struct wa__onnx_index job);

/// A bit for each of the axes, which may be negative but not repeated.
unsigned wa__onnx_axis_bits(struct run *run, struct list axes, int rank);

// Operators that others are built on.

/// `x` with `before` and `after` elements of `value` along each axis; a negative number crops.
wa_tensor *wa__onnx_pad(struct run *run, wa_tensor *x, const int64_t *before, const int64_t *after,
                        const wa_tensor *value);
wa_tensor *wa__onnx_softmax(struct run *run, wa_tensor *x, int axis);
wa_tensor *wa__onnx_log_softmax(struct run *run, wa_tensor *x, int axis);
wa_tensor *wa__onnx_join(struct run *run, wa_tensor *const *parts, size_t count, int axis);

/// As NumPy's matmul.
wa_tensor *wa__onnx_product(struct run *run, wa_tensor *a, wa_tensor *b);

/// A BatchNormalization node as a layer of `pass`.
wa_layer *wa__onnx_norm_layer(wa_pass *pass, const struct node *norm);

/// Has `layer`, which was made in `setup`, last for the node's later runs.
void wa__onnx_keep_layer(struct run *run, wa_layer *layer);

// Short forms.

static inline wa_tensor *optional(const struct run *run, size_t index) {
  const struct node *node = run->node;
  return index < node->proto->n_input && node->inputs[index] ? node->inputs[index]->tensor
                                                             : nullptr;
}

static inline wa_tensor *input(struct run *run, size_t index) {
  wa_tensor *x = optional(run, index);
  REQUIRE(x, "input %zu is missing", index);
  return x;
}

static inline bool wants(const struct run *run, size_t index) {
  return index < run->node->proto->n_output && run->node->outputs[index];
}

static inline void give(struct run *run, size_t index, wa_tensor *x) {
  wa__onnx_give(run, run->node, index, x, x);
}

static inline int64_t int_attribute(const struct run *run, const char *name, int64_t otherwise) {
  const Onnx__AttributeProto *attribute = wa__onnx_attribute(run->node, name);
  return attribute ? attribute->i : otherwise;
}

static inline int64_t required_int(struct run *run, const char *name) {
  REQUIRE(wa__onnx_attribute(run->node, name), "the attribute '%s' is missing", name);
  return int_attribute(run, name, 0);
}

static inline float real_attribute(const struct run *run, const char *name, float otherwise) {
  const Onnx__AttributeProto *attribute = wa__onnx_attribute(run->node, name);
  return attribute ? attribute->f : otherwise;
}

static inline bool attribute_is(const struct run *run, const char *name, const char *text) {
  return node_attribute_is(run->node, name, text);
}

/// For a follower whose work is being done now. The result goes to the last of them.
static inline struct node *absorb(struct node *node) {
  node->is_absorbed = true;
  return node;
}

/// Absorbs the follower of `*last` if it is an activation among the bits of `allowed`.
static inline wa_activation absorb_activation(struct node **last, unsigned allowed) {
  struct node *next = wa__onnx_follower(*last, nullptr);
  if (!next || !next->activation || !(allowed >> next->activation & 1))
    return WA_IDENTITY;
  *last = absorb(next);
  return next->activation;
}

/// Whether all the node's inputs but the first are FIXED, and of real types.
static inline bool reads_weights(const struct node *node) {
  for (size_t i = 1; i < node->proto->n_input; i++)
    if (node->inputs[i] &&
        (node->inputs[i]->stage != FIXED || !wa__is_real(node->inputs[i]->tensor->type)))
      return false;
  return true;
}

/// Real images that the kernels of nn_conv.h take.
static inline bool is_image(const wa_tensor *x) {
  return wa__is_real(x->type) && x->dims.rank == 4 && wa__elements(&x->dims);
}

static inline wa_dtype type_attribute(struct run *run, const char *name, wa_dtype otherwise) {
  const Onnx__AttributeProto *attribute = wa__onnx_attribute(run->node, name);
  if (attribute)
    wa__onnx_type(run->model->path, name, attribute->i, &otherwise); // Checked at the load.
  return otherwise;
}

static inline struct list integers(struct run *run, const char *name, size_t index) {
  return wa__onnx_list(run, name, index, WA_I64);
}

static inline int axis_of(struct run *run, int64_t axis, int rank) {
  REQUIRE(axis >= -rank && axis < rank, "there is no axis %" PRId64 " among %d", axis, rank);
  return (int)(axis < 0 ? axis + rank : axis);
}

static inline void push_size(struct run *run, wa_dims *dims, int64_t size) {
  if (dims->rank >= WA_MAX_RANK)
    wa__onnx_fail(run, -EFBIG, "it needs a tensor of more than %d axes", WA_MAX_RANK);
  dims->size[dims->rank++] = size;
}

static inline void push_axis(struct run *run, struct axes *axes, int64_t size, int64_t a,
                             int64_t b) {
  push_size(run, &axes->dims, size);
  axes->a[axes->dims.rank - 1] = a;
  axes->b[axes->dims.rank - 1] = b;
}

static inline void check_dims(struct run *run, const wa_dims *dims) {
  wa__check_dims(run->pass, "its shape", dims);
  wa__onnx_checked(run, nullptr);
}

static inline void check_same_type(struct run *run, const wa_tensor *a, const wa_tensor *b) {
  REQUIRE(!b || a->type == b->type, "%s and %s differ in type", WA__DESCRIBE(a), WA__DESCRIBE(b));
}

static inline wa_tensor *fresh(struct run *run, wa_dtype type, wa_dims dims) {
  return wa__onnx_checked(run, wa__onnx_allocate(run->pass, type, dims));
}

static inline wa_tensor *scalar(struct run *run, wa_dtype type, double value) {
  return wa__onnx_scalar(run, type,
                         (struct wa__number){value, wa__is_floating(type) ? 0 : (int64_t)value});
}

static inline void copy_into(struct run *run, const wa_tensor *to, const wa_tensor *from) {
  wa__onnx_map_into(run, to, (struct formula){.how = DO_COPY, .a = from});
}

static inline wa_tensor *copy_as(struct run *run, const wa_tensor *x, wa_dtype type) {
  return wa__onnx_map(run, type, (struct formula){.how = DO_COPY, .a = x});
}

static inline wa_tensor *cast(struct run *run, wa_tensor *x, wa_dtype type) {
  return x->type == type ? x : copy_as(run, x, type);
}

/// With at least the precision of f32, for the steps within an operator.
static inline wa_tensor *widen(struct run *run, wa_tensor *x) {
  return wa__is_real(x->type) ? cast(run, x, WA_F32) : x;
}

/// The result has the type of `a`, or is a truth value. `b` may be NULL.
static inline wa_tensor *apply(struct run *run, enum wa__formula how, const wa_tensor *a,
                               const wa_tensor *b) {
  return wa__onnx_map(run, how >= DO_EQUAL && how <= DO_IS_INFINITE ? WA_BOOL : a->type,
                      (struct formula){.how = how, .a = a, .b = b});
}

static inline wa_tensor *choose(struct run *run, const wa_tensor *condition, const wa_tensor *a,
                                const wa_tensor *b) {
  return wa__onnx_map(run, a->type,
                      (struct formula){.how = DO_WHERE, .a = a, .b = b, .c = condition});
}

static inline wa_tensor *reshape(struct run *run, wa_tensor *x, wa_dims dims) {
  check_dims(run, &dims);
  REQUIRE(wa__elements(&dims) == wa__elements(&x->dims), "%s cannot become %s", WA__DESCRIBE(x),
          wa__describe(x->type, &dims).text);
  if (!wa__is_real(x->type) && !wa__is_dense(x))
    x = copy_as(run, x, x->type);
  return wa__onnx_checked(run, wa_nn_reshape(run->pass, x, dims));
}

/// Ones, but for `size` along `axis`.
static inline wa_dims along(int rank, int axis, int64_t size) {
  wa_dims dims = {rank, {1, 1, 1, 1, 1, 1, 1, 1}};
  dims.size[axis] = size;
  return dims;
}

static inline wa_tensor *positions(struct run *run, wa_dims dims) {
  wa_tensor *y = fresh(run, WA_I64, dims);
  wa__onnx_map_into(run, y, (struct formula){.how = DO_POSITION});
  return y;
}

/// `count` items from `start`, `step` apart, which the caller has checked.
static inline wa_tensor part(wa_tensor x, int axis, int64_t start, int64_t count, int64_t step) {
  x.dims.size[axis] = count;
  if (wa__elements(&x.dims))
    x.data = (char *)x.data + (start * x.strides[axis] * wa__item_bytes(x.type));
  x.strides[axis] *= count > 1 ? step : 1;
  return x;
}

static inline struct wa__operand operand(const wa_tensor *x) {
  return x ? (struct wa__operand){x->data, x->type} : (struct wa__operand){};
}

#endif
