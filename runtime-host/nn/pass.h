// What the library's own functions use of passes and tensors.
#ifndef WA_NN_PASS_H
#define WA_NN_PASS_H

#include <errno.h>
#include <stdatomic.h>
#include <warpasync/nn.h>

/// Memory that tensors share.
struct wa__storage {
  atomic_long references;
  wa_buffer *buffer;
  uint64_t maker; ///< The serial number of the pass that may reuse it, or 0.
  uint64_t serial;
  char *start;   ///< Of what its tensors can reach,
  int64_t count; ///< in elements.
  bool is_variable;
  _Atomic uint64_t keeper; ///< The serial number of the last tape to need its values.
  size_t block;            ///< In that pass's arena.
};

/// What a public wa_tensor is the start of. A function that takes a const wa_tensor does not rely
/// on that, so a view that lasts only for a call can be a changed copy on the stack.
struct wa__tensor {
  wa_tensor view;
  atomic_long references;
  struct wa__storage *storage;
  size_t slot; ///< In the tensors of the pass that made it.
};

struct wa__list {
  void **items;
  size_t count, capacity;
};

enum { WA__SPARE_BUFFERS = 32 };

struct wa_pass {
  int device;
  wa_device_info info;
  uint64_t serial;
  int64_t position;
  bool allows_tf32, tracks;
  struct wa__tape *tape; ///< NULL until a step is tracked.
  int status;
  char message[512];
  struct wa__list ops, tensors, layers;
  wa_buffer *spares[WA__SPARE_BUFFERS];
  struct wa__arena *arena; ///< NULL, or where all its tensors go.
};

static inline bool wa__pass_ok(const wa_pass *pass) { return pass && pass->status == 0; }

/// Keeps the mistake, if it is the first. Returns NULL.
__attribute__((format(printf, 3, 4))) void *wa__pass_fail(wa_pass *pass, int code,
                                                          const char *format, ...);
#define wa__refuse(pass, ...) wa__pass_fail(pass, -EINVAL, __VA_ARGS__)

/// Fails the pass if there is no room.
bool wa__pass_list(wa_pass *pass, struct wa__list *list, void *item);

/// A discarded buffer or a new one; or NULL, having failed the pass.
wa_buffer *wa__pass_buffer(wa_pass *pass, size_t bytes);

/// Frees the tape, but not the tensors that it refers to, which are the pass's.
void wa__tape_free(struct wa__tape *tape);

/// Discards the tensors in the slots from `first` to before `end`, except `kept`.
void wa__pass_discard_among(wa_pass *pass, size_t first, size_t end, const wa_tensor *kept);

/// Discards `old`, from which `next` has been made.
static inline wa_tensor *wa__replace(wa_pass *pass, wa_tensor *old, wa_tensor *next) {
  wa_pass_discard(pass, old);
  return next;
}

#define wa__pass_launch(pass, module, kernel, shape, arguments)                                    \
  wa_pass_append(pass, wa_op_launch(module, kernel, shape, &(arguments), sizeof(arguments)))

#endif
