// Counts the lines and bytes of many files at once, as `wc -lc` does. Each file has a task: its
// leader reads, and all 32 lanes count.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>

enum { CHUNK_BYTES = 64 << 10, MOST_OPEN = 256 };

struct count {
  long lines, bytes;
  long error;
};

static __warp_async struct count count_open_file(int fd) {
  __warp_shared char chunk[CHUNK_BYTES];
  struct count count = {};
  for (;;) {
    long size = wa_broadcast(wa_leader() ? await wa_read(fd, chunk, sizeof chunk) : 0);
    if (size <= 0)
      return (struct count){wa_sum(count.lines), count.bytes, size};
    for (long i = wa_lane(); i < size; i += 32)
      count.lines += chunk[i] == '\n';
    count.bytes += size;
  }
}

static __warp_async void count_files(char **paths, int total, struct count *counts) {
  for (long i = wa_task_index(); i < total; i += wa_task_count()) {
    int fd = wa_broadcast(wa_leader() ? await wa_open(paths[i], O_RDONLY, 0) : 0);
    struct count count = fd < 0 ? (struct count){.error = fd} : await count_open_file(fd);
    if (wa_leader()) {
      counts[i] = count;
      if (fd >= 0)
        await wa_close(fd);
    }
  }
}

__warp_async int main(int argc, char **argv) {
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc < 2 || helps) {
    fputs("usage: async-io FILE...\nPrints each file's count of lines and of bytes.\n",
          helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  int total = argc - 1;
  struct count *counts = calloc(total, sizeof *counts);
  if (!counts || await wa_parallel(total < MOST_OPEN ? total : MOST_OPEN,
                              count_files(argv + 1, total, counts)) < 0) {
    fprintf(stderr, "async-io: %s\n", strerror(ENOMEM));
    free(counts);
    return 1;
  }
  int status = 0;
  for (int i = 0; i < total; i++) {
    if (counts[i].error)
      fprintf(stderr, "async-io: %s: %s\n", argv[i + 1], strerror((int)-counts[i].error));
    else
      printf("%ld %ld %s\n", counts[i].lines, counts[i].bytes, argv[i + 1]);
    status |= counts[i].error != 0;
  }
  free(counts);
  if (fflush(stdout) != 0) {
    perror("async-io: standard output");
    return 1;
  }
  return status;
}
