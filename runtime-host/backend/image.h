// A linked device program, as wacc embeds it in an executable.
#ifndef WA_IMAGE_H
#define WA_IMAGE_H

#include <stdint.h>

/// A kernel of the CPU code. `entry` runs one thread. `arguments` holds the kernel's parameters in
/// order, each at its natural alignment.
struct wa__cpu_kernel {
  const char *name;
  void (*entry)(const void *arguments);
  uint32_t max_threads; ///< In a block, from __warp_bounds(); 0 without bounds.
};

/// wacc defines one as wa_program, or under the name given to --module.
struct wa_module {
  /// It has a global uint64_t wa__stack_bytes: the stack for a thread, or 0 where the driver can
  /// work that out itself.
  const char *ptx;
  const void *cubin;                        ///< NULL if there is none.
  const struct wa__cpu_kernel *cpu_kernels; ///< Ends with a null name. NULL if there is only PTX.
  const uint64_t *cpu_shared_bytes;         ///< Block-shared memory, for any kernel.
  /// An object from --host-object makes the first of WA__CPU_CALLS through this table, so that a
  /// shared library need not export them.
  void (**cpu_calls)(void);
  uint64_t cpu_call_count;
};

// clang-format off
/// All that CPU code may call in the runtime. Objects outlive a release, so only add at the end.
#define WA__CPU_CALLS(X) \
  X(wa__cpu_lane) X(wa__cpu_thread) X(wa__cpu_place) X(wa__cpu_shared) \
  X(wa__cpu_block_memory) X(wa__cpu_is_private) X(wa__cpu_sync) X(wa__cpu_ballot) \
  X(wa__cpu_shuffle) X(wa__cpu_arrived) X(wa__cpu_block_sync) X(wa__cpu_pause) \
  X(wa__cpu_has_sanitizer) X(wa__cpu_set_poisoned) X(wa__cpu_now) X(wa__cpu_trap) \
  X(__truncdfbf2) X(__truncsfbf2)
// clang-format on

/// Fills that table. Returns 0 or -ENOEXEC.
int wa__cpu_bind(const struct wa_module *module);

#endif
