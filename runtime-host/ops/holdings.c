// What a job or a graph keeps alive until its work has ended.
#include "ops/internal.h"

#include <stdlib.h>

void wa__holdings_open(struct wa__holdings *holdings) {
  static uint64_t last_id;
  *holdings = (struct wa__holdings){.id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED)};
}

int wa__holdings_add(struct wa__holdings *holdings, enum wa__held_kind kind, void *object) {
  if (holdings->count == holdings->capacity) {
    size_t capacity = (holdings->capacity * 2) + 8;
    struct wa__held *all = reallocarray(holdings->all, capacity, sizeof *all);
    if (!all)
      return wa__out_of_memory();
    holdings->all = all;
    holdings->capacity = capacity;
  }
  holdings->all[holdings->count++] = (struct wa__held){kind, object};
  return 0;
}

// Buffers go first, since a retired one is in a list of its stream's.
void wa__holdings_release(struct wa__holdings *holdings) {
  struct wa__held *end = holdings->all ? holdings->all + holdings->count : nullptr;
  wa__lock();
  for (struct wa__held *held = holdings->all; held != end; held++)
    if (held->kind == WA__HELD_BUFFER && !wa__buffer_let_go(held->object))
      held->object = nullptr;
  wa__unlock();
  for (struct wa__held *held = holdings->all; held != end; held++) {
    if (held->kind == WA__HELD_STREAM)
      wa_stream_release(held->object);
    else if (held->kind == WA__HELD_GRAPH)
      wa_graph_release(held->object);
    else if (held->object)
      wa__buffer_destroy(held->object);
  }
  free(holdings->all);
  *holdings = (struct wa__holdings){};
}

void wa__holdings_abandon(struct wa__holdings *holdings) {
  free(holdings->all);
  *holdings = (struct wa__holdings){};
}
