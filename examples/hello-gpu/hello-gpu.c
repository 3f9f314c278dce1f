// A first program. All of it runs on the GPU: it adds two vectors, prints, writes the sum to a
// scratch file in one call, reads it back and compares.
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>

enum { COUNT = 1 << 20, TASKS = 256, LANES = TASKS * 32 };

static float a[COUNT], b[COUNT], sum[COUNT], copy[COUNT];

// Each lane of each task starts at an element of its own, and takes every LANES-th.
static long first_element(void) { return wa_task_index() * 32 + wa_lane(); }

static __warp_async void fill(void) {
  for (long i = first_element(); i < COUNT; i += LANES) {
    a[i] = (float)i;
    b[i] = (float)(2 * i);
  }
}

static __warp_async void add(void) {
  for (long i = first_element(); i < COUNT; i += LANES)
    sum[i] = a[i] + b[i];
}

static __warp_async void count_wrong(atomic_int *wrong) {
  for (long i = first_element(); i < COUNT; i += LANES) {
    if (copy[i] != (float)(3 * i))
      ++*wrong;
  }
}

// Calls give a negative errno code when they fail.
static long must(long result, const char *what) {
  if (result < 0) {
    fprintf(stderr, "hello-gpu: %s: %s\n", what, strerror((int)-result));
    exit(1);
  }
  return result;
}

__warp_async int main(int argc, char **argv) {
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc > 1) {
    fprintf(helps ? stdout : stderr,
            "usage: hello-gpu\nIts scratch file goes in $TMPDIR, or else in /tmp.\n");
    return helps ? 0 : 2;
  }
  printf("Hello from warpasync!\n");

  must(await wa_parallel(TASKS, fill()), "filling the vectors");
  must(await wa_parallel(TASKS, add()), "adding the vectors");
  printf("%d lanes added %d pairs; the last is %ld + %ld = %ld\n", LANES, COUNT, (long)a[COUNT - 1],
         (long)b[COUNT - 1], (long)sum[COUNT - 1]);

  const char *folder = getenv("TMPDIR");
  char path[4096];
  snprintf(path, sizeof path, "%s/hello-gpu-%ld", folder && *folder ? folder : "/tmp", wa_now());
  int fd = (int)must(await wa_open(path, O_RDWR | O_CREAT | O_EXCL, 0600), path);
  must(await wa_unlink(path), path);
  long written = must(await wa_write(fd, sum, sizeof sum), path);
  long got = must(await wa_pread(fd, copy, sizeof copy, 0), path);
  must(await wa_close(fd), path);
  printf("wrote %ld bytes to a file and read %ld back\n", written, got);

  atomic_int wrong = 0; // Other tasks can reach an async function's locals.
  must(await wa_parallel(TASKS, count_wrong(&wrong)), "checking the copy");
  printf("%d sums are wrong\n", wrong);
  return wrong != 0;
}
