#include "program/settings.h"
#include "hostcall/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum kind { NUMBER, SIZE, POWER_OF_TWO };

struct variable {
  const char *name;
  size_t offset;
  enum kind kind;
  uint64_t least, most;
  const char *wanted;
};

#define AT(member) offsetof(struct wa__settings, member)
static const struct variable variables[] = {
    {"WA_HEAP", AT(heap_bytes), SIZE, 1 << 20, UINT64_C(64) << 30, "a size from 1M to 64G"},
    {"WA_STACK", AT(stack_bytes), SIZE, 1 << 10, 64 << 20, "a size from 1K to 64M"},
    {"WA_BLOCKS", AT(blocks), NUMBER, 1, INT32_MAX, "a number from 1 to 2147483647"},
    {"WA_SEED", AT(seed), NUMBER, 0, UINT32_MAX, "a number from 0 to 4294967295"},
    {"WA_SLICE_MS", AT(slice_ms), NUMBER, 1, 3600000, "a number from 1 to 3600000"},
    {"WA_POISON", AT(poison), NUMBER, 0, 1, "0 or 1"},
    {"WA_CPU_DEVICES", AT(cpu_devices), NUMBER, 1, WA__MAX_DEVICES, "a number from 1 to 64"},
    {"WA_HOSTCALL_SLOTS", AT(hostcall_slots), POWER_OF_TWO, 4, WA__RING_SLOTS,
     "a power of two from 4 to 32768"},
};

// Decimal digits, and after those of a size one of K, M and G.
static bool parse(const char *text, bool is_size, uint64_t *value) {
  if (*text < '0' || *text > '9')
    return false;
  char *end = nullptr;
  *value = strtoull(text, &end, 10); // UINT64_MAX, for too many digits, is out of every range.
  if (!*end)
    return true;
  static const char suffixes[] = "KkMmGg";
  const char *suffix = strchr(suffixes, *end);
  if (!is_size || !suffix || end[1])
    return false;
  return !__builtin_mul_overflow(*value, UINT64_C(1024) << ((suffix - suffixes) / 2 * 10), value);
}

static int read_backend(struct wa__settings *settings) {
  const char *name = getenv("WA_BACKEND");
  if (!name || !*name)
    return 0;
  if (strcmp(name, "cuda") == 0)
    settings->backend = &wa__cuda_backend;
  else if (strcmp(name, "cpu") == 0)
    settings->backend = &wa__cpu_backend;
  else
    return wa__fail(-EINVAL, "WA_BACKEND is '%s', but must be cuda or cpu", name);
  return 0;
}

int wa__read_settings(struct wa__settings *settings) {
  *settings = (struct wa__settings){};
  for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
    const struct variable *variable = &variables[i];
    const char *text = getenv(variable->name);
    if (!text || !*text)
      continue;
    uint64_t *value = (uint64_t *)((char *)settings + variable->offset);
    if (!parse(text, variable->kind == SIZE, value) || *value < variable->least ||
        *value > variable->most || (variable->kind == POWER_OF_TWO && *value & (*value - 1)))
      return wa__fail(-EINVAL, "%s is '%s', but must be %s", variable->name, text,
                      variable->wanted);
  }
  const char *trace_path = getenv("WA_TRACE");
  settings->trace_path = trace_path && *trace_path ? trace_path : nullptr;
  return read_backend(settings);
}
