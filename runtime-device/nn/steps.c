// Kernels for a training step's two ends: choosing its batch, and updating the parameters.
//
// As in CUDA, lanes do not rejoin after a branch here, which would cost votes and calls.
// FLAGS: -fplugin-arg-warpasync-runtime
#include "nn/element.h"
#include "nn/step_arguments.h"

#define KERNEL(name, arguments)                                                                    \
  __warp_kernel __warp_bounds(WA__MAP_THREADS,                                                     \
                              4) void name(const __grid_constant struct arguments job)

/// The number at `index` in the SplitMix64 sequence that starts from `seed`.
PART uint64_t draw(uint64_t seed, uint64_t index) {
  uint64_t x = seed + ((index + 1) * 0x9e3779b97f4a7c15);
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

KERNEL(draw_uniform, wa__drawing) {
  int64_t i = thread_in_grid();
  float part = (float)(uint32_t)(draw(draw(job.seed, 0), i) >> 40) * 0x1p-24F;
  if (i < job.count)
    job.to[i] = fmaf(part, job.high - job.low, job.low);
}

/// A Feistel network permutes a range of up to four times the examples. Following it until it comes
/// back among them permutes those, with no table to keep or to save.
PART uint64_t shuffled(const struct wa__batching *job, uint64_t epoch, uint64_t index) {
  uint64_t key = draw(draw(job->seed, 1), epoch), mask = ((uint64_t)1 << job->half_bits) - 1;
  do {
#pragma nounroll
    for (int round = 0; round < 6; round++) {
      uint64_t low = index & mask, high = index >> job->half_bits;
      index = low << job->half_bits | ((high ^ draw(key, (low * 8) + round)) & mask);
    }
  } while (index >= (uint64_t)job->examples);
  return index;
}

KERNEL(take_batch, wa__batching) {
  int64_t step = job.progress->step, epoch = step / job.epoch_steps, row = wa_block_index(0);
  int64_t example = ((step - (epoch * job.epoch_steps)) * job.whole_batch) + job.first + row;
  if (job.half_bits)
    example = (int64_t)shuffled(&job, epoch, example);
  int64_t threads = wa_thread_count(0);
#pragma nounroll
  for (int64_t i = (wa_block_index(1) * threads) + wa_thread_index(0); i < job.walk.count;
       i += wa_block_count(1) * threads) {
    int64_t to = (row * job.walk.count) + i;
    int64_t from = (example * job.example_step) + locate(&job.walk, i).of[0];
    if (job.item_bytes == 4)
      ((uint32_t *)job.to)[to] = ((const uint32_t *)job.from)[from];
    else if (job.item_bytes == 1)
      ((uint8_t *)job.to)[to] = ((const uint8_t *)job.from)[from];
    else if (job.item_bytes == 2)
      ((uint16_t *)job.to)[to] = ((const uint16_t *)job.from)[from];
    else
      ((uint64_t *)job.to)[to] = ((const uint64_t *)job.from)[from];
  }
}

KERNEL(log_loss, wa__logging) {
  struct wa__progress progress = job.book->progress;
  float loss = *job.loss / job.ranks;
  if (progress.stopped)
    return;
  job.book->losses[progress.taken] = loss;
  progress.pace = job.book->paces[progress.taken];
  progress.stopped = !isfinite(loss);
  progress.taken += !progress.stopped;
  progress.step += !progress.stopped;
  job.book->progress = progress;
}

enum { SHARE = WA__PIECE_ELEMENTS / WA__MAP_THREADS };

#define EACH(k) _Pragma("unroll") for (int(k) = 0; (k) < SHARE; (k)++)

/// All loads come before the first store, so that they overlap.
KERNEL(update, wa__update) {
  struct wa__piece piece = job.pieces[wa_block_index(0)];
  struct wa__progress progress = *job.progress;
  uint32_t start = wa_thread_index(0);
  floats4 value, gradient, first = 0, second = 0;
  EACH (k) {
    uint32_t i = __builtin_elementwise_min(start + (k * WA__MAP_THREADS), piece.count - 1);
    value[k] = piece.value[i];
    gradient[k] = piece.gradient[i];
    first[k] = piece.first ? piece.first[i] : 0;
    second[k] = piece.second ? piece.second[i] : 0;
  }
  gradient = (gradient * job.gradient_scale) + (job.decay * value);
  floats4 direction;
  if (piece.second) {
    first += job.fresh1 * (gradient - first);
    second = (job.beta2 * second) + (job.fresh2 * gradient * gradient);
    EACH (k)
      direction[k] = first[k] / ((sqrtf(second[k]) / progress.pace.root) + job.epsilon);
  } else {
    direction = first = (job.momentum * first) + gradient;
  }
  value = (value * progress.pace.shrink) - (progress.pace.size * direction);
  EACH (k) {
    uint32_t i = start + (k * WA__MAP_THREADS);
    if (i >= piece.count || progress.stopped)
      return;
    piece.value[i] = value[k];
    if (piece.first)
      piece.first[i] = first[k];
    if (piece.second)
      piece.second[i] = second[k];
  }
}
