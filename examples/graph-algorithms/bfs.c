// Breadth-first search in both directions, after Beamer. A small level pushes: its nodes mark their
// neighbours. After a large one, each unseen node pulls: it looks for one neighbour that is seen.
//
// Lanes that part inside a branch that has already parted them are slow to rejoin, unless their
// function writes no memory. So the branches here are flat, or in such functions, or on a
// wa_ballot, which tells the compiler that the lanes agree.
#include "graph.h"

enum { BATCH = 4, SMALL_SHARE = 256, SEED_WORDS = 1024, LEVELS_PER_YIELD = 1024 };

struct search {
  struct graph leaving, entering;
  uint32_t words, room; // Of a set of nodes, which has a bit for each; of a queue.
  uint32_t *enterable;  // The set of nodes that an edge enters.
  uint32_t *sets;       // Two sets of seen nodes, since a pull reads one and writes the other.
  uint32_t *queues;     // Two, for even and odd levels. A level is small if it fits.
  uint64_t *levels;     // Of each: where the tasks meet, with its size. Zero at first.
  uint32_t *tickets;    // Of each: how many pieces of the work that finds it were asked for.
};

struct level {
  uint64_t *size;
  uint32_t *queue, room;
};

static uint32_t has(const uint32_t *set, uint32_t node) { return set[node / 32] >> node % 32 & 1; }

static uint32_t lowest(uint32_t word, uint32_t bits) {
  return 32 * word + __builtin_popcount((bits & -bits) - 1);
}

// Counts each lane's `count` nodes into the level, and returns their place in its queue.
static uint32_t reserve(struct level level, uint32_t count) {
  uint32_t through = wa_scan(count);
  uint32_t at = wa_lane() == 31 && through ? ADD(level.size, through) : 0;
  return wa_shuffle(at, 31) + through - count;
}

// Adds the nodes of `bundle` to `set`, and returns a bit for each that is new. The trips overlap.
static uint32_t mark(uint32_t *set, struct bundle bundle, uint32_t filling) {
  uint32_t fresh = 0;
  UNROLLED (i, BUNDLE) {
    uint32_t real = bundle.node[i] != filling; // Or else it adds nothing to the first node's word.
    uint32_t node = real * bundle.node[i] + !real * bundle.node[0];
    uint32_t before = __atomic_fetch_or(&set[node / 32], real << node % 32, __ATOMIC_RELAXED);
    fresh |= (~before >> node % 32 & real) << i;
  }
  return fresh;
}

// Marks the neighbours of `node`, in one of `parts` shares of its bundles.
static void push(struct graph graph, uint32_t node, uint32_t part, uint32_t parts, uint32_t *seen,
                 struct level next) {
  uint32_t end = graph.first[node + 1];
  for (uint32_t row = graph.first[node] + part * 32; wa_ballot(row < end); row += parts * 32) {
    struct bundle bundle = graph.bundles[own_item(row, end)];
    uint32_t fresh = row + wa_lane() < end ? mark(seen, bundle, graph.nodes) : 0;
    uint32_t at = reserve(next, __builtin_popcount(fresh));
    UNROLLED (i, BUNDLE) {
      if (fresh >> i & (at < next.room))
        next.queue[at++] = bundle.node[i];
    }
  }
}

static uint32_t has_any(const uint32_t *set, struct bundle bundle) {
  uint32_t any = 0;
  UNROLLED (i, BUNDLE) {
    any |= has(set, bundle.node[i]);
  }
  return any;
}

// Which of the `nodes` of `word` have a seen neighbour after their first bundle.
static uint32_t look_further(struct graph graph, uint32_t word, uint32_t nodes,
                             const uint32_t *seen) {
  uint32_t fresh = 0;
  for (; nodes; nodes &= nodes - 1) {
    uint32_t bit = nodes & -nodes, node = lowest(word, nodes);
    for (uint32_t i = graph.first[node] + 1; i < graph.first[node + 1] && !(fresh & bit); i++)
      fresh |= bit * has_any(seen, graph.bundles[i]);
  }
  return fresh;
}

// A lane takes a word of nodes. The first bundle settles most of them, so it tries those of several
// nodes at a time, whose trips to memory overlap.
static void pull(struct graph graph, uint32_t word, uint32_t unseen, const uint32_t *seen,
                 uint32_t *seen_next, struct level next) {
  uint32_t fresh = 0, longer = 0;
  while (wa_ballot(unseen)) {
    uint32_t bits[BATCH];
    struct bundle bundles[BATCH];
    UNROLLED (i, BATCH) { // A lane that has none left looks at node 0, to no effect.
      const uint32_t *first = &graph.first[unseen ? lowest(word, unseen) : 0];
      bits[i] = unseen & -unseen;
      unseen &= unseen - 1;
      bundles[i] = graph.bundles[first[0]];
      longer |= bits[i] * (first[1] - first[0] > 1);
    }
    UNROLLED (i, BATCH) {
      fresh |= bits[i] * has_any(seen, bundles[i]);
    }
  }
  fresh |= look_further(graph, word, longer & ~fresh, seen);
  seen_next[word] = seen[word] | fresh;
  uint32_t at = reserve(next, __builtin_popcount(fresh));
  for (; (fresh != 0) & (at < next.room); fresh &= fresh - 1)
    next.queue[at++] = lowest(word, fresh);
}

