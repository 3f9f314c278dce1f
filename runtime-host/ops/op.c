// The making and freeing of operations, and those that are only a value or a failure.
#include "ops/internal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

// A long chain makes and frees far more operations at once than malloc() keeps at hand, so small
// ones are recycled. Under AddressSanitizer that would hide their misuse.
enum { SMALL_BYTES = 320, MOST_SPARES = __has_feature(address_sanitizer) ? 0 : 4096 };

// Under the lock.
static wa_op *spares; // Linked by `parent`.
static int spare_count;

static wa_op *allocate(size_t bytes) {
  if (bytes > SMALL_BYTES || !MOST_SPARES)
    return malloc(bytes);
  wa__lock();
  wa_op *op = spares;
  if (op) {
    spares = op->parent;
    spare_count--;
  }
  wa__unlock();
  return op ? op : malloc(SMALL_BYTES);
}

static void recycle(wa_op *op) {
  wa__lock();
  bool is_kept = op->is_small && spare_count < MOST_SPARES;
  if (is_kept) {
    op->parent = spares;
    spares = op;
    spare_count++;
  }
  wa__unlock();
  if (!is_kept)
    free(op);
}

void *wa__make_op(size_t bytes, wa__advance *advance, wa_op *const *operands, size_t count,
                  size_t buffer_room) {
  bool is_whole = true;
  for (size_t i = 0; i < count; i++)
    is_whole &= operands[i] != nullptr;
  bytes = (bytes + sizeof(void *) - 1) & -sizeof(void *);
  size_t all_bytes = bytes + ((count + buffer_room) * sizeof(void *));
  wa_op *op = is_whole ? allocate(all_bytes) : nullptr;
  if (!op) {
    for (size_t i = 0; i < count; i++)
      wa_op_release(operands[i]);
    return nullptr;
  }
  memset(op, 0, bytes);
  op->advance = advance;
  op->uses = 1;
  op->is_small = all_bytes <= SMALL_BYTES;
  op->operands = (wa_op **)((char *)op + bytes);
  op->operand_count = count;
  op->buffers = (wa_buffer **)(op->operands + count);
  for (size_t i = 0; i < count; i++)
    op->operands[i] = operands[i];
  return op;
}

static void drop(wa_op *op, wa_op **to_free) {
  // Pairs with itself in the threads that dropped the other uses.
  if (op && (!op->is_shared || __atomic_sub_fetch(&op->uses, 1, __ATOMIC_ACQ_REL) == 0)) {
    op->parent = *to_free;
    *to_free = op;
  }
}

void wa_op_release(wa_op *op) {
  wa_op *to_free = nullptr;
  drop(op, &to_free);
  for (wa_op *freed; (freed = to_free); recycle(freed)) {
    to_free = freed->parent;
    for (size_t i = 0; i < freed->operand_count; i++)
      drop(freed->operands[i], &to_free);
    for (size_t i = 0; i < freed->buffer_count; i++)
      wa_buffer_release(freed->buffers[i]);
    if (freed->dispose)
      freed->dispose(freed);
    wa__marker_release(freed->marker);
    wa__value_release(&freed->value);
    free(freed->message);
  }
}

wa_op *wa_op_share(wa_op *op) {
  if (!op)
    return nullptr;
  if (!op->is_shared) // Until now it had one owner, so no other thread reads this.
    op->is_shared = true;
  __atomic_fetch_add(&op->uses, 1, __ATOMIC_RELAXED);
  return op;
}

static wa_op *give_result(wa_op *op, struct wa__run *run) {
  if (op->error)
    wa__run_check(run, wa__fail(op->error, "%s", op->message));
  run->value = op->value;
  op->value = (wa_value){};
  return nullptr;
}

wa_op *wa__refuse(wa_op *op, int error) {
  char *message = strdup(wa__last_error());
  wa_op_release(op);
  wa_op *failure = message ? wa__make_op(sizeof *failure, give_result, nullptr, 0, 0) : nullptr;
  if (!failure) {
    free(message);
    return nullptr;
  }
  failure->error = error;
  failure->message = message;
  return failure;
}

wa_op *wa_op_fail(int code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  code = wa__vfail(wa__users_code(code), format, arguments);
  va_end(arguments);
  return wa__refuse(nullptr, code);
}

wa_op *wa_op_value(wa_value value) {
  wa_op *op = wa__make_op(sizeof *op, give_result, nullptr, 0, 0);
  int error = op ? wa__value_import(value, &op->value) : 0;
  return error ? wa__refuse(op, error) : op;
}
