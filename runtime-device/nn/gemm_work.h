// What the host tells the kernels of a matrix product.
#ifndef WA_NN_GEMM_WORK_H
#define WA_NN_GEMM_WORK_H

#include "nn/gemm_types.h"

#include <warpasync/tensor_map.h>

/// A stack of m x n matrices, and what happens to a sum on its way there.
struct wa__gemm_output {
  void *c;
  const void *bias, *addend;
  int64_t row, batch;
  int32_t m, n;
  enum wa__gemm_type type;
  enum wa__gemm_activation activation;
  float alpha;
  bool from_integers;
};

/// An operand as `lines` of k elements: the rows of a, or the columns of b.
struct wa__gemm_lines {
  const void *data;
  int64_t line, k, batch; ///< Strides, in elements.
  enum wa__gemm_type type;
  int32_t count;
  bool across;          ///< Neighbouring lines are closer than neighbours in a line.
  bool aligned;         ///< Elements are adjacent that way, and all else is a multiple of 16 bytes.
  bool has_whole_quads; ///< It is aligned, and has a multiple of 4 elements that way.
};

/// Divides numbers below 2^31 by `value`, with a multiplication and a shift.
struct wa__gemm_divisor {
  uint32_t value, factor, shift;
};

/// The k axis is cut into `splits` parts of `split_k`. Each part of each batch gives one matrix of
/// the output, and none is empty unless k is 0.
struct wa__gemm_work {
  struct wa__gemm_output output;
  struct wa__gemm_lines a, b;
  const void *scales;
  struct wa__gemm_divisor group;
  int32_t groups; ///< In a line.
  int32_t k, split_k;
  int32_t slice_k; ///< What fits in 128 bytes.
  struct wa__gemm_divisor splits;

  // Tiles are numbered down each column of a band of rows, so that those which run together share
  // operands in the L2 cache.
  uint32_t tiles; ///< In all matrices.
  struct wa__gemm_divisor matrix_tiles, band_tiles;
  uint32_t whole_bands;
  struct wa__gemm_divisor last_height; ///< Of the band after those.
};

/// Adds up the parts of a product that was split.
struct wa__gemm_parts {
  struct wa__gemm_output output;
  const void *sums; ///< [batch][splits][m][row]
  int64_t row;      ///< A multiple of 4.
  uint32_t quads;   ///< Of sums, in one part of all batches.
  int32_t splits;
};

/// The maps have boxes of 128 bytes by 64 rows for the operands, and by 16 rows for the output.
struct wa__gemm_mapped {
  wa_tensor_map a, b, c;
  struct wa__gemm_work work;
  bool c_is_mapped;
};

enum {
  WA__GEMM_THREADS = 256, ///< Of the portable kernels.
  WA__GEMM_SMALL_THREADS = 128,
  WA__GEMM_TILE = 128,
  WA__GEMM_BAND = 8,
  WA__GEMM_FEW_ROWS = 4, ///< The tile of the kernel for few rows.
  WA__GEMM_FEW_COLUMNS = 16,
};

// A Hopper kernel has as many stages as fit beside its buffers for the output.
#define WA__GEMM_STAGES(rows, columns)                                                             \
  ((rows) + (columns) <= 192 ? 8 : 192 * 8 / ((rows) + (columns)))
#define WA__GEMM_SHARED_BYTES(rows, columns)                                                       \
  ((WA__GEMM_STAGES(rows, columns) * ((rows) + (columns)) * 128) + ((rows) * 256) + 2048)

#endif
