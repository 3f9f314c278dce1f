// Three kernels for tensors of any type and strides, of which ONNX's operators are made where no
// quicker kernel serves. Reals are worked on as doubles, and integers in 64 bits. A fourth
// packs weights.
#include "nn/element.h"
#include "nn/onnx_arguments.h"

#define ONCE static __attribute__((noinline))

typedef struct wa__number number;

PART number whole(int64_t value) { return (number){(double)value, value}; }

PART number real(double value) {
  if (value >= 0x1p63)
    return (number){value, value < 0x1p64 ? (int64_t)(uint64_t)value : -1};
  return (number){value, value >= -0x1p63 ? (int64_t)value : INT64_MIN};
}

ONCE number load(const void *data, wa_dtype type, int64_t i) {
  if (!data)
    return whole(0);
  switch (type) {
  case WA_BOOL:
    return whole(((const uint8_t *)data)[i] != 0);
  case WA_U8:
    return whole(((const uint8_t *)data)[i]);
  case WA_I8:
    return whole(((const int8_t *)data)[i]);
  case WA_U16:
    return whole(((const uint16_t *)data)[i]);
  case WA_I16:
    return whole(((const int16_t *)data)[i]);
  case WA_U32:
    return whole(((const uint32_t *)data)[i]);
  case WA_I32:
    return whole(((const int32_t *)data)[i]);
  case WA_U64:
    return (number){(double)((const uint64_t *)data)[i], ((const int64_t *)data)[i]};
  case WA_I64:
    return whole(((const int64_t *)data)[i]);
  case WA_F64:
    return real(((const double *)data)[i]);
  default:
    return real(load_real(data, type, i));
  }
}

ONCE void store(void *data, wa_dtype type, int64_t i, number value) {
  if (type == WA_BOOL)
    ((uint8_t *)data)[i] = value.real != 0;
  else if (type == WA_U8 || type == WA_I8)
    ((uint8_t *)data)[i] = value.whole;
  else if (type == WA_U16 || type == WA_I16)
    ((uint16_t *)data)[i] = value.whole;
  else if (type == WA_U32 || type == WA_I32)
    ((uint32_t *)data)[i] = value.whole;
  else if (type == WA_U64 || type == WA_I64)
    ((int64_t *)data)[i] = value.whole;
  else if (type == WA_F64)
    ((double *)data)[i] = value.real;
  else
    store_real(data, type, i, (float)value.real);
}

PART number get(struct wa__operand x, int64_t i) { return load(x.data, x.type, i); }
PART void put(struct wa__operand x, int64_t i, number value) { store(x.data, x.type, i, value); }

PART bool less(number a, number b, wa_dtype type) {
  if (wa__is_floating(type))
    return a.real < b.real;
  return type == WA_U64 ? (uint64_t)a.whole < (uint64_t)b.whole : a.whole < b.whole;
}

PART bool equal(number a, number b, wa_dtype type) {
  return wa__is_floating(type) ? a.real == b.real : a.whole == b.whole;
}

/// Copy, add, multiply, max or min. Each half of a number is right for the types that take it.
PART number combine(enum wa__formula how, number a, number b, wa_dtype type) {
  switch (how) {
  case DO_ADD:
    return (number){a.real + b.real, (int64_t)((uint64_t)a.whole + b.whole)};
  case DO_MULTIPLY:
    return (number){a.real * b.real, (int64_t)((uint64_t)a.whole * b.whole)};
  case DO_MAX:
    return less(a, b, type) || isnan(b.real) ? b : a;
  case DO_MIN:
    return less(b, a, type) || isnan(b.real) ? b : a;
  default:
    return b;
  }
}

PART number negate(number a) { return (number){-a.real, (int64_t)-(uint64_t)a.whole}; }

PART number divide(const struct wa__onnx_map *map, number a, number b) {
  bool wants_quotient = map->how == DO_DIVIDE;
  if (wa__is_floating(map->a.type))
    return real(wants_quotient ? a.real / b.real : fmod(a.real, b.real));
  if (b.whole == 0) {
    map->alarm.words[WA__BAD_DIVISOR] = map->alarm.node;
    return b;
  }
  uint64_t top = a.real < 0 ? negate(a).whole : a.whole;
  uint64_t bottom = b.real < 0 ? negate(b).whole : b.whole;
  number result = whole((int64_t)(wants_quotient ? top / bottom : top % bottom));
  bool signs_differ = (a.real < 0) != (b.real < 0);
  result = (wants_quotient ? signs_differ : a.real < 0) ? negate(result) : result;
  return map->how == DO_MOD && signs_differ && result.whole ? whole(result.whole + b.whole)
                                                            : result;
}

PART number power(const struct wa__onnx_map *map, number a, number b) {
  if (wa__is_floating(map->a.type) || wa__is_floating(map->b.type) || b.real < 0)
    return real(b.real == 2 ? a.real * a.real : pow(a.real, b.real));
  uint64_t result = 1, square = a.whole;
  for (uint64_t bits = b.whole; bits; bits >>= 1, square *= square)
    result *= bits & 1 ? square : 1;
  return whole((int64_t)result);
}

