#include "nn/arena.h"

#include "nn/pass.h"

#include <stdlib.h>

enum { ALIGNMENT = 256, GROWTH = 1024 };

static bool note(struct wa__arena *arena, size_t bytes) {
  if (arena->count % GROWTH == 0) {
    struct wa__block *blocks = realloc(arena->blocks, (arena->count + GROWTH) * sizeof *blocks);
    if (!blocks)
      return false;
    arena->blocks = blocks;
  }
  arena->blocks[arena->count++] = (struct wa__block){bytes, arena->bytes, SIZE_MAX};
  arena->bytes += bytes;
  return true;
}

wa_buffer *wa__arena_take(wa_pass *pass, size_t bytes, size_t *offset) {
  struct wa__arena *arena = pass->arena;
  bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (!arena->is_planned && !note(arena, bytes))
    return wa__pass_fail(pass, -ENOMEM, "out of memory");
  if (arena->taken == arena->count || arena->blocks[arena->taken].bytes != bytes)
    return wa__pass_fail(pass, -EPROTO, "the tensors are not those that were planned for");
  *offset = arena->blocks[arena->taken++].offset;
  return wa_buffer_retain(arena->buffer);
}

void wa__arena_give_back(struct wa__arena *arena, size_t block) {
  if (!arena->is_planned)
    arena->blocks[block].end = arena->count;
}

struct wa__gap wa__arena_gap(const struct wa__arena *arena) {
  struct wa__gap best = {};
  size_t start = 0;
  for (size_t i = 0; arena->is_planned && i <= arena->count; i++) {
    const struct wa__block *block = i < arena->count ? &arena->blocks[arena->order[i]] : nullptr;
    if (block && (arena->order[i] >= arena->taken || block->end < arena->taken))
      continue;
    size_t end = block ? block->offset : arena->bytes;
    if (end > start + best.bytes)
      best = (struct wa__gap){(char *)wa_buffer_data(arena->buffer) + start, end - start};
    start = block ? block->offset + block->bytes : start;
  }
  return best;
}

static void measure(struct wa__arena *arena, size_t *ending_bytes) {
  size_t bytes = 0;
  for (size_t i = 0; i < arena->count; i++) {
    const struct wa__block *block = &arena->blocks[i];
    bytes += block->bytes - ending_bytes[i];
    if (block->end < arena->count)
      ending_bytes[block->end] += block->bytes;
    arena->live_bytes = bytes > arena->live_bytes ? bytes : arena->live_bytes;
  }
}

static int larger_first(const void *left, const void *right, void *context) {
  const struct wa__block *blocks = context;
  size_t a = *(const size_t *)left, b = *(const size_t *)right;
  if (blocks[a].bytes != blocks[b].bytes)
    return blocks[a].bytes > blocks[b].bytes ? -1 : 1;
  return (a > b) - (a < b);
}

/// Puts block `order[placed]` into the lowest gap between those that are in use along with it. The
/// blocks before it in `order` are sorted by their offsets, and it joins them.
static void place(struct wa__arena *arena, size_t *order, size_t placed) {
  size_t index = order[placed], offset = 0;
  struct wa__block *block = &arena->blocks[index];
  for (size_t i = 0; i < placed; i++) {
    const struct wa__block *other = &arena->blocks[order[i]];
    if (other->offset >= offset + block->bytes)
      break;
    if (index < other->end && order[i] < block->end && other->offset + other->bytes > offset)
      offset = other->offset + other->bytes;
  }
  block->offset = offset;
  arena->bytes = offset + block->bytes > arena->bytes ? offset + block->bytes : arena->bytes;
  for (; placed && arena->blocks[order[placed - 1]].offset > offset; placed--)
    order[placed] = order[placed - 1];
  order[placed] = index;
}

bool wa__arena_plan(struct wa__arena *arena) {
  size_t *work = arena->count <= WA__MOST_BLOCKS ? calloc(arena->count + 1, sizeof *work) : nullptr;
  if (!work)
    return false;
  measure(arena, work);
  for (size_t i = 0; i < arena->count; i++)
    work[i] = i;
  qsort_r(work, arena->count, sizeof *work, larger_first, arena->blocks);
  arena->bytes = 0;
  for (size_t i = 0; i < arena->count; i++)
    place(arena, work, i);
  size_t roomy = arena->live_bytes + (arena->live_bytes / 5 / ALIGNMENT * ALIGNMENT);
  arena->bytes = roomy > arena->bytes ? roomy : arena->bytes;
  arena->order = work;
  return arena->is_planned = true;
}
