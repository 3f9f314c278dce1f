// The parameters of the kernels in onnx.c, which the host fills in. Strides may be negative.
#ifndef WA_NN_ONNX_ARGUMENTS_H
#define WA_NN_ONNX_ARGUMENTS_H

#include "nn/arguments.h"

enum { WA__ONNX_THREADS = 128 };

/// What becomes of elements a, b and c, with the coefficients alpha and beta.
enum wa__formula {
  DO_COPY,
  DO_CONSTANT, ///< `constant`
  DO_POSITION, ///< The element's number.
  DO_WHERE,
  DO_QUANTIZE,   ///< round(a / b) + c, kept within alpha and beta.
  DO_DEQUANTIZE, ///< (a - c) * b

  // Exact on integers.
  DO_ADD,
  DO_SUBTRACT,
  DO_MULTIPLY,
  DO_MULTIPLY_ADD,
  DO_DIVIDE,
  DO_MOD,
  DO_FMOD,
  DO_POWER,
  DO_MAX,
  DO_MIN,
  DO_CLIP,
  DO_PRELU,
  DO_ABS,
  DO_NEGATE,
  DO_AND,
  DO_OR,
  DO_XOR,
  DO_INVERT,
  DO_SHIFT_LEFT,
  DO_SHIFT_RIGHT,

  // These give a truth value.
  DO_EQUAL,
  DO_LESS,
  DO_LESS_EQUAL,
  DO_GREATER,
  DO_GREATER_EQUAL,
  DO_NOT,
  DO_IS_NAN,
  DO_IS_INFINITE, ///< Alpha asks for the positive one, and beta for the negative.

  // In double precision, whatever the type.
  DO_SIGN,
  DO_CEIL,
  DO_FLOOR,
  DO_ROUND,
  DO_SQRT,
  DO_RECIPROCAL,
  DO_NORMALIZE, ///< a / sqrt(b + alpha)
  DO_EXP,
  DO_LOG,
  DO_ERF,
  DO_SIN,
  DO_COS,
  DO_TAN,
  DO_ASIN,
  DO_ACOS,
  DO_ATAN,
  DO_SINH,
  DO_COSH,
  DO_TANH,
  DO_ASINH,
  DO_ACOSH,
  DO_ATANH,
  DO_SIGMOID,
  DO_SOFTPLUS,
  DO_SOFTSIGN,
  DO_MISH,
  DO_GELU,
  DO_GELU_TANH,
  DO_SELU, ///< Beta is the standard's gamma.
  DO_CELU,
  DO_LEAKY_RELU,
  DO_HARD_SIGMOID,
  DO_HARD_SWISH,
  DO_THRESHOLD,
  DO_SHRINK, ///< Alpha is the bound, and beta the bias.
  DO_AFFINE, ///< alpha * a + beta * b
};

/// An element of any type. A real type takes `real`, and an integer one `whole`.
struct wa__number {
  double real;
  int64_t whole;
};

struct wa__operand {
  void *data;
  wa_dtype type;
};

/// A kernel that meets a bad value writes `node` to one of the `words`.
enum { WA__BAD_INDEX, WA__BAD_DIVISOR, WA__FAULTS };
struct wa__alarm {
  int32_t *words, node;
};

/// A thread for each `share` of the positions of `walk`, whose tensors are `a`, `b` and `c`. With
/// no `c` the third is `to`, which is otherwise dense.
struct wa__onnx_map {
  struct wa__operand to, a, b, c;
  enum wa__formula how;
  double alpha, beta;
  struct wa__number constant;
  struct wa__alarm alarm;
  struct wa__walk walk;
  int64_t share;
};

enum wa__fold {
  FOLD_SUM,
  FOLD_MEAN,
  FOLD_PRODUCT,
  FOLD_MAX,
  FOLD_MIN,
  FOLD_FIRST_MAX, ///< This and the next three give a position.
  FOLD_FIRST_MIN,
  FOLD_LAST_MAX,
  FOLD_LAST_MIN,
  FOLD_RUNNING_SUM, ///< Writes each sum so far. `to` is the third tensor of both walks.
};

/// A thread for each position of `outer` folds the elements of `a`, times those of any `b`, at the
/// positions of `inner`. `to` is dense.
struct wa__onnx_fold {
  struct wa__operand to, a, b;
  enum wa__fold how;
  struct wa__number start;
  struct wa__walk outer, inner;
};

/// The tensors of `walk` are `table`, `indices` and `items`. At each position, `components` indices
/// that lie `step` apart move the place in the table along `axes`. A gather reads that place into
/// the item, and a scatter combines the item into it. The grid's threads take positions in turn.
struct wa__onnx_index {
  struct wa__operand table, indices, items;
  bool scatters;
  enum wa__formula how;
  int32_t components;
  int64_t step;
  struct {
    int64_t size, stride;
  } axes[WA_MAX_RANK];
  struct wa__alarm alarm;
  struct wa__walk walk;
};

/// Copies the terms of a matrix's lines to where they are adjacent. Blocks take the lines in turn,
/// and their threads the terms. Strides are in elements, of 4 bytes or else 2.
struct wa__onnx_pack {
  void *to;
  const void *from;
  int64_t lines, terms, to_line, from_line, from_term;
  bool is_wide;
};

static inline bool wa__is_floating(wa_dtype type) {
  return type == WA_F32 || type == WA_F16 || type == WA_BF16 || type == WA_F64;
}

#endif
