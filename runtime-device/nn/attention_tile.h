// What the portable attention kernels share: a block has 16 positions of one head, of which each
// warp has 4, and takes them past the others 32 at a time.
#ifndef WA_NN_ATTENTION_TILE_H
#define WA_NN_ATTENTION_TILE_H

#include "nn/element.h"

enum {
  QUERIES = WA__ATTENTION_QUERIES,
  KEYS = WA__ATTENTION_KEYS,
  WARPS = WA__ATTENTION_THREADS / 32,
  MINE = QUERIES / WARPS,
  COLUMNS = WA__ATTENTION_MAX_SIZE / 32,
};

#define EACH_QUERY(i) UNROLL for (int(i) = 0; (i) < MINE; (i)++)
#define EACH_COLUMN(c, size)                                                                       \
  UNROLL for (int(c) = 0; (c) < COLUMNS; (c)++) if (((c) * 32) + wa_lane() < (size))

PART int64_t head_offset(const struct wa__attention *job, const struct wa__heads *heads) {
  uint32_t head = wa_block_index(0) % (job->batches * job->heads);
  return (head / job->heads * heads->batch) + (head % job->heads * heads->head);
}

/// Copies `count` positions from `first` to block memory, with zeros for those from `end` on.
PART void stage(const struct wa__attention *job, const struct wa__heads *from, int first, int count,
                int end, float *to, int row_step, int column_step) {
  int64_t head = head_offset(job, from);
  for (int column = wa_lane(); column < job->size; column += 32)
#pragma unroll
    for (int i = 0; i < count / WARPS; i++) {
      int row = (i * WARPS) + (int)(wa_thread_index(0) / 32);
      int64_t at = head + ((first + row) * from->position) + (column * from->column);
      to[(row * row_step) + (column * column_step)] =
          first + row < end ? load_real(from->data, job->type, at) : 0;
    }
}

/// Turns the scores of the queries from `query` on, with this lane's key of those from `key` on,
/// into weights that are not yet normalised. Gives what the rise of `most` does to earlier weights.
PART floats4 exponentiate(const struct wa__attention *job, floats4 *scores, floats4 *most,
                          int query, int key, int end) {
  floats4 decay;
  EACH_QUERY (i) {
    bool seen = key + wa_lane() < end && key + wa_lane() <= query + i + job->reach;
    float score = seen ? (*scores)[i] * job->scale : -INFINITY;
    float top = fmaxf((*most)[i], score);
#pragma unroll
    for (int distance = 16; distance; distance /= 2)
      top = fmaxf(top, butterfly(top, distance));
    float shift = top == -INFINITY ? 0 : top;
    decay[i] = quick_exp2((*most)[i] - shift);
    (*scores)[i] = quick_exp2(score - shift);
    (*most)[i] = top;
  }
  return decay;
}

PART floats4 warp_sums(floats4 values) {
  EACH_QUERY (i)
#pragma unroll
    for (int distance = 16; distance; distance /= 2)
      values[i] += butterfly(values[i], distance);
  return values;
}

#endif