// One copy of each function that several formulas use.
ONCE double exponential(double x) { return exp(x); }
ONCE double hyperbolic_tangent(double x) { return tanh(x); }
ONCE double complementary_error(double x) { return erfc(x); }
ONCE double softplus(double x) { return (x > 0 ? x : 0) + log1p(exponential(-fabs(x))); }
PART double clamp(double x, double low, double high) { return x < low ? low : x > high ? high : x; }

PART double function(enum wa__formula how, double x, double y, double alpha, double beta) {
  // clang-format off
  switch (how) {
  case DO_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
  case DO_CEIL: return ceil(x);
  case DO_FLOOR: return floor(x);
  case DO_ROUND: return rint(x);
  case DO_SQRT: return sqrt(x);
  case DO_RECIPROCAL: return 1 / x;
  case DO_NORMALIZE: return x / sqrt(y + alpha);
  case DO_EXP: return exponential(x);
  case DO_LOG: return log(x);
  case DO_ERF: return erf(x);
  case DO_SIN: return sin(x);
  case DO_COS: return cos(x);
  case DO_TAN: return tan(x);
  case DO_ASIN: return asin(x);
  case DO_ACOS: return acos(x);
  case DO_ATAN: return atan(x);
  case DO_SINH: return sinh(x);
  case DO_COSH: return cosh(x);
  case DO_TANH: return hyperbolic_tangent(x);
  case DO_ASINH: return asinh(x);
  case DO_ACOSH: return acosh(x);
  case DO_ATANH: return atanh(x);
  case DO_SIGMOID: return 1 / (1 + exponential(-x));
  case DO_SOFTPLUS: return softplus(x);
  case DO_SOFTSIGN: return x / (1 + fabs(x));
  case DO_MISH: return x * hyperbolic_tangent(softplus(x));
  case DO_GELU: return x / 2 * complementary_error(-x * M_SQRT1_2);
  case DO_GELU_TANH:
    return x / 2 * (1 + hyperbolic_tangent(M_2_SQRTPI * M_SQRT1_2 * x * (1 + (0.044715 * x * x))));
  case DO_SELU: return beta * (x > 0 ? x : alpha * expm1(x));
  case DO_CELU: return x > 0 ? x : alpha * expm1(x / alpha);
  case DO_LEAKY_RELU: return x < 0 ? alpha * x : x;
  case DO_HARD_SIGMOID: return clamp((alpha * x) + beta, 0, 1);
  case DO_HARD_SWISH: return x * clamp((x / 6) + 0.5, 0, 1);
  case DO_THRESHOLD: return x > alpha ? x : 0;
  case DO_SHRINK: return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
  default: return (alpha * x) + (beta * y);
  }
  // clang-format on
}

PART number evaluate(const struct wa__onnx_map *map, int64_t position, number a, number b,
                     number c) {
  wa_dtype type = map->a.type;
  // clang-format off
  switch (map->how) {
  case DO_COPY: return a;
  case DO_CONSTANT: return map->constant;
  case DO_POSITION: return whole(position);
  case DO_WHERE: return c.whole ? a : b;
  case DO_QUANTIZE:
    return real(fmin(fmax(rintf((float)(a.real / b.real)) + c.real, map->alpha), map->beta));
  case DO_DEQUANTIZE: return real((a.real - c.real) * b.real);
  case DO_ADD: case DO_MULTIPLY: case DO_MAX: case DO_MIN: return combine(map->how, a, b, type);
  case DO_SUBTRACT: return combine(DO_ADD, a, negate(b), type);
  case DO_MULTIPLY_ADD: return combine(DO_ADD, combine(DO_MULTIPLY, a, b, type), c, type);
  case DO_DIVIDE: case DO_MOD: case DO_FMOD: return divide(map, a, b);
  case DO_POWER: return power(map, a, b);
  case DO_CLIP: return combine(DO_MIN, combine(DO_MAX, a, b, type), c, type);
  case DO_PRELU: return a.real < 0 ? combine(DO_MULTIPLY, a, b, type) : a;
  case DO_ABS: return signbit(a.real) ? negate(a) : a;
  case DO_NEGATE: return negate(a);
  case DO_AND: return whole(a.whole & b.whole);
  case DO_OR: return whole(a.whole | b.whole);
  case DO_XOR: return whole(a.whole ^ b.whole);
  case DO_INVERT: return whole(~a.whole);
  case DO_SHIFT_LEFT: return whole((uint64_t)b.whole < 64 ? (uint64_t)a.whole << b.whole : 0);
  case DO_SHIFT_RIGHT: return whole((uint64_t)b.whole < 64 ? (uint64_t)a.whole >> b.whole : 0);
  case DO_EQUAL: return whole(equal(a, b, type));
  case DO_LESS: return whole(less(a, b, type));
  case DO_LESS_EQUAL: return whole(less(a, b, type) || equal(a, b, type));
  case DO_GREATER: return whole(less(b, a, type));
  case DO_GREATER_EQUAL: return whole(less(b, a, type) || equal(a, b, type));
  case DO_NOT: return whole(a.real == 0);
  case DO_IS_NAN: return whole(isnan(a.real) != 0);
  case DO_IS_INFINITE: return whole(isinf(a.real) && (a.real > 0 ? map->alpha : map->beta) != 0);
  default: return real(function(map->how, a.real, b.real, map->alpha, map->beta));
  }
  // clang-format on
}

