// The WA_ environment variables that choose and size the back end.
#ifndef WA_SETTINGS_H
#define WA_SETTINGS_H

#include "backend/backend.h"

/// Zero means that the variable is unset or empty.
struct wa__settings {
  const struct wa__backend *backend;
  uint64_t heap_bytes;
  uint64_t stack_bytes;
  uint64_t blocks;
  uint64_t seed;
  uint64_t slice_ms;
  uint64_t poison;
  uint64_t cpu_devices;
  uint64_t hostcall_slots;
  const char *trace_path;
};

/// Gives -EINVAL, and a message in wa__last_error(), for a bad value.
int wa__read_settings(struct wa__settings *settings);

#endif
