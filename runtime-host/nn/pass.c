// A pass: its work, its first mistake, and the memory that it reuses.
#include "nn/pass.h"

#include "nn/arena.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

wa_pass *wa_pass_create(int device) {
  static _Atomic uint64_t passes;
  wa_pass *pass = calloc(1, sizeof *pass);
  if (!pass)
    return nullptr;
  pass->device = device;
  pass->serial = ++passes;
  int result = wa_device_describe(device, &pass->info);
  if (result < 0)
    wa__pass_fail(pass, result, "%s", wa_last_error());
  return pass;
}

void *wa__pass_fail(wa_pass *pass, int code, const char *format, ...) {
  if (wa__pass_ok(pass)) {
    pass->status = code;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pass->message, sizeof pass->message, format, arguments);
    va_end(arguments);
  }
  return nullptr;
}

int wa_pass_status(const wa_pass *pass) {
  if (!pass)
    return wa_fail(-ENOMEM, "out of memory");
  return pass->status ? wa_fail(pass->status, "%s", pass->message) : 0;
}

void wa_pass_allow_tf32(wa_pass *pass, bool allow) {
  if (pass)
    pass->allows_tf32 = allow;
}

bool wa__pass_list(wa_pass *pass, struct wa__list *list, void *item) {
  if (item && list->count == list->capacity) {
    size_t capacity = (list->capacity * 2) + 64;
    void **items = realloc(list->items, capacity * sizeof *items);
    if (items)
      *list = (struct wa__list){items, list->count, capacity};
  }
  if (!item || list->count == list->capacity) {
    wa__pass_fail(pass, -ENOMEM, "out of memory");
    return false;
  }
  list->items[list->count++] = item;
  return true;
}

void wa_pass_append(wa_pass *pass, wa_op *op) {
  if (!wa__pass_ok(pass) || !wa__pass_list(pass, &pass->ops, op))
    wa_op_release(op);
}

void wa_pass_set_position(wa_pass *pass, int64_t position) {
  if (position < 0)
    wa__refuse(pass, "wa_pass_set_position: %" PRId64 " is negative", position);
  else if (pass)
    pass->position = position;
}

// A pass's work runs in order, so a buffer is free for whatever is recorded after its last use.
wa_buffer *wa__pass_buffer(wa_pass *pass, size_t bytes) {
  wa_buffer **best = nullptr;
  for (wa_buffer **spare = pass->spares; spare < pass->spares + WA__SPARE_BUFFERS; spare++) {
    size_t size = *spare ? wa_buffer_size(*spare) : 0;
    // The result may outlive the pass, and should not hold much more than it needs.
    if (size >= bytes && size / 4 <= bytes && (!best || size < wa_buffer_size(*best)))
      best = spare;
  }
  wa_buffer *buffer = nullptr;
  if (best) {
    buffer = *best;
    *best = nullptr;
    return buffer;
  }
  int result = wa_buffer_create(pass->device, WA_MEMORY_DEVICE, bytes, &buffer);
  return result < 0 ? wa__pass_fail(pass, result, "%s", wa_last_error()) : buffer;
}

/// With no room left, the smallest buffer goes.
static void keep_spare(wa_pass *pass, wa_buffer *buffer) {
  wa_buffer **place = pass->spares;
  for (wa_buffer **spare = place; *place && spare < pass->spares + WA__SPARE_BUFFERS; spare++)
    if (!*spare || wa_buffer_size(*spare) < wa_buffer_size(*place))
      place = spare;
  wa_buffer_release(*place);
  *place = wa_buffer_retain(buffer);
}

void wa_pass_discard(wa_pass *pass, wa_tensor *tensor) {
  struct wa__tensor *whole = (struct wa__tensor *)tensor;
  if (!wa__pass_ok(pass) || !tensor)
    return;
  if (whole->slot >= pass->tensors.count || pass->tensors.items[whole->slot] != tensor) {
    wa__refuse(pass, "wa_pass_discard: the pass does not own this tensor");
    return;
  }
  pass->tensors.items[whole->slot] = nullptr;
  if (whole->references == 1 && whole->storage->references == 1 &&
      whole->storage->maker == pass->serial) {
    if (pass->arena)
      wa__arena_give_back(pass->arena, whole->storage->block);
    else
      keep_spare(pass, whole->storage->buffer);
  }
  wa_tensor_release(tensor);
}

void wa__pass_discard_among(wa_pass *pass, size_t first, size_t end, const wa_tensor *kept) {
  for (size_t i = first; wa__pass_ok(pass) && i < end; i++)
    if (pass->tensors.items[i] != kept)
      wa_pass_discard(pass, pass->tensors.items[i]);
}

wa_op *wa_pass_finish(wa_pass *pass) {
  if (!pass)
    return nullptr;
  wa_op *op = wa_op_sequence((wa_op *const *)pass->ops.items, pass->ops.count);
  if (pass->status) {
    wa_op_release(op);
    op = wa_op_fail(pass->status, "%s", pass->message);
  }
  for (size_t i = 0; i < pass->layers.count; i++)
    wa_layer_release(pass->layers.items[i]);
  for (size_t i = 0; i < pass->tensors.count; i++)
    wa_tensor_release(pass->tensors.items[i]);
  for (int i = 0; i < WA__SPARE_BUFFERS; i++)
    wa_buffer_release(pass->spares[i]);
  wa__tape_free(pass->tape);
  free(pass->ops.items);
  free(pass->tensors.items);
  free(pass->layers.items);
  free(pass);
  return op;
}
