// Flash attention for any GPU, type, strides and size of head.
//
// A block takes 16 queries of one head past its keys, 32 at a time, and each warp has 4 of the
// queries. For the scores a lane has one key; for the result it has every 32nd column.
#include "nn/attention_tile.h"

__warp_kernel __warp_bounds(WA__ATTENTION_THREADS,
                            3) void attend(const __grid_constant struct wa__attention job) {
  float *queries = wa_block_memory();              // [size][QUERIES]
  float *weights = queries + (job.size * QUERIES); // [KEYS][QUERIES]
  float *tile = weights + (KEYS * QUERIES);        // [KEYS][pitch]: keys, then values
  int pitch = job.size | 1;                        // Odd, to spread over the banks.
  int mine = (int)(wa_thread_index(0) / 32) * MINE;
  // The last queries see the most keys, so their blocks start first.
  int first =
      (int)((wa_block_count(0) - 1 - wa_block_index(0)) / (job.batches * job.heads)) * QUERIES;
  int end = first + QUERIES + job.reach < job.keys ? first + QUERIES + job.reach : job.keys;
  bool works = first + mine < job.queries;
  stage(&job, &job.q, first, QUERIES, job.queries, queries, 1, QUERIES);

  floats4 most = -INFINITY;
  floats4 total = 0; // Of this lane's keys.
  floats4 result[COLUMNS] = {};
  for (int key = 0; key < end; key += KEYS) {
    wa_block_sync();
    stage(&job, &job.k, key, KEYS, end, tile, pitch, 1);
    wa_block_sync();
    floats4 scores = 0;
    if (works)
      for (int column = 0; column < job.size; column++)
        scores +=
            *(floats4 *)&queries[(column * QUERIES) + mine] * tile[(wa_lane() * pitch) + column];

    floats4 decay = exponentiate(&job, &scores, &most, first + mine, key, end);
    total = (total * decay) + scores;
    *(floats4 *)&weights[(wa_lane() * QUERIES) + mine] = scores;

    wa_block_sync();
    stage(&job, &job.v, key, KEYS, end, tile, pitch, 1);
    wa_block_sync();
    if (works)
      EACH_COLUMN (c, job.size) {
        result[c] *= decay;
#pragma unroll 4
        for (int i = 0; i < KEYS; i++)
          result[c] +=
              *(floats4 *)&weights[(i * QUERIES) + mine] * tile[(i * pitch) + (c * 32) + wa_lane()];
      }
  }

  total = warp_sums(total);
  EACH_QUERY (i) {
    int64_t row = head_offset(&job, &job.to) + ((first + mine + i) * job.to.position);
    float scale = 1 / total[i];
    if (first + mine + i < job.queries)
      EACH_COLUMN (c, job.size)
        store_real(job.to.data, job.type, row + (c * 32) + wa_lane(), result[c][i] * scale);
  }
}
