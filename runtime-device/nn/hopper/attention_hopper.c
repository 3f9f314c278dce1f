// Flash attention in f16 and bf16 on Hopper, for heads of up to 128.
//
// One warp has TMA bring keys and values through a pipeline, 64 positions a stage. Each of two
// warpgroups takes 64 queries past them. While one works on a softmax, the others of its
// multiprocessor keep the tensor cores busy, which beats overlapping the two within a warpgroup.
//
// FLAGS: -march=sm_90a
#include "nn/hopper/attention_box.h"

#include <float.h>

enum { GROUPS = WA__FLASH_GROUPS, STAGES = WA__FLASH_STAGES };
static_assert(GROUPS <= STAGES, "a warpgroup does not release the stages that it has no use for");

/// A block's work. The first two members are constants.
struct task {
  wa_dtype type;
  int boxes; ///< Side by side in a head.
  const struct wa__flash *job;
  int batch, head, first_query;
  box *queries, *results; ///< [GROUPS][boxes]
  box *keys, *values;     ///< [STAGES][boxes]
  wa_mbarrier *has_queries;
};

PART int stages_of(const struct task *task, int group) {
  int query = task->first_query + (group * BOX) + BOX - 1;
  return (last_key(query, task->job->reach, task->job->keys) / BOX) + 1;
}

PART void load(const struct task *task, box *to, const wa_tensor_map *map, int position,
               wa_mbarrier *barrier) {
  EACH (b, task->boxes)
    wa_tma_load(to[b], map, (wa_corner){b * BOX, position, task->head, task->batch}, barrier, 1);
}

PART __warp_async void produce(const struct task *task, wa_stage stage) {
  int boxes = task->boxes;
  wa_mbarrier_expect(task->has_queries, GROUPS * boxes * sizeof(box));
  EACH (group, GROUPS)
    load(task, &task->queries[group * boxes], &task->job->q, task->first_query + (group * BOX),
         task->has_queries);
  int stages = stages_of(task, GROUPS - 1);
#pragma nounroll
  for (int i = 0; wa_uniform(i < stages); i++, stage = wa_stage_next(stage)) {
    await wa_stage_acquire(stage);
    wa_mbarrier_expect(wa_stage_full(stage), 2 * boxes * sizeof(box));
    load(task, &task->keys[stage.index * boxes], &task->job->k, i * BOX, wa_stage_full(stage));
    load(task, &task->values[stage.index * boxes], &task->job->v, i * BOX, wa_stage_full(stage));
  }
}

/// What a consumer thread keeps for its two queries.
struct state {
  float scores[SUMS];
  uint32_t weights[STEPS][4];
  float result[MAX_BOXES][SUMS];
  struct softmax softmax;
};

/// Each warp stores its own rows.
PART __warp_async void store(const struct task *task, struct state *state, int warp) {
  float scale[2];
  EACH (row, 2)
    scale[row] = quick_reciprocal(row_sum(state->softmax.total[row]));
  EACH (b, task->boxes) {
    char *to = task->results[(warp / 4 * task->boxes) + b];
    EACH (i, SUMS)
      state->result[b][i] *= scale[ROW_OF(i)];
    EACH (step, STEPS) {
      vector pairs = pack_eight(&state->result[b][step * 8], task->type);
      EACH (pair, 4) {
        int i = (step * 8) + (pair * 2);
        *(uint32_t *)&to[wa_swizzle((wa_wgmma_row(i) * 128) + (wa_wgmma_column(i) * 2))] =
            pairs[pair];
      }
    }
    int query = task->first_query + (warp * WA__FLASH_STORED_ROWS);
    wa_tma_store(&task->job->to, (wa_corner){b * BOX, query, task->head, task->batch},
                 to + (warp % 4 * WA__FLASH_STORED_ROWS * 128));
  }
  await wa_tma_store_wait(0);
}

/// Starts to copy a stage to the cache.
PART void keep(const struct task *task, wa_stage stage, int position) {
  EACH (b, task->boxes) {
    wa_corner corner = {b * BOX, position, task->head, task->batch};
    wa_tma_store(&task->job->kept[0], corner, task->keys[(stage.index * task->boxes) + b]);
    wa_tma_store(&task->job->kept[1], corner, task->values[(stage.index * task->boxes) + b]);
  }
}

