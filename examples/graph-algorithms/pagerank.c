// PageRank by power iteration. A node that no edge leaves gives its rank to all nodes alike.
#include "graph.h"

#include <math.h>

enum { BATCH = SPARE_ITEMS / 32 };
enum { MOST_ITERATIONS = 200 }; // Exact arithmetic would need under 90.
static const float damping = 0.85F, tolerance = 1e-6F;

struct ranking {
  struct graph entering;
  uint32_t *owners, *degrees; // Of each bundle; of each node, in edges that leave it.
  float *ranks, *shares;      // A node's share is what it sends along each edge.
  double *inflows;
};

struct totals {
  double change, stranded;
  uint64_t updated, gathered; // Where the tasks meet.
};

static __warp_async void find_owners(struct ranking r) {
  FOR_EACH(node, r.entering.nodes) {
    for (uint32_t i = r.entering.first[node], end = r.entering.first[node + 1]; i < end; i++)
      r.owners[i] = node;
  }
}

static void gather(struct ranking r, long bundles) {
  struct bundle next = r.entering.bundles[own_item(wa_task_index() * 32, bundles)];
  FOR_EACH_ROW(row, bundles) {
    struct bundle bundle = next;
    next = r.entering.bundles[own_item(row + step, bundles)]; // It arrives during this row's work.
    uint32_t owner = r.owners[own_item(row, bundles)];
    float sum = 0;
    for (int j = 0; j < BUNDLE; j++)
      sum += r.shares[bundle.node[j]];
    sum *= (float)(row + wa_lane() < bundles);
    bool is_hub = !wa_ballot(owner != wa_broadcast(owner));
    if (is_hub) // One addition then does for the whole group.
      sum = wa_sum(sum);
    if (!is_hub || wa_lane() == 0)
      ADD(&r.inflows[owner], (double)sum);
  }
}

// A lane takes several nodes at a time, so that their trips to memory overlap.
static void update(struct ranking r, long nodes, float base, struct totals *totals) {
  double change = 0, stranded = 0;
  FOR_EACH_ROW(row, (nodes + BATCH - 1) / BATCH) {
    float ranks[BATCH];
    uint32_t degrees[BATCH];
    long first = row * BATCH + wa_lane();
    for (int i = 0; i < BATCH; i++) {
      long node = first + 32L * i;
      ranks[i] = (base + damping * (float)r.inflows[node]) * (float)(node < nodes);
      degrees[i] = r.degrees[node];
      change += fabsf(ranks[i] - r.ranks[node]);
    }
    for (int i = 0; i < BATCH; i++) {
      long node = first + 32L * i;
      stranded += ranks[i] * (float)!degrees[i];
      r.ranks[node] = ranks[i];
      r.shares[node] = ranks[i] / (float)(degrees[i] + !degrees[i]);
      r.inflows[node] = 0;
    }
  }
  change = wa_sum(change);
  stranded = wa_sum(stranded);
  if (wa_leader()) {
    ADD(&totals->change, change);
    ADD(&totals->stranded, stranded);
  }
}

// The tasks iterate together. The iteration numbered 0 gives all nodes the same rank.
static __warp_async void converge(struct ranking r, long nodes, long bundles, struct totals *totals,
                                  int *iterations) {
  uint32_t tasks = wa_task_count();
  double base = 1;
  for (int i = 0;; i++) {
    update(r, nodes, (float)(base / (double)nodes), &totals[i]);
    await meet(&totals[i].updated, 1, tasks);
    if (wa_ballot((i > 0 && totals[i].change < tolerance) || i == MOST_ITERATIONS)) {
      __atomic_store_n(iterations, i, __ATOMIC_RELAXED);
      return;
    }
    base = 1 - damping + damping * totals[i].stranded;
    gather(r, bundles);
    await meet(&totals[i].gathered, 1, tasks);
  }
}

// Positive floats have the order of their bits. Of equal ranks, the lower node has the greater key.
static __warp_async void find_next(struct ranking r, uint64_t below, uint64_t *best) {
  uint64_t most = 0;
  FOR_EACH(node, r.entering.nodes) {
    uint64_t key = (uint64_t)__builtin_bit_cast(uint32_t, r.ranks[node]) << 32 | ~(uint32_t)node;
    most = key < below && key > most ? key : most;
  }
  most = wa_max(most);
  if (wa_leader())
    __atomic_fetch_max(best, most, __ATOMIC_RELAXED);
}

__warp_async int64_t rank(const struct edge_list *list, long top, long repeats) {
  struct ranking r = {.entering = await bundle_edges(list, true)};
  r.degrees = await count_edges(list, false);
  r.owners = await allocate(r.entering.bundle_count, sizeof *r.owners);
  r.ranks = await allocate(list->nodes, sizeof *r.ranks);
  r.shares = await allocate(list->nodes, sizeof *r.shares);
  r.inflows = await allocate(list->nodes, sizeof *r.inflows);
  PARALLEL(list->nodes, find_owners(r));
  int iterations = 0;
  int64_t best_ns = INT64_MAX;
  while (repeats-- > 0) {
    struct totals *totals = await allocate(MOST_ITERATIONS + 1, sizeof *totals);
    int64_t start_ns = wa_now();
    PARALLEL(r.entering.bundle_count,
             converge(r, list->nodes, r.entering.bundle_count, totals, &iterations));
    int64_t ns = wa_now() - start_ns;
    free(totals);
    best_ns = ns < best_ns ? ns : best_ns;
  }
  uint64_t key = UINT64_MAX;
  for (long place = 0; place < top && place < list->nodes; place++) {
    uint64_t next = 0;
    PARALLEL(list->nodes, find_next(r, key, &next));
    key = next;
    printf("node %u: %.5g\n", name_of(list, ~(uint32_t)key), r.ranks[~(uint32_t)key]);
  }
  printf("after %d iterations\n", iterations);
  return best_ns;
}
