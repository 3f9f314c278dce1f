// The gradients of flash attention in f16 and bf16 on Hopper, for heads of up to 128.
//
// A warpgroup owns a box of positions, and one more warp has TMA stream the others past it. Both
// kernels multiply the two pairs of boxes, for the scores and for the gradients of the weights.
//
// FLAGS: -march=sm_90a
#include "nn/hopper/attention_box.h"
#include "nn/transformer_arguments.h"

#include <float.h>

enum { STAGES = WA__FLASH_BACKWARD_STAGES, CONSUMERS = 4 };
static_assert((int)BOX == WA__NOTE_GRAIN);

/// A block's work. The first three members are constants.
struct task {
  wa_dtype type;
  int boxes; ///< Side by side in a head.
  bool owns_keys;
  const struct wa__flash_backward *maps;
  const struct wa__attention *forward;
  int batch, head;
  int first;      ///< The first position that it owns.
  int start, end; ///< Of those that stream past.
  struct wa__query_note *notes;
  box *owned;    ///< [2][boxes]
  box *streamed; ///< [STAGES][2][boxes]
  struct wa__query_note (*streamed_notes)[BOX];
  wa_mbarrier *has_owned;
};

PART float quick_log2(float x) {
#ifdef __NVPTX__
  return __nvvm_lg2_approx_ftz_f(x);
#else
  return log2f(x);
#endif
}

PART void load_pair(const struct task *task, box *to, const wa_tensor_map maps[2], int position,
                    wa_mbarrier *barrier, int more_bytes) {
  wa_mbarrier_expect(barrier, (2 * task->boxes * sizeof(box)) + more_bytes);
  EACH (i, 2 * task->boxes)
    wa_tma_load(to[i], &maps[i / task->boxes],
                (wa_corner){i % task->boxes * BOX, position, task->head, task->batch}, barrier, 1);
}

PART box *boxes_of(const struct task *task, wa_stage stage) {
  return &task->streamed[stage.index * 2 * task->boxes];
}

PART __warp_async void produce(const struct task *task, wa_stage stage) {
  load_pair(task, task->owned, task->maps->owned, task->first, task->has_owned, 0);
  int note_bytes = task->owns_keys ? sizeof *task->streamed_notes : 0;
#pragma nounroll
  for (int at = task->start; wa_uniform(at < task->end); at += BOX, stage = wa_stage_next(stage)) {
    await wa_stage_acquire(stage);
    load_pair(task, boxes_of(task, stage), task->maps->streamed, at, wa_stage_full(stage),
              note_bytes);
    if (wa_uniform(task->owns_keys))
      wa_tma_copy(task->streamed_notes[stage.index], &task->notes[at], note_bytes,
                  wa_stage_full(stage));
  }
}

/// Gives the scores, and the gradients of the weights.
PART __warp_async void compare(const struct task *task, wa_stage stage, float *scores,
                               float *slopes) {
  int boxes = task->boxes;
  await wa_stage_wait(stage);
  start_pairs(task->type, boxes, scores, task->owned, boxes_of(task, stage));
  start_pairs(task->type, boxes, slopes, task->owned + boxes, boxes_of(task, stage) + boxes);
  await wa_wgmma_wait(0, scores, SUMS);
  await wa_wgmma_wait(0, slopes, SUMS);
}

PART uint16_t *row_at(const struct task *task, const struct wa__heads *heads, int position) {
  return (uint16_t *)heads->data + (task->batch * heads->batch) + (task->head * heads->head) +
         (position * heads->position);
}

/// Stores the owned rows that come before `end`, each times its `scale`.
PART void store(const struct task *task, const struct wa__heads *to, int end,
                float result[MAX_BOXES][SUMS], const float scale[2]) {
  EACH (b, task->boxes) {
    EACH (i, SUMS)
      result[b][i] *= scale[ROW_OF(i)];
    EACH (step, STEPS) {
      vector pairs = pack_eight(&result[b][step * 8], task->type);
      EACH (pair, 4) {
        int position = task->first + wa_wgmma_row(2 * pair);
        int column = (b * BOX) + wa_wgmma_column((step * 8) + (pair * 2));
        if (position < end && column < task->forward->size)
          *(uint32_t *)&row_at(task, to, position)[column] = pairs[pair];
      }
    }
  }
}

