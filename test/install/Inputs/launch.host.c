// Runs kernel.c, through its bindings if the build has made them.
#include <stdio.h>
#include <warpasync/host.h>
#if __has_include("kernel.h")
#include "kernel.h"
#else
#define launch_scale(shape, value)                                                                 \
  wa_op_launch(&wa_program, "scale", shape, &(value), sizeof(value))
#endif

int main(void) {
  wa_buffer *buffer;
  if (wa_buffer_create(0, WA_MEMORY_MAPPED, sizeof(int), &buffer) < 0)
    return 1;
  int *value = wa_buffer_data(buffer);
  *value = 2;
  if (wa_run(launch_scale(wa_shape_1d(1, 32), value), NULL) < 0)
    return fprintf(stderr, "%s\n", wa_last_error()), 1;
  printf("%d\n", *value);
}
