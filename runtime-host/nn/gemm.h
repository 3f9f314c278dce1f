// Matrix products: chooses a kernel for the device, the types and the shape.
#ifndef WA_NN_GEMM_H
#define WA_NN_GEMM_H

#include "nn/gemm_types.h"

#include <warpasync/host.h>

/// c = activation(alpha * a * b + bias) + addend, where a is m x k, b is k x n and c is m x n.
///
/// Sums are in f32, or for WA__GEMM_I8 in i32, and the result is rounded once. Members that are
/// left zero ask for nothing. Strides are in elements and not negative; `c` overlaps neither `a`
/// nor `b`. The fastest kernels need addresses and strides that are multiples of 16 bytes.
struct wa__gemm {
  int64_t m, n, k;
  int64_t batch; ///< 0 means 1.

  /// Of `a` and `b`. With WA__GEMM_I4 it is that of `b` alone, and `a` is f16.
  enum wa__gemm_type type;
  /// Of `c`, `bias` and `addend`: WA__GEMM_F32, or the type of `a`. For WA__GEMM_I8 it is
  /// WA__GEMM_F32 or WA__GEMM_I32, which allows no `alpha` or activation.
  enum wa__gemm_type output;

  /// Element (row, column) of batch i is at data[i * batch + row * row + column * column]. So a
  /// Linear layer's weight[n][k] is b = {weight, .row = 1, .column = k}.
  struct wa__gemm_operand a, b;
  void *c;
  int64_t c_row, c_batch; ///< Its columns are adjacent.

  float alpha;      ///< 0 means 1.
  const void *bias; ///< n values.
  enum wa__gemm_activation activation;
  const void *addend; ///< Laid out as `c`, which it may be.

  /// With WA__GEMM_I4, `b.data` is uint8_t[n][k / 2], aligned to 16, and its strides are unused.
  /// Weight (i, j) is (nibble - 8) * scales[j][i / group], and an even i has the low nibble.
  const void *scales; ///< _Float16[n][k / group].
  int64_t group;      ///< A multiple of 32 that divides k.

  int splits; ///< Into how many parts k is cut, each for blocks of its own. 0 leaves the choice.
  /// NULL, or the pass that the operation joins at once, which then lends the parts their memory.
  /// If it has an arena, there are no more parts than have room in that.
  struct wa_pass *pass;
};

/// The kernels, of which a Hopper one is named for its tile.
enum wa__gemm_kernel {
  WA__GEMM_TILES,
  WA__GEMM_SMALL, ///< Of f32, with no activation but ReLU.
  WA__GEMM_FEW,
  WA__GEMM_128X256,
  WA__GEMM_128X192,
  WA__GEMM_128X128,
  WA__GEMM_128X64,
  WA__GEMM_64X64,
  WA__GEMM_KERNELS,
};

/// For tests and tuning: wa__gemm() with the `wanted` kernel, or for WA__GEMM_KERNELS with any. The
/// Hopper ones run on the CPU too. It fails with -ENOTSUP if the kernel does not suit the device or
/// the product.
wa_op *wa__gemm_with(int device, const struct wa__gemm *product, enum wa__gemm_kernel wanted);

/// The product as an operation for `device`. It fails with -EINVAL for types that do not go
/// together, or for an m, n, k or batch that is negative or above 2^31 - 1024.
wa_op *wa__gemm(int device, const struct wa__gemm *product);

#endif