/// The four threads of a row take every fourth vector.
PART float find_mean(const struct task *task, int query) {
  const uint16_t *result = row_at(task, &task->forward->to, query);
  const uint16_t *gradient = row_at(task, &task->maps->job.gradient, query);
  floats sums = 0;
  EACH (i, 2 * task->boxes) {
    int column = (i * 32) + (wa_lane() % 4 * 8);
    if (query < task->forward->queries && column < task->forward->size)
      sums += unpack(*(const vector *)&result[column], task->type) *
              unpack(*(const vector *)&gradient[column], task->type);
  }
  floats4 half = sums.lo + sums.hi;
  return row_sum(half[0] + half[1] + half[2] + half[3]);
}

/// It is the forward pass, with the keys for values and with each weight times its gradient.
PART __warp_async void consume_keys(const struct task *task, wa_stage stage) {
  const struct wa__attention *forward = task->forward;
  float scores[SUMS], slopes[SUMS], result[MAX_BOXES][SUMS] = {}, means[2], scale[2];
  uint32_t weights[STEPS][4];
  struct softmax softmax = {.most = {-FLT_MAX, -FLT_MAX}};
  EACH (row, 2)
    means[row] = find_mean(task, task->first + wa_wgmma_row(2 * row));
  await wa_mbarrier_wait(task->has_owned, 0);
#pragma nounroll
  for (int key = 0; wa_uniform(key < task->end); key += BOX, stage = wa_stage_next(stage)) {
    await compare(task, stage, scores, slopes);
    hide_later_keys(scores, task->first, key, forward->reach, forward->keys);
    exponentiate(&softmax, scores, forward->scale, task->boxes, result);
    EACH (i, SUMS)
      scores[i] *= slopes[i] - means[ROW_OF(i)];
    round_weights(task->type, weights, scores);
    start_mixing(task->type, task->boxes, result, weights, boxes_of(task, stage));
    await wa_wgmma_wait(0, (float *)result, task->boxes * SUMS);
    wa_stage_release(stage);
  }
  EACH (row, 2) {
    float total = row_sum(softmax.total[row]);
    scale[row] = forward->scale * (1 / LOG2_E) * quick_reciprocal(total);
    // A row's four threads write the same.
    task->notes[task->first + wa_wgmma_row(2 * row)] = (struct wa__query_note){
        (softmax.most[row] * forward->scale) + quick_log2(total), means[row]};
  }
  store(task, &task->maps->job.to[0], forward->queries, result, scale);
}

/// The first row is seen from column `first_seeing` on, and each later row from one further.
PART void hide_earlier_queries(float *scores, int first_seeing) {
  if (wa_uniform(first_seeing + BOX - 1 > 0)) {
    int first = first_seeing + wa_wgmma_row(0) - wa_wgmma_column(0);
    EACH (i, SUMS)
      scores[i] = (i / 4 * 8) + (i % 2) - (ROW_OF(i) * 8) >= first ? scores[i] : -INFINITY;
  }
}

