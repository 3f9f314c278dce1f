// The gradients of flash attention for any GPU, type, strides and size of head.
//
// For the scores a lane has one of the streamed positions; for a gradient, every 32nd column.
#include "nn/attention_tile.h"
#include "nn/transformer_arguments.h"

struct block {
  const struct wa__attention *job;
  float *owned[2]; ///< [size][QUERIES]
  float *weights;  ///< [KEYS][QUERIES]
  float *tile;     ///< [KEYS][pitch]
  int pitch;       ///< Odd, to spread over the banks.
  int mine;        ///< This warp's first of the owned positions.
  int first;       ///< The block's first position.
  struct wa__query_note *notes;
};

PART struct block begin(const struct wa__attention_backward *back, const struct wa__heads *first,
                        const struct wa__heads *second, int count) {
  const struct wa__attention *job = &back->forward;
  uint32_t heads = job->batches * job->heads;
  float *memory = wa_block_memory();
  struct block block = {.job = job,
                        .owned = {memory, memory + (job->size * QUERIES)},
                        .weights = memory + (2 * job->size * QUERIES),
                        .tile = memory + (((2 * job->size) + KEYS) * QUERIES),
                        .pitch = job->size | 1,
                        .mine = (int)(wa_thread_index(0) / 32) * MINE,
                        .first = (int)(wa_block_index(0) / heads) * QUERIES,
                        .notes =
                            back->notes + ((int64_t)(wa_block_index(0) % heads) * back->noted)};
  stage(job, first, block.first, QUERIES, count, block.owned[0], 1, QUERIES);
  stage(job, second, block.first, QUERIES, count, block.owned[1], 1, QUERIES);
  return block;
}

/// Its barriers also order the warps' use of the weights.
PART void stream(const struct block *block, const struct wa__heads *from, int first, int end) {
  wa_block_sync();
  stage(block->job, from, first, KEYS, end, block->tile, block->pitch, 1);
  wa_block_sync();
}

/// The products of the warp's owned rows with row `row` of the tile.
PART floats4 compare(const struct block *block, int which, int row) {
  floats4 sums = 0;
  for (int column = 0; column < block->job->size; column++)
    sums += *(floats4 *)&block->owned[which][(column * QUERIES) + block->mine] *
            block->tile[(row * block->pitch) + column];
  return sums;
}

/// Adds the tile's rows to `result`, each times the weights of its lane.
PART void mix(const struct block *block, floats4 *result, floats4 weights) {
  *(floats4 *)&block->weights[(wa_lane() * QUERIES) + block->mine] = weights;
  wa_block_sync();
  EACH_COLUMN (c, block->job->size)
#pragma unroll 4
    for (int i = 0; i < KEYS; i++)
      result[c] += *(floats4 *)&block->weights[(i * QUERIES) + block->mine] *
                   block->tile[(i * block->pitch) + (c * 32) + wa_lane()];
}

PART void store(const struct block *block, const struct wa__heads *to, int end,
                const floats4 *result, floats4 scale) {
  EACH_QUERY (i) {
    int position = block->first + block->mine + i;
    int64_t row = head_offset(block->job, to) + (position * to->position);
    if (position < end)
      EACH_COLUMN (c, block->job->size)
        store_real(to->data, block->job->type, row + (c * 32) + wa_lane(), result[c][i] * scale[i]);
  }
}

#define KERNEL(name)                                                                               \
  __warp_kernel __warp_bounds(WA__ATTENTION_THREADS, 2) void name(                                 \
      const __grid_constant struct wa__attention_backward back)

/// It is the forward pass, with the keys for values and with each weight times its gradient.
KERNEL(for_queries) {
  const struct wa__attention *job = &back.forward;
  struct block block = begin(&back, &job->q, &back.gradient, job->queries);
  int query = block.first + block.mine, last = block.first + QUERIES + job->reach;
  int end = last < job->keys ? last : job->keys;
  floats4 means, most = -INFINITY, total = 0, result[COLUMNS] = {};
  stream(&block, &job->to, block.first, job->queries);
  EACH_QUERY (i)
    means[i] = compare(&block, 1, block.mine + i)[i];
  for (int key = 0; key < end; key += KEYS) {
    stream(&block, &job->v, key, end);
    floats4 slopes = compare(&block, 1, wa_lane()) - means;
    stream(&block, &job->k, key, end);
    floats4 weights = compare(&block, 0, wa_lane());
    floats4 decay = exponentiate(job, &weights, &most, query, key, end);
    total = (total * decay) + weights;
    EACH_COLUMN (c, job->size)
      result[c] *= decay;
    mix(&block, result, weights * slopes);
  }
  total = warp_sums(total);
  EACH_QUERY (i) {
    if (wa_lane() == 0)
      block.notes[query + i] = (struct wa__query_note){most[i] + log2f(total[i]), means[i]};
  }
  store(&block, &back.to[0], job->queries, result, job->scale / LOG2_E / total);
}

KERNEL(for_keys) {
  const struct wa__attention *job = &back.forward;
  struct block block = begin(&back, &job->k, &job->v, job->keys);
  floats4 keys[COLUMNS] = {}, values[COLUMNS] = {};
  int start = block.first > job->reach ? block.first - job->reach : 0;
  for (int first = start; first < job->queries; first += KEYS) {
    int query = first + wa_lane();
    struct wa__query_note note = block.notes[query < job->queries ? query : 0];
    stream(&block, &job->q, first, job->queries);
    floats4 weights = compare(&block, 0, wa_lane());
    EACH_QUERY (i) {
      bool sees = query < job->queries && block.first + block.mine + i <= query + job->reach;
      weights[i] = sees ? quick_exp2((weights[i] * job->scale) - note.log_total) : 0;
    }
    stream(&block, &back.gradient, first, job->queries);
    floats4 slopes = compare(&block, 1, wa_lane()) - note.mean;
    mix(&block, values, weights);
    stream(&block, &job->q, first, job->queries);
    mix(&block, keys, weights * slopes);
  }
  store(&block, &back.to[1], job->keys, keys, job->scale / LOG2_E);
  store(&block, &back.to[2], job->keys, values, 1);
}
