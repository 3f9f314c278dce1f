// What the parts of graph-algorithms share.
#ifndef GRAPH_H
#define GRAPH_H

#include <stdio.h>
#include <stdlib.h>
#include <warpasync.h>

enum { BUNDLE = 8, SPARE_ITEMS = 128, MOST_NODES = INT32_MAX, MOST_EDGES = 1 << 30 };

struct edge {
  uint32_t from, to;
};

struct edge_list {
  struct edge *edges;
  uint32_t count, nodes;
  bool is_directed;
  uint32_t first_name; // What the input calls node 0, unless there are `names`.
  uint32_t *names;     // Ascending.
};

// Some neighbours of one node. A node's last bundle is filled up with the number `nodes`. A lane
// takes a bundle at a time, so all have equal work, however unequal the degrees are.
struct bundle {
  _Alignas(16) uint32_t node[BUNDLE];
};

struct graph {
  uint32_t nodes, bundle_count;
  uint32_t *first; // Node v has the bundles from first[v] up to first[v + 1].
  struct bundle *bundles;
};

// read.c
__warp_async struct edge_list read_edges(const char *path, bool is_directed);

// graph.c
__warp_async struct edge_list make_rmat(int scale, bool is_directed);

/// Numbers the nodes that have edges from 0 on, and keeps their names.
__warp_async void renumber(struct edge_list *list);

/// The edges that leave or enter each node, in an array of `nodes + 1`.
__warp_async uint32_t *count_edges(const struct edge_list *list, bool entering);
__warp_async struct graph bundle_edges(const struct edge_list *list, bool entering);

/// Zeroed memory, or the end of the program. SPARE_ITEMS more follow, so loops may run to a whole
/// row.
__warp_async void *allocate(long count, long size);

/// Runs `body` on enough tasks for `count` items, and waits.
#define PARALLEL(count, body) check_tasks(await wa_parallel(tasks_for(count), body))
long tasks_for(long count);
void check_tasks(int result);

/// Counts the pieces of work that this task has `done` into the upper half of `*place`, which
/// starts at zero, and waits until all `pieces` are. Returns the lower half, which is the caller's
/// to add to beforehand. wa_barrier() would put the tasks that come early to sleep, which suits
/// long waits but costs more than a short step takes.
__warp_async uint32_t meet(uint64_t *place, uint32_t done, uint32_t pieces);

// bfs.c and pagerank.c. They print their results, and return the best time of `repeats` runs.
__warp_async int64_t search(const struct edge_list *list, uint32_t source, long repeats);
__warp_async int64_t rank(const struct edge_list *list, long top, long repeats);

// NOLINTBEGIN(bugprone-macro-parentheses): they declare their first argument.

/// In a PARALLEL: this lane's share of the numbers below `count`.
#define FOR_EACH(i, count)                                                                         \
  for (long i = wa_task_index() * 32 + wa_lane(), step = wa_task_count() * 32; i < (count);        \
       i += step)

/// The same for a loop that the lanes go through together: each takes `row + wa_lane()`, if any.
/// With a `count` that is an argument of the task, the compiler knows that they never part.
#define FOR_EACH_ROW(row, count)                                                                   \
  for (long row = wa_task_index() * 32, step = wa_task_count() * 32; row < (count); row += step)

/// A loop whose arrays stay in registers.
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// NOLINTEND(bugprone-macro-parentheses)

/// `row + wa_lane()`, or for a lane that has none, the last item.
static inline long own_item(long row, long count) {
  return row + wa_lane() < count ? row + wa_lane() : count - 1;
}

#define ADD(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_RELAXED)

#define FAIL(status, format, ...)                                                                  \
  (fprintf(stderr, "graph-algorithms: " format "\n" __VA_OPT__(, ) __VA_ARGS__), exit(status))

static inline uint32_t name_of(const struct edge_list *list, uint32_t node) {
  return list->names ? list->names[node] : list->first_name + node;
}

#endif