/// Here a row is a key, and a column a query. One past the last query has zeros, and adds nothing.
PART __warp_async void consume_queries(const struct task *task, wa_stage stage) {
  const struct wa__attention *forward = task->forward;
  float scores[SUMS], slopes[SUMS], keys[MAX_BOXES][SUMS] = {}, values[MAX_BOXES][SUMS] = {};
  uint32_t weights[2][STEPS][4];
  await wa_mbarrier_wait(task->has_owned, 0);
#pragma nounroll
  for (int at = task->start; wa_uniform(at < task->end); at += BOX, stage = wa_stage_next(stage)) {
    await compare(task, stage, scores, slopes);
    hide_earlier_queries(scores, task->first - forward->reach - at);
    const struct wa__query_note *notes = task->streamed_notes[stage.index];
    EACH (i, SUMS)
      scores[i] = quick_exp2((scores[i] * forward->scale) - notes[wa_wgmma_column(i)].log_total);
    EACH (i, SUMS)
      slopes[i] = scores[i] * (slopes[i] - notes[wa_wgmma_column(i)].mean);
    round_weights(task->type, weights[0], slopes);
    round_weights(task->type, weights[1], scores);
    start_mixing(task->type, task->boxes, keys, weights[0], boxes_of(task, stage));
    start_mixing(task->type, task->boxes, values, weights[1], boxes_of(task, stage) + task->boxes);
    await wa_wgmma_wait(0, (float *)keys, task->boxes * SUMS);
    await wa_wgmma_wait(0, (float *)values, task->boxes * SUMS);
    wa_stage_release(stage);
  }
  float scale = forward->scale * (1 / LOG2_E);
  store(task, &task->maps->job.to[1], forward->keys, keys, (float[]){scale, scale});
  store(task, &task->maps->job.to[2], forward->keys, values, (float[]){1, 1});
}

/// The blocks with the most to do start first: the last queries, or the first keys.
PART void find_positions(struct task *task) {
  const struct wa__attention *forward = task->forward;
  uint32_t heads = forward->batches * forward->heads, head = wa_block_index(0) % heads;
  task->batch = head / forward->heads;
  task->head = head % forward->heads;
  task->notes = task->maps->job.notes + ((int64_t)head * task->maps->job.noted);
  if (wa_uniform(task->owns_keys)) {
    task->first = wa_block_index(0) / heads * BOX;
    task->start = task->first > forward->reach ? (task->first - forward->reach) / BOX * BOX : 0;
    task->end = forward->queries;
  } else {
    task->first = (wa_block_count(0) - 1 - wa_block_index(0)) / heads * BOX;
    task->end = last_key(task->first + BOX - 1, forward->reach, forward->keys) + 1;
  }
}

PART __warp_async void go_back(const struct wa__flash_backward *maps, wa_dtype type, int boxes,
                               bool owns_keys) {
  static __block_shared wa_pipeline pipeline;
  static __block_shared wa_mbarrier has_owned;
  static __block_shared alignas(16) struct wa__query_note streamed_notes[STAGES][BOX];
  char *memory = wa_block_memory();
  struct task task = {type, boxes, owns_keys, maps, &maps->job.forward, .has_owned = &has_owned};
  task.owned = (box *)(memory + (-(uintptr_t)memory % 1024));
  task.streamed = task.owned + (2 * boxes);
  task.streamed_notes = streamed_notes;
  find_positions(&task);
  int warp = wa_warp_index();
  if (warp == 0)
    wa_mbarrier_init(&has_owned, 1);
  wa_stage stage = wa_pipeline_init(&pipeline, STAGES, 1, CONSUMERS, 1);
  if (warp == CONSUMERS)
    await produce(&task, stage);
  else if (wa_uniform(owns_keys))
    await consume_queries(&task, stage);
  else
    await consume_keys(&task, stage);
}

// Each kernel drives an async function of its own, in which the constants take effect.
#define KERNEL(name, type, boxes, owns_keys, blocks)                                               \
  static __warp_async void run_##name(const struct wa__flash_backward *maps) {                     \
    await go_back(maps, type, boxes, owns_keys);                                                   \
  }                                                                                                \
  __warp_kernel __warp_bounds(WA__FLASH_BACKWARD_THREADS, blocks) void name(                       \
      const __grid_constant struct wa__flash_backward maps) {                                      \
    block_on(run_##name(&maps));                                                                   \
  }

KERNEL(queries_f16_64, WA_F16, 1, false, 3)
KERNEL(queries_bf16_64, WA_BF16, 1, false, 3)
KERNEL(queries_f16_128, WA_F16, 2, false, 1)
KERNEL(queries_bf16_128, WA_BF16, 2, false, 1)
KERNEL(keys_f16_64, WA_F16, 1, true, 2)
KERNEL(keys_bf16_64, WA_BF16, 1, true, 2)
KERNEL(keys_f16_128, WA_F16, 2, true, 1)
KERNEL(keys_bf16_128, WA_BF16, 2, true, 1)
