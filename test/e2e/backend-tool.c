// For backend.sh and test/driver: prints "ready", and then does what its argument names.
#include <stdio.h>
#include <string.h>
#include <warpasync.h>

static volatile bool always = true;
static int *volatile nowhere;

// Lasts for several time slices, and depends on every step.
static __warp_async void churn(uint32_t *total) {
  uint32_t state = (uint32_t)(wa_task_index() * 32) + wa_lane();
  for (int step = 0; step < 20; step++) {
    state = (state * 1664525U) + wa_sum(state >> 20);
    await wa_yield();
    if (step % 4 == 0)
      await wa_sleep(1000000);
  }
  __atomic_fetch_add(total, state, __ATOMIC_RELAXED);
}

static __warp_kernel void answer(int *out) { *out = 42; }

static __warp_kernel void spin(void) {
  while (always)
    continue;
}

static __warp_kernel void miss_barrier(void) {
  if (wa_lane() < 16)
    wa_block_sync(); // missed
  wa_sync();
}

static __warp_async void spin_in_task(void) {
  while (always)
    continue;
}

#ifdef __NVPTX__
enum { FRAME_BYTES = 16 };
#else
enum { FRAME_BYTES = 200000 }; // More than the guard between two stacks.
#endif

__attribute__((noinline)) static int recurse(const volatile char *caller) {
  volatile char frame[FRAME_BYTES];
  frame[0] = caller[0];
  return always ? recurse(frame) + frame[0] : 0;
}

__warp_async int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  printf("ready\n");
  fflush(stdout);
  char byte = 0;
  if (strcmp(mode, "churn") == 0) {
    uint32_t total = 0;
    await wa_parallel(100, churn(&total));
    printf("%u\n", total);
  } else if (strcmp(mode, "read") == 0) {
    printf("%ld\n", await wa_read(0, &byte, 1));
  } else if (strcmp(mode, "read-blocking") == 0) {
    printf("%d\n", getchar() != EOF);
  } else if (strcmp(mode, "launch-beside-read") == 0) {
    wa_task reader = wa_spawn(wa_read(0, &byte, 1));
    await wa_sleep(1000000);
    int result = 0;
    await wa_launch(1, 1, answer(&result));
    printf("%d\n", result);
    fflush(stdout);
    await wa_join(reader);
  } else if (strcmp(mode, "spin") == 0) {
    await spin_in_task();
  } else if (strcmp(mode, "spin-in-kernel") == 0) {
    await wa_launch(1, 1, spin());
  } else if (strcmp(mode, "exit-while-running") == 0) {
    wa_detach(wa_spawn(spin_in_task()));
    return 5;
  } else if (strcmp(mode, "fault") == 0) {
    printf("last words\n");
    *nowhere = 1;
  } else if (strcmp(mode, "misalign") == 0) {
    static int words[2];
    nowhere = (int *)((char *)words + always);
    *nowhere = 1;
  } else if (strcmp(mode, "overflow") == 0) {
    return recurse(&byte);
  } else if (strcmp(mode, "miss-barrier") == 0) {
    await wa_launch(1, 32, miss_barrier());
  }
  return 0;
}
