// LINT: host
// The host services that io.c calls.
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#include <warpasync/service.h>

static long reverse(void *, const void *input, size_t size, void *output, size_t room) {
  if (size > room)
    return -ERANGE;
  for (size_t i = 0; i < size; i++)
    ((char *)output)[i] = ((const char *)input)[size - 1 - i];
  return (long)size;
}

static long nap(void *, const void *input, size_t, void *, size_t) {
  return usleep(*(const uint32_t *)input);
}

__attribute__((constructor)) static void offer_services(void) {
  if (wa_service_register("reverse", reverse, NULL) || wa_service_register("nap", nap, NULL))
    abort();
}
