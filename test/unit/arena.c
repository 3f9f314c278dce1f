// The plans of arenas, for tensors of random sizes and lifetimes.
// USES: nn
#include "nn/arena.h"

#include "nn/pass.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { SEEDS = 200, STEPS = 150, SLOTS = 12 };

static void check_apart(wa_tensor *const *held, const wa_buffer *buffer, const char *data,
                        size_t bytes) {
  const char *start = wa_buffer_data(buffer);
  assert_true(data >= start && data + bytes <= start + wa_buffer_size(buffer));
  for (int i = 0; i < SLOTS; i++) {
    const char *other = held[i] ? held[i]->data : nullptr;
    assert_true(!other || other >= data + bytes || other + held[i]->dims.size[0] <= data);
  }
}

/// Gives the most bytes that were held at once.
static size_t record(struct wa__arena *arena, unsigned seed) {
  wa_pass *pass = wa_pass_create(0);
  assert_non_null(pass);
  pass->arena = arena;
  arena->taken = 0;
  wa_tensor *held[SLOTS] = {};
  size_t bytes = 0, most = 0;
  for (int step = 0; step < STEPS; step++) {
    int64_t size = 256L * (1 + (rand_r(&seed) % (2 << rand_r(&seed) % 8)));
    wa_tensor *x = wa_nn_empty(pass, WA_U8, WA_DIMS(size)), **slot = &held[rand_r(&seed) % SLOTS];
    assert_non_null(x);
    bytes += size;
    most = bytes > most ? bytes : most;
    if (arena->is_planned) {
      struct wa__gap gap = wa__arena_gap(arena);
      check_apart(held, arena->buffer, x->data, size);
      check_apart(held, arena->buffer, gap.data, gap.bytes);
      check_apart((wa_tensor *[SLOTS]){x}, arena->buffer, gap.data, gap.bytes);
    }
    bytes -= *slot ? (*slot)->dims.size[0] : 0;
    wa_pass_discard(pass, *slot);
    *slot = x;
  }
  wa_op_release(wa_pass_finish(pass));
  return most;
}

static void places_are_apart_and_close(void **) {
  for (unsigned seed = 0; seed < SEEDS; seed++) {
    struct wa__arena arena = {};
    assert_int_equal(wa_buffer_create(0, WA_MEMORY_DEVICE, 1, &arena.buffer), 0);
    size_t live_bytes = record(&arena, seed);
    assert_true(wa__arena_plan(&arena));
    assert_int_equal(arena.live_bytes, live_bytes);
    assert_in_range(arena.bytes, live_bytes, live_bytes * 3 / 2);
    wa_buffer_release(arena.buffer);
    assert_int_equal(wa_buffer_create(0, WA_MEMORY_DEVICE, arena.bytes, &arena.buffer), 0);
    record(&arena, seed);
    wa_buffer_release(arena.buffer);
    free(arena.blocks);
    free(arena.order);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(places_are_apart_and_close)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
