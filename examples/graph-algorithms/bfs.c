// Breadth-first search. Each level has two steps: one marks the neighbours in a queue of bundles,
// and the other queues the bundles of the nodes that were newly marked.
#include "graph.h"

enum { FEW_BUNDLES = 8 };

struct search {
  struct graph graph;
  uint32_t *seen, *queued; // A bit a node.
  uint32_t *queue;         // It has room for every bundle.
  uint64_t *levels;        // Of each: its nodes above bit 32, and its bundles. Zero at first.
};

// Each lane takes a word of bits, and `words` is a multiple of 32.
static void fill_queue(struct search s, uint32_t words, uint64_t *level) {
  FOR_EACH_ROW(row, words) {
    uint32_t word = row + wa_lane(), fresh = s.seen[word] & ~s.queued[word], bundles = 0;
    if (!wa_ballot(fresh))
      continue;
    s.queued[word] |= fresh;
    const uint32_t *first = s.graph.first + (fresh ? 32L * word : 0);
#pragma unroll
    for (int bit = 0; bit < 32; bit++)
      bundles += (first[bit + 1] - first[bit]) * (fresh >> bit & 1);
    uint64_t through = wa_scan((uint64_t)__builtin_popcount(fresh) << 32 | bundles);
    uint32_t at = wa_lane() == 31 ? ADD(level, through) : 0;
    at = wa_shuffle(at, 31) + (uint32_t)through - bundles;
    for (; wa_ballot(fresh); fresh &= fresh - 1) {
      int bit = __builtin_ctzg(fresh, 0);
      uint32_t from = first[bit], count = first[bit + (fresh != 0)] - from;
      for (uint32_t i = 0; i < FEW_BUNDLES; i++)
        if (i < count)
          s.queue[at + i] = from + i;
      // The whole group helps with a hub.
      for (uint32_t hubs = wa_ballot(count > FEW_BUNDLES); hubs; hubs &= hubs - 1) {
        int lane = __builtin_ctz(hubs);
        uint32_t to = wa_shuffle(at, lane), start = wa_shuffle(from, lane);
        for (uint32_t i = 0, all = wa_broadcast(wa_shuffle(count, lane)); i < all; i += 32)
          s.queue[to + own_item(i, all)] = start + own_item(i, all);
      }
      at += count;
    }
  }
}

// The coming rows are fetched meanwhile. A lane past the end repeats a bundle, which does no harm.
static void mark(struct search s, uint32_t count) {
  if (wa_task_index() * 32 >= count)
    return;
  struct bundle next = s.graph.bundles[s.queue[own_item(wa_task_index() * 32, count)]];
  uint32_t after_next = s.queue[own_item((wa_task_index() + wa_task_count()) * 32, count)];
  FOR_EACH_ROW(row, count) {
    struct bundle bundle = next;
    uint32_t seen[BUNDLE];
    for (int i = 0; i < BUNDLE; i++) // A stale word, from the nearest cache, is good enough.
      seen[i] = __scoped_atomic_load_n(&s.seen[bundle.node[i] / 32], __ATOMIC_RELAXED,
                                       __MEMORY_SCOPE_WRKGRP);
    next = s.graph.bundles[after_next];
    after_next = s.queue[own_item(row + 2 * step, count)];
    for (int i = 0; i < BUNDLE; i++)
      if (!(seen[i] >> bundle.node[i] % 32 & 1))
        __atomic_fetch_or(&s.seen[bundle.node[i] / 32], 1U << bundle.node[i] % 32,
                          __ATOMIC_RELAXED);
  }
}

// The tasks go from level to level together.
static __warp_async void walk(struct search s, uint32_t words, uint32_t source) {
  uint32_t filler = s.graph.nodes;
  FOR_EACH_ROW(row, words) { // A task sets the same words as it then reads.
    uint32_t word = row + wa_lane();
    s.queued[word] = (uint32_t)(word == filler / 32) << filler % 32;
    s.seen[word] = s.queued[word] | (uint32_t)(word == source / 32) << source % 32;
  }
  for (uint32_t depth = 0;; depth++) {
    fill_queue(s, words, &s.levels[depth]);
    await meet();
    uint32_t count = wa_broadcast((uint32_t)s.levels[depth]);
    if (!count)
      return;
    mark(s, count);
    await meet();
  }
}

__warp_async int64_t search(const struct edge_list *list, uint32_t source, long repeats) {
  struct search s = {.graph = await bundle_edges(list, false)};
  uint32_t words = (list->nodes / 1024 + 1) * 32;
  s.seen = await allocate(words, sizeof *s.seen);
  s.queued = await allocate(words, sizeof *s.queued);
  s.queue = await allocate(s.graph.bundle_count, sizeof *s.queue);
  int64_t best_ns = INT64_MAX;
  do {
    free(s.levels);
    s.levels = await allocate(list->nodes + 1L, sizeof *s.levels);
    int64_t start_ns = wa_now();
    PARALLEL(s.graph.bundle_count, walk(s, words, source));
    int64_t ns = wa_now() - start_ns;
    best_ns = ns < best_ns ? ns : best_ns;
  } while (--repeats > 0);
  uint32_t reached = 0;
  for (uint32_t depth = 0; s.levels[depth]; reached += s.levels[depth++] >> 32)
    printf("level %u: %u\n", depth, (uint32_t)(s.levels[depth] >> 32));
  printf("reached %u of %u nodes\n", reached, list->nodes);
  return best_ns;
}
