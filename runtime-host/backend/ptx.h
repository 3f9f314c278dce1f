// The kernels of a module and their parameters, as its PTX declares them.
#ifndef WA_PTX_H
#define WA_PTX_H

#include "backend/backend.h"

struct wa__signature {
  char *name;
  uint32_t count;
  uint32_t *offsets; ///< Of each parameter, as in a struct.
  uint32_t bytes; ///< To the end of the last parameter, which may be past WA__MAX_ARGUMENT_BYTES.
  uint32_t padded_bytes; ///< The size of a struct of them.

  /// Its code names wa__starts_early, so it waits for the kernel before it by itself.
  bool starts_early;

  /// A bit for each 8 bytes that are one whole scalar, such as a pointer.
  uint64_t scalar_words[WA__MAX_ARGUMENT_BYTES / 8 / 64];
};

/// Lists them by name. Returns 0 or -ENOMEM.
int wa__read_signatures(const char *ptx, struct wa__signature **signatures, size_t *count);
void wa__free_signatures(struct wa__signature *signatures, size_t count);

/// Or NULL.
const struct wa__signature *wa__find_signature(const struct wa__signature *signatures, size_t count,
                                               const char *name);

#endif
