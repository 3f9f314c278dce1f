// Gives a module that was linked apart from this library its way into the CPU back end.
#include "backend/backend.h"
#include "backend/image.h"

#include <errno.h>

#define DECLARE(name) void call_##name(void) __asm__(#name);
WA__CPU_CALLS(DECLARE)

int wa__cpu_bind(const struct wa_module *module) {
#define ADDRESS(name) call_##name,
  static void (*const calls[])(void) = {WA__CPU_CALLS(ADDRESS)};
  if (module->cpu_call_count > sizeof calls / sizeof *calls)
    return wa__fail(-ENOEXEC, "the module was built by a newer wacc than this library's");
  for (uint64_t i = 0; i < module->cpu_call_count; i++)
    __atomic_store_n(&module->cpu_calls[i], calls[i], __ATOMIC_RELAXED);
  return 0;
}