#define KERNEL __warp_kernel __warp_bounds(WA__ONNX_THREADS, 4) void

KERNEL onnx_map(const __grid_constant struct wa__onnx_map map) {
  int64_t position = thread_in_grid() * map.share, end = position + map.share;
#pragma nounroll
  for (; position < end && position < map.walk.count; position++) {
    struct offsets at = locate(&map.walk, position);
    put(map.to, map.c.data ? position : at.of[2],
        evaluate(&map, position, get(map.a, at.of[0]), get(map.b, at.of[1]), get(map.c, at.of[2])));
  }
}

/// Whether `x` takes the place of `best`. NaN beats every number, as in NumPy.
PART bool beats(const struct wa__onnx_fold *fold, number x, number best) {
  bool takes_ties = fold->how >= FOLD_LAST_MAX;
  if (isnan(x.real) || isnan(best.real))
    return isnan(x.real) && (takes_ties || !isnan(best.real));
  if (equal(x, best, fold->a.type))
    return takes_ties;
  return less(best, x, fold->a.type) == (fold->how == FOLD_FIRST_MAX || fold->how == FOLD_LAST_MAX);
}

KERNEL onnx_fold(const __grid_constant struct wa__onnx_fold fold) {
  int64_t position = thread_in_grid();
  if (position >= fold.outer.count)
    return;
  struct offsets base = locate(&fold.outer, position);
  const struct wa__axis *run = &fold.inner.axes[0];
  bool finds = fold.how >= FOLD_FIRST_MAX && fold.how <= FOLD_LAST_MIN;
  enum wa__formula step = fold.how == FOLD_PRODUCT ? DO_MULTIPLY
                          : fold.how == FOLD_MAX   ? DO_MAX
                          : fold.how == FOLD_MIN   ? DO_MIN
                                                   : DO_ADD;
  number result = fold.start;
  int64_t found = 0;
  for (int64_t first = 0; first < fold.inner.count; first += run->size) {
    struct offsets at = locate(&fold.inner, first);
#pragma nounroll
    for (int64_t i = 0; i < run->size; i++) {
      number x = get(fold.a, base.of[0] + at.of[0] + (i * run->stride[0]));
      if (fold.b.data)
        x = combine(DO_MULTIPLY, x, get(fold.b, base.of[1] + at.of[1] + (i * run->stride[1])),
                    fold.a.type);
      if (!finds)
        result = combine(step, result, x, fold.a.type);
      else if (first + i == 0 || beats(&fold, x, result))
        result = x, found = first + i;
      if (fold.how == FOLD_RUNNING_SUM)
        put(fold.to, base.of[2] + at.of[2] + (i * run->stride[2]), result);
    }
  }
  if (fold.how == FOLD_MEAN)
    result = real(result.real / (double)fold.inner.count);
  if (fold.how != FOLD_RUNNING_SUM)
    put(fold.to, position, finds ? whole(found) : result);
}

KERNEL onnx_index(const __grid_constant struct wa__onnx_index job) {
  int64_t threads = (int64_t)wa_block_count(0) * wa_thread_count(0);
  for (int64_t position = thread_in_grid(); position < job.walk.count; position += threads) {
    struct offsets at = locate(&job.walk, position);
    bool is_inside = true;
#pragma nounroll
    for (int i = 0; i < job.components; i++) {
      int64_t index = get(job.indices, at.of[1] + (i * job.step)).whole;
      index += index < 0 ? job.axes[i].size : 0;
      is_inside &= index >= 0 && index < job.axes[i].size;
      at.of[0] += is_inside ? index * job.axes[i].stride : 0;
    }
    if (!is_inside)
      job.alarm.words[WA__BAD_INDEX] = job.alarm.node;
    if (!job.scatters)
      put(job.items, at.of[2], is_inside ? get(job.table, at.of[0]) : whole(0));
    else if (is_inside)
      put(job.table, at.of[0],
          combine(job.how, get(job.table, at.of[0]), get(job.items, at.of[2]), job.table.type));
  }
}

KERNEL onnx_pack(const __grid_constant struct wa__onnx_pack job) {
  int64_t blocks = wa_block_count(0), threads = wa_thread_count(0), first = wa_thread_index(0);
  for (int64_t line = wa_block_index(0); line < job.lines; line += blocks) {
    for (int64_t term = first; term < job.terms; term += threads) {
      int64_t to = (line * job.to_line) + term;
      int64_t from = (line * job.from_line) + (term * job.from_term);
      if (job.is_wide)
        ((uint32_t *)job.to)[to] = ((const uint32_t *)job.from)[from];
      else
        ((uint16_t *)job.to)[to] = ((const uint16_t *)job.from)[from];
    }
  }
}
