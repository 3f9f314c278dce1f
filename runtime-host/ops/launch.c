// Operations that run a kernel, or the user's own work.
#include "ops/internal.h"

#include <inttypes.h>
#include <string.h>

struct launching {
  wa_op base;
  struct wa__module *module;
  const struct wa__signature *signature;
  struct wa__shape shape;
  size_t pointer_count; // The first buffers are those of parameters that are pointers themselves.
  _Alignas(16) char arguments[];
};

static wa_op *advance_launching(wa_op *op, struct wa__run *run) {
  struct launching *self = (struct launching *)op;
  struct wa__launch launch = {nullptr, self->shape, self->arguments, self->signature->bytes, false};
  int error = 0;
  for (size_t i = 0; !error && i < self->pointer_count; i++)
    error = wa__check_reach(run, op->buffers[i], self->signature->name);
  if (!error)
    error = wa__kernel_on(self->module, self->signature, run, &launch.kernel);
  if (!error)
    error = wa__ops_backend->launch(run->stream->device->native, run->stream->native, &launch);
  wa__run_check(run, error);
  return nullptr;
}

static int narrow_shape(const wa_shape *wide, struct wa__shape *shape) {
  uint64_t bits = wide->shared_bytes;
  shape->shared_bytes = (uint32_t)wide->shared_bytes;
  for (int axis = 0; axis < 3; axis++) {
    bits |= wide->grid[axis] | wide->block[axis];
    shape->grid[axis] = wide->grid[axis] || !axis ? (uint32_t)wide->grid[axis] : 1;
    shape->block[axis] = wide->block[axis] || !axis ? (uint32_t)wide->block[axis] : 1;
  }
  return bits > UINT32_MAX ? wa__fail(-EINVAL, "a number in its shape is negative, or 2^32 or more")
                           : wa__check_shape(shape);
}

static int check_arguments(const struct wa__signature *signature, const void *arguments,
                           size_t bytes) {
  if (signature->bytes > WA__MAX_ARGUMENT_BYTES)
    return wa__fail(-EINVAL, "it has more than %d bytes of parameters", WA__MAX_ARGUMENT_BYTES);
  if (bytes < signature->bytes || bytes > signature->padded_bytes || (bytes && !arguments))
    return wa__fail(-EINVAL, "it takes %" PRIu32 " bytes of arguments, not %zu", signature->bytes,
                    arguments ? bytes : 0);
  return 0;
}

// A word that only looks like a pointer does no harm: it keeps a buffer for a little longer.
static void find_buffers(struct launching *self, bool in_scalars) {
  for (size_t word = 0; word < self->signature->bytes / 8; word++) {
    if ((self->signature->scalar_words[word / 64] >> (word % 64) & 1) != in_scalars)
      continue;
    const void *address = nullptr;
    memcpy((void *)&address, self->arguments + (word * 8), 8);
    wa_buffer *buffer = address ? wa__buffer_at(address) : nullptr;
    if (buffer)
      self->base.buffers[self->base.buffer_count++] = buffer;
  }
}

wa_op *wa_op_launch(const wa_module *module, const char *kernel, wa_shape shape,
                    const void *arguments, size_t argument_bytes) {
  struct wa__module *known = nullptr;
  const struct wa__signature *signature = nullptr;
  int error = wa__find_kernel(module, kernel, &known, &signature);
  if (error)
    return wa__refuse(nullptr, error);
  size_t bytes = signature->bytes;
  struct launching *self =
      wa__make_op(sizeof *self + bytes, advance_launching, nullptr, 0, bytes / 8);
  if (!self)
    return nullptr;
  if (narrow_shape(&shape, &self->shape) || check_arguments(signature, arguments, argument_bytes)) {
    wa_op_release(&self->base);
    return wa_op_fail(-EINVAL, "cannot launch '%s': %s", kernel, wa__last_error());
  }

  self->module = known;
  self->signature = signature;
  if (bytes)
    memcpy(self->arguments, arguments, bytes);
  find_buffers(self, true);
  self->pointer_count = self->base.buffer_count;
  find_buffers(self, false);
  return &self->base;
}

struct custom {
  wa_op base;
  int (*queue)(wa_stream *stream, void *context);
  void *context;
};

static wa_op *advance_custom(wa_op *op, struct wa__run *run) {
  const struct custom *self = (struct custom *)op;
  struct wa__device *device = run->stream->device->native;
  (void)wa__fail(0, "%s", "");
  void *entered = wa__ops_backend->enter(device);
  int error = self->queue(run->stream, self->context);
  wa__ops_backend->leave(device, entered);
  if (error)
    wa__run_check(
        run, wa__fail(wa__users_code(error), "a custom operation failed with %d: %s", error,
                      *wa__last_error() ? wa__last_error() : strerror(-wa__users_code(error))));
  return nullptr;
}

wa_op *wa_op_custom(int (*queue)(wa_stream *stream, void *context), void *context) {
  if (!queue)
    return wa_op_fail(-EINVAL, "the function of a wa_op_custom is null");
  struct custom *self = wa__make_op(sizeof *self, advance_custom, nullptr, 0, 0);
  if (self) {
    self->queue = queue;
    self->context = context;
  }
  return (wa_op *)self;
}