// Makes a piece of level 0, at which only the source is seen.
static void seed(struct search s, uint32_t source, uint32_t piece) {
  uint32_t first = piece * SEED_WORDS,
           end = s.words - first < SEED_WORDS ? s.words : first + SEED_WORDS;
  for (uint32_t word = first + wa_lane(); word < end; word += 32)
    s.sets[word] = (uint32_t)(word == source / 32) << source % 32;
  if (first + wa_lane() == 0) {
    s.queues[0] = source;
    ADD(&s.levels[0], 1);
  }
}

static uint32_t take(uint32_t *tickets) { return wa_broadcast(wa_leader() ? ADD(tickets, 1) : 0); }

// The tasks take pieces of each level until none is left, and then wait until all pieces are done.
// So a task that starts late holds nobody up.
static __warp_async void walk(struct search s, uint32_t source) {
  uint32_t pieces = (s.words - 1) / SEED_WORDS + 1, done = 0, piece;
  uint32_t few = wa_task_count() * 3 / 4;
  for (; wa_ballot((piece = take(s.tickets)) < pieces); done++)
    seed(s, source, piece);
  for (uint32_t depth = 0, set = 0, count; (count = await meet(&s.levels[depth], done, pieces));
       depth++) {
    struct level next = {&s.levels[depth + 1], s.queues + (depth % 2 ? 0 : s.room), s.room};
    uint32_t *seen = s.sets + set, *tickets = &s.tickets[depth + 1];
    if (wa_ballot(count <= s.room)) {
      const uint32_t *queue = s.queues + (depth % 2 ? s.room : 0);
      uint32_t parts = count < few ? few / count : 1; // A few nodes may have many edges.
      for (pieces = count * parts, done = 0; wa_ballot((piece = take(tickets)) < pieces); done++)
        push(s.leaving, queue[piece / parts], piece % parts, parts, seen, next);
    } else {
      set = s.words - set;
      for (pieces = s.words / 32, done = 0; wa_ballot((piece = take(tickets)) < pieces); done++) {
        uint32_t word = piece * 32 + wa_lane();
        pull(s.entering, word, s.enterable[word] & ~seen[word], seen, s.sets + set, next);
      }
    }
    if (depth % LEVELS_PER_YIELD == LEVELS_PER_YIELD - 1) // The executor may want to park.
      await wa_yield();
  }
}

static __warp_async void find_enterable(struct search s) {
  FOR_EACH_ROW(row, s.entering.nodes) {
    long node = row + wa_lane();
    s.enterable[row / 32] = wa_ballot(s.entering.first[node + 1] > s.entering.first[node]);
  }
}

__warp_async int64_t search(const struct edge_list *list, uint32_t source, long repeats) {
  struct search s = {.leaving = await bundle_edges(list, false),
                     .words = (list->nodes / 1024 + 1) * 32,
                     .room = list->nodes / SMALL_SHARE + 1};
  s.entering = list->is_directed ? await bundle_edges(list, true) : s.leaving;
  s.enterable = await allocate(s.words, sizeof *s.enterable);
  s.sets = await allocate(2L * s.words, sizeof *s.sets);
  s.queues = await allocate(2L * s.room, sizeof *s.queues);
  PARALLEL(list->nodes, find_enterable(s));
  s.levels = await allocate(list->nodes + 1L, sizeof *s.levels);
  s.tickets = await allocate(list->nodes + 1L, sizeof *s.tickets);
  long tasks = tasks_for(s.words) / 2 + 1; // Enough to keep memory busy. More would start later.
  int64_t best_ns = INT64_MAX;
  do {
    for (uint32_t depth = 0; s.tickets[depth]; depth++) // What an earlier run left.
      s.levels[depth] = s.tickets[depth] = 0;
    int64_t start_ns = wa_now();
    check_tasks(await wa_parallel(tasks, walk(s, source)));
    int64_t ns = wa_now() - start_ns;
    best_ns = ns < best_ns ? ns : best_ns;
  } while (--repeats > 0);
  uint32_t reached = 0;
  for (uint32_t depth = 0; (uint32_t)s.levels[depth]; reached += s.levels[depth++])
    printf("level %u: %u\n", depth, (uint32_t)s.levels[depth]);
  printf("reached %u of %u nodes\n", reached, list->nodes);
  return best_ns;
}
