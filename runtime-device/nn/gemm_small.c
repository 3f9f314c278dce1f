// Small products of f32, whose time is that of a few trips to memory. A thread sums a patch of
// 4 x 4 straight from the operands, so there is no barrier; that suits the CPU at any size.
//
// As in CUDA, lanes do not rejoin after a branch here, which would cost votes and calls.
// FLAGS: -fplugin-arg-warpasync-runtime
#include "nn/element.h"
#include "nn/gemm_work.h"

#define EACH(i) _Pragma("unroll") for (int(i) = 0; (i) < 4; (i)++)

typedef int integers4 __attribute__((ext_vector_type(4)));

PART int least(int a, int b) { return __builtin_elementwise_min(a, b); }

/// Four lines by four of k.
struct square {
  floats4 at_k[4];
};

/// Every address is kept inside the operand, so that no load waits behind a branch. Sums past the
/// last line are not stored, and what lies past the end of k is replaced later.
PART struct square load(const struct wa__gemm_lines *lines, const float *from, int line, int k,
                        int last_k) {
  struct square square;
  int last = lines->count - 1;
  if (!lines->has_whole_quads) {
    EACH (i)
      EACH (j)
        square.at_k[i][j] =
            from[(least(line + j, last) * lines->line) + (least(k + i, last_k) * lines->k)];
  } else if (lines->across) {
    EACH (i)
      square.at_k[i] =
          *(const floats4 *)&from[least(line, last - 3) + (least(k + i, last_k) * lines->k)];
  } else {
    EACH (j) {
      floats4 quad =
          *(const floats4 *)&from[(least(line + j, last) * lines->line) + least(k, last_k - 3)];
      EACH (i)
        square.at_k[i][j] = quad[i];
    }
  }
  return square;
}

struct patch {
  floats4 rows[4];
};

PART struct patch sum_share(const struct wa__gemm_work *work, int row, int column) {
  const float *a = (const float *)work->a.data + (wa_block_index(1) * work->a.batch);
  const float *b = (const float *)work->b.data + (wa_block_index(1) * work->b.batch);
  struct patch sums = {};
#pragma nounroll
  for (int first = 0; first < work->k; first += 4 * (int)wa_thread_count(0)) {
    int k = first + (4 * (int)wa_thread_index(0));
    struct square rows = load(&work->a, a, row, k, work->k - 1);
    struct square columns = load(&work->b, b, column, k, work->k - 1);
    EACH (i)
      EACH (j) {
        floats4 more = sums.rows[j] + (rows.at_k[i][j] * columns.at_k[i]);
        sums.rows[j] = (integers4)(k + i) < work->k ? more : sums.rows[j];
      }
  }
  return sums;
}

PART floats4 load_row(const float *from, int column, int last) {
  floats4 row;
  EACH (j)
    row[j] = from[least(column + j, last)];
  return row;
}

/// So that storing takes no branch, columns past the last are stored in its place, before it.
PART void store_row(const struct wa__gemm_output *output, int row, int column, floats4 sums) {
  int64_t start = (wa_block_index(1) * output->batch) + (row * output->row);
  int last = output->n - 1;
  sums *= output->alpha;
  if (output->bias)
    sums += load_row(output->bias, column, last);
  sums = (sums < 0) & -(output->activation == WA__GEMM_RELU) ? (floats4)0 : sums;
  if (output->addend)
    sums += load_row((const float *)output->addend + start, column, last);
  EACH (j)
    ((float *)output->c)[start + least(column + 3 - j, last)] = sums[3 - j];
}

/// The threads of a block along x, which are a power of 2 up to 32, share out a patch's k.
__warp_kernel __warp_bounds(WA__GEMM_SMALL_THREADS,
                            4) void gemm_small(const __grid_constant struct wa__gemm_work work) {
  uint32_t index = (wa_block_index(0) * wa_thread_count(1)) + wa_thread_index(1);
  uint32_t across = (work.b.count + 3) / 4, shares = wa_thread_count(0);
  int row = (int)(index / across * 4), column = (int)(index % across * 4);
  struct patch sums = sum_share(&work, row, column);
#pragma nounroll
  for (uint32_t distance = 1; distance < shares; distance *= 2)
    EACH (i)
      EACH (j)
        sums.rows[i][j] += butterfly(sums.rows[i][j], (int)distance);
#pragma nounroll
  for (uint32_t first = 0; first < 4; first += shares) {
    int i = (int)(first + wa_thread_index(0));
    if (i >= 4 || row + i >= work.a.count)
      return;
    floats4 own = sums.rows[0];
    EACH (j)
      own = (integers4)i == j ? sums.rows[j] : own;
    store_row(&work.output, row + i, column, own);
  }
}
