// Makes edges, and sorts them into bundles.
#include "graph.h"

enum { RMAT_EDGES_PER_NODE = 16, SCAN_ITEMS = 1 << 14, POLLS_BEFORE_YIELD = 2000 };

// The executor is a kernel, and a task for each of its warps keeps them all busy. A few are left
// idle, to steal any task that is queued behind another.
long tasks_for(long count) {
  long warps = wa_block_count(0) * wa_thread_count(0) / 32, rows = count / 32 + 1;
  return rows < warps - warps / 32 ? rows : warps - warps / 32;
}

void check_tasks(int result) {
  if (result < 0)
    FAIL(1, "cannot start tasks; raise WA_HEAP");
}

__warp_async uint32_t meet(uint64_t *place, uint32_t done, uint32_t pieces) {
  wa_sync();
  if (wa_lane() == 0 && done) // It releases the task's work to the fence below, in every task.
    __atomic_fetch_add(place, (uint64_t)done << 32, __ATOMIC_RELEASE);
  for (long polls = 0;; polls++) {
    uint64_t now = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (!wa_ballot(now >> 32 != pieces)) {
      __atomic_thread_fence(__ATOMIC_ACQUIRE);
      return wa_broadcast((uint32_t)now);
    }
    if (polls > POLLS_BEFORE_YIELD) // The last task may need this warp.
      await wa_yield();
  }
}

static __warp_async void clear(uint32_t *words, long count) {
  FOR_EACH(i, count) { words[i] = 0; }
}

[[gnu::noinline]] __warp_async void *allocate(long count, long size) {
  long words = (count + SPARE_ITEMS) * size / 4;
  uint32_t *memory = malloc(words * 4);
  if (!memory)
    FAIL(1, "no room for another %ld MB; raise WA_HEAP", words / 250000 + 1);
  PARALLEL(words, clear(memory, words));
  return memory;
}

// RMAT.