PART __warp_async void consume(const struct task *task, wa_stage stage, int warp) {
  int group = warp / 4, boxes = task->boxes;
  int query = task->first_query + (group * BOX);
  struct state state = {.softmax.most = {-FLT_MAX, -FLT_MAX}};
  float *result = (float *)state.result;
  await wa_mbarrier_wait(task->has_queries, 0);
  int stages = stages_of(task, group);
#pragma nounroll
  for (int i = 0; wa_uniform(i < stages); i++, stage = wa_stage_next(stage)) {
    await wa_stage_wait(stage);
    // The stage at this warpgroup's own positions is its last, and too late to be filled again.
    if (wa_uniform(task->job->keeps && warp % 4 == 0 && i * BOX == query))
      keep(task, stage, query);
    start_pairs(task->type, boxes, state.scores, &task->queries[group * boxes],
                &task->keys[stage.index * boxes]);
    await wa_wgmma_wait(0, state.scores, SUMS);
    hide_later_keys(state.scores, query, i * BOX, task->job->reach, task->job->keys);
    exponentiate(&state.softmax, state.scores, task->job->scale, boxes, state.result);
    round_weights(task->type, state.weights, state.scores);
    start_mixing(task->type, boxes, state.result, state.weights,
                 &task->values[stage.index * boxes]);
    await wa_wgmma_wait(0, result, boxes * SUMS);
    wa_stage_release(stage);
  }
  await store(task, &state, warp);
}

/// Heads go in sets whose keys and values fit in L2. Within a set the last queries, which see the
/// most keys, start first.
PART void find_queries(struct task *task) {
  const struct wa__flash *job = task->job;
  uint32_t blocks = (job->queries + (GROUPS * BOX) - 1) / (GROUPS * BOX);
  uint32_t earlier = wa_block_index(0) / (job->together * blocks) * job->together;
  uint32_t left = (job->batches * job->heads) - earlier;
  uint32_t set = left < (uint32_t)job->together ? left : job->together;
  uint32_t within = wa_block_index(0) - (earlier * blocks);
  uint32_t head = earlier + (within % set);
  task->batch = head / job->heads;
  task->head = head % job->heads;
  task->first_query = (blocks - 1 - (within / set)) * GROUPS * BOX;
}

PART __warp_async void attend(const struct wa__flash *job, wa_dtype type, int boxes) {
  static __block_shared wa_pipeline pipeline;
  static __block_shared wa_mbarrier has_queries;
  char *memory = wa_block_memory();
  struct task task = {.type = type, .boxes = boxes, .job = job, .has_queries = &has_queries};
  task.queries = (box *)(memory + (-(uintptr_t)memory % 1024));
  task.results = task.queries + (GROUPS * boxes);
  task.keys = task.results + (GROUPS * boxes);
  task.values = task.keys + (STAGES * boxes);
  int warp = wa_warp_index();
  if (warp == GROUPS * 4) {
    wa_tma_prefetch(&job->q);
    wa_tma_prefetch(&job->k);
    wa_tma_prefetch(&job->v);
    wa_tma_prefetch(&job->to);
  }
  find_queries(&task);
  if (warp == 0)
    wa_mbarrier_init(&has_queries, 1);
  wa_stage stage = wa_pipeline_init(&pipeline, STAGES, 1, GROUPS * 4, 1);
  if (warp == GROUPS * 4)
    await produce(&task, stage);
  else
    await consume(&task, stage, warp);
}

// Each kernel drives an async function of its own, in which the constants take effect.
#define KERNEL(name, type, boxes, blocks)                                                          \
  static __warp_async void run_##name(const struct wa__flash *job) {                               \
    await attend(job, type, boxes);                                                                \
  }                                                                                                \
  __warp_kernel __warp_bounds(WA__FLASH_THREADS,                                                   \
                              blocks) void name(const __grid_constant struct wa__flash job) {      \
    block_on(run_##name(&job));                                                                    \
  }

KERNEL(attend_f16_64, WA_F16, 1, 2)
KERNEL(attend_bf16_64, WA_BF16, 1, 2)
KERNEL(attend_f16_128, WA_F16, 2, 1)
KERNEL(attend_bf16_128, WA_BF16, 2, 1)
