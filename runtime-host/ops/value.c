// Values that the library owns: each has a reference to its buffer, and one to its items.
#include "ops/internal.h"

#include <stdlib.h>

enum { MOST_LEVELS = 64, MOST_ITEMS = 1 << 20 };

struct items {
  size_t references, count;
  struct items *next_to_free;
  wa_value all[];
};

static struct items *items_of(wa_value value) { return WA__OWNER(value.items, struct items, all); }

wa_value *wa__value_items(size_t count) {
  struct items *items = calloc(1, sizeof *items + (count * sizeof *items->all));
  if (!items)
    return nullptr;
  items->references = 1;
  items->count = count;
  return items->all;
}

wa_value wa__value_retain(wa_value value) {
  wa_buffer_retain(value.buffer);
  if (value.items)
    __atomic_fetch_add(&items_of(value)->references, 1, __ATOMIC_RELAXED);
  return value;
}

static void drop(wa_value value, struct items **to_free) {
  wa_buffer_release(value.buffer);
  // Pairs with itself in the threads that dropped the other references.
  if (value.items && !__atomic_sub_fetch(&items_of(value)->references, 1, __ATOMIC_ACQ_REL)) {
    items_of(value)->next_to_free = *to_free;
    *to_free = items_of(value);
  }
}

void wa__value_release(wa_value *value) {
  struct items *to_free = nullptr;
  if (value->buffer || value->items)
    drop(*value, &to_free);
  for (struct items *items; (items = to_free); free(items)) {
    to_free = items->next_to_free;
    for (size_t i = 0; i < items->count; i++)
      drop(items->all[i], &to_free);
  }
  *value = (wa_value){};
}

// NOLINTNEXTLINE(misc-no-recursion): MOST_LEVELS bounds it
static int import(wa_value value, wa_value *copy, int level, size_t *room) {
  *copy = (wa_value){.buffer = wa_buffer_retain(value.buffer), .host = value.host};
  if (!value.count)
    return 0;
  if (!value.items)
    return wa__fail(-EINVAL, "a value has a count of %zu, but no items", value.count);
  if (level == MOST_LEVELS || value.count > *room)
    return wa__fail(-E2BIG, "a value has at most %d levels and %d items", MOST_LEVELS, MOST_ITEMS);
  *room -= value.count;
  wa_value *items = wa__value_items(value.count);
  if (!items)
    return wa__out_of_memory();
  copy->items = items;
  copy->count = value.count;
  int error = 0;
  for (size_t i = 0; !error && i < value.count; i++)
    error = import(value.items[i], &items[i], level + 1, room);
  return error;
}

int wa__value_import(wa_value value, wa_value *copy) {
  int error = import(value, copy, 1, &(size_t){MOST_ITEMS});
  if (error)
    wa__value_release(copy);
  return error;
}