static uint64_t mix(uint64_t bits) { // SplitMix64's
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// Each bit of an edge's ends picks a quarter of the matrix, with Graph500's chances: 57, 19, 19, 5.
static __warp_async void draw_edges(struct edge *edges, uint32_t count, int scale) {
  FOR_EACH(i, count) {
    uint32_t from = 0, to = 0, mask = (1U << scale) - 1;
    for (int bit = 0; bit < scale; bit++) {
      uint32_t chance = (mix((i * 32 + bit + 1) * 0x9e3779b97f4a7c15) >> 32) * 100 >> 32;
      from = from << 1 | (chance >= 76);
      to = to << 1 | ((chance >= 57 && chance < 76) || chance >= 95);
    }
    // This scatters the hubs, but for node 0.
    edges[i] =
        (struct edge){(from ^ from >> 11) * 0x9e3779b1 & mask, (to ^ to >> 11) * 0x9e3779b1 & mask};
  }
}

__warp_async struct edge_list make_rmat(int scale, bool is_directed) {
  uint32_t count = RMAT_EDGES_PER_NODE << scale;
  struct edge *edges = await allocate(count, sizeof *edges);
  PARALLEL(count, draw_edges(edges, count, scale));
  return (struct edge_list){
      .edges = edges, .count = count, .nodes = 1U << scale, .is_directed = is_directed};
}

// Prefix sums.

// Sums the task's items, each divided by `unit` and rounded up. The second pass stores them.
static __warp_async void scan_part(uint32_t *items, long count, uint32_t unit, uint32_t *sums,
                                   bool stores) {
  long first = wa_task_index() * SCAN_ITEMS;
  uint32_t sum = sums[wa_task_index()];
  for (long row = first; row < first + SCAN_ITEMS && row < count; row += 32) {
    long i = row + wa_lane();
    uint32_t item = i < count ? (items[i] + unit - 1) / unit : 0, through = wa_scan(item);
    if (stores && i < count)
      items[i] = sum + through - item;
    sum += wa_shuffle(through, 31);
  }
  if (wa_leader())
    sums[wa_task_index()] = sum;
}

// Replaces each item with the sum of those before it.
[[gnu::noinline]] static __warp_async void scan(uint32_t *items, long count, uint32_t unit) {
  long tasks = count / SCAN_ITEMS + 1;
  uint32_t *sums = await allocate(tasks, sizeof *sums);
  for (int pass = 0; pass < 2; pass++) {
    check_tasks(await wa_parallel(tasks, scan_part(items, count, unit, sums, pass)));
    for (uint32_t task = 0, before = 0; pass == 0 && task < tasks; task++) {
      before += sums[task]; // NOLINT(*uninitialized.Assign): the tasks have written it.
      sums[task] = before - sums[task];
    }
  }
  free(sums);
}

// Numbering.

struct numbering {
  uint32_t *marks;  // A bit for each name that an edge has.
  uint32_t *before; // For each word of them, how many are set in the earlier ones.
  long words;
};

static __warp_async void mark_ends(struct edge_list list, struct numbering n) {
  FOR_EACH(i, 2L * list.count) {
    uint32_t name = i % 2 ? list.edges[i / 2].to : list.edges[i / 2].from, bit = 1U << name % 32;
    if (!(__atomic_fetch_or(&n.marks[name / 32], bit, __ATOMIC_RELAXED) & bit))
      ADD(&n.before[name / 32], 1);
  }
}

static uint32_t number_of(struct numbering n, uint32_t name) {
  return n.before[name / 32] + __builtin_popcount(n.marks[name / 32] & ((1U << name % 32) - 1));
}

static __warp_async void rename_ends(struct edge_list list, struct numbering n) {
  FOR_EACH(i, list.count) {
    list.edges[i] = (struct edge){number_of(n, list.edges[i].from), number_of(n, list.edges[i].to)};
  }
  FOR_EACH(word, n.words) {
    for (uint32_t bits = n.marks[word], node = n.before[word]; bits; bits &= bits - 1)
      list.names[node++] = 32 * word + __builtin_ctz(bits);
  }
}

__warp_async void renumber(struct edge_list *list) {
  struct numbering n = {.words = list->nodes / 32 + 1};
  n.marks = await allocate(n.words, sizeof *n.marks);
  n.before = await allocate(n.words + 1, sizeof *n.before);
  PARALLEL(list->count, mark_ends(*list, n));
  await scan(n.before, n.words + 1, 1);
  list->nodes = n.before[n.words];
  list->names = await allocate(list->nodes, sizeof *list->names);
  PARALLEL(list->count + n.words, rename_ends(*list, n));
  free(n.marks);
  free(n.before);
}

// Bundling.

// Counts each edge for its owner, and stores it too if `graph` has bundles.
static __warp_async void deal_edges(struct edge_list list, bool entering, uint32_t *counts,
                                    struct graph graph) {
  FOR_EACH(i, list.count) {
    struct edge edge = list.edges[i];
    int ways = list.is_directed || edge.from == edge.to ? 1 : 2;
    for (int way = 0; way < ways; way++) {
      uint32_t owner = way == entering ? edge.from : edge.to, place = ADD(&counts[owner], 1);
      if (graph.bundles)
        graph.bundles[graph.first[owner] + place / BUNDLE].node[place % BUNDLE] =
            way == entering ? edge.to : edge.from;
    }
  }
}

static __warp_async void fill_up(struct graph graph, const uint32_t *counts) {
  FOR_EACH(node, graph.nodes) {
    for (uint32_t place = counts[node]; place % BUNDLE; place++)
      graph.bundles[graph.first[node] + place / BUNDLE].node[place % BUNDLE] = graph.nodes;
  }
}

[[gnu::noinline]] static __warp_async uint32_t *deal(const struct edge_list *list, bool entering,
                                                     struct graph graph) {
  uint32_t *counts = await allocate(list->nodes + 1L, sizeof *counts);
  PARALLEL(list->count, deal_edges(*list, entering, counts, graph));
  return counts;
}

__warp_async uint32_t *count_edges(const struct edge_list *list, bool entering) {
  return await deal(list, entering, (struct graph){});
}

[[gnu::noinline]] __warp_async struct graph bundle_edges(const struct edge_list *list,
                                                         bool entering) {
  struct graph graph = {.nodes = list->nodes, .first = await count_edges(list, entering)};
  await scan(graph.first, graph.nodes + 1L, BUNDLE);
  graph.bundle_count = graph.first[graph.nodes];
  graph.bundles = await allocate(graph.bundle_count, sizeof *graph.bundles);
  uint32_t *counts = await deal(list, entering, graph);
  PARALLEL(graph.nodes, fill_up(graph, counts));
  free(counts);
  return graph;
}
