// Small products of f32, whose time is that of a few trips to memory. A thread sums a patch of
// 4 x 4 straight from the operands, so there is no barrier; that suits the CPU at any size.
#include "nn/gemm_small.h"
#include "nn/element.h"

#define EACH(i) _Pragma("unroll") for (int(i) = 0; (i) < 4; (i)++)

/// Four lines by four of k.
struct square {
  floats4 at_k[4];
};

/// Past the last line any will do, as its sums are not stored. Past the end of k it reads zeros.
PART struct square load(const struct wa__gemm_lines *lines, const float *from, int line, int k,
                        int end_k) {
  struct square square;
  int last = lines->count - 1;
  if (!lines->has_whole_quads) {
    EACH (i)
      EACH (j) {
        int64_t at = __builtin_elementwise_min(line + j, last) * lines->line;
        square.at_k[i][j] = k + i < end_k ? from[at + ((k + i) * lines->k)] : 0;
      }
  } else if (lines->across) {
    EACH (i)
      square.at_k[i] = k + i < end_k ? *(const floats4 *)&from[line + ((k + i) * lines->k)] : 0;
  } else {
    EACH (j) {
      int64_t at = __builtin_elementwise_min(line + j, last) * lines->line;
      floats4 quad = *(const floats4 *)&from[at + k];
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
  int end_k = row < work->a.count ? work->k : 0;
  struct patch sums = {};
#pragma nounroll
  for (int k = 4 * (int)wa_thread_index(0); k < end_k; k += 4 * (int)wa_thread_count(0)) {
    struct square rows = load(&work->a, a, row, k, end_k);
    struct square columns = load(&work->b, b, column, k, end_k);
    EACH (i)
      EACH (j)
        sums.rows[j] += rows.at_k[i][j] * columns.at_k[i];
  }
  return sums;
}

/// So that storing takes no branch, columns past the last are stored in its place, before it.
PART void store_row(const struct wa__gemm_output *output, int row, int column, floats4 sums) {
  int64_t start = (wa_block_index(1) * output->batch) + (row * output->row);
  const float *bias = output->bias, *addend = output->addend;
  int last = output->n - 1;
  sums *= output->alpha;
  EACH (j) {
    int at = __builtin_elementwise_min(column + j, last);
    float sum = bias ? sums[j] + bias[at] : sums[j];
    sum = output->activation == WA__GEMM_RELU && sum < 0 ? 0 : sum;
    sums[j] = addend ? sum + addend[start + at] : sum;
  }
  EACH (j)
    ((float *)output->c)[start + __builtin_elementwise_min(column + 3 - j, last)] = sums[3 - j];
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
    floats4 even = i < 2 ? sums.rows[0] : sums.rows[2], odd = i < 2 ? sums.rows[1] : sums.rows[3];
    store_row(&work.output, row + i, column, i % 2 ? odd : even);
  }
}
