// upcase FILE: copies FILE to standard output in capitals.
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <warpasync.h>

static __warp_async void upcase(char *text, long size) { // runs on many warps
  for (long i = wa_task_index() * 32 + wa_lane(); i < size; i += wa_task_count() * 32)
    text[i] = toupper((unsigned char)text[i]);
}

__warp_async int main(int argc, char **argv) { // runs on the GPU, on one lane
  static char text[1 << 20];
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc != 2 || helps) {
    fputs("usage: upcase FILE\nPrints FILE in capitals.\n", helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  int fd = await wa_open(argv[1], O_RDONLY, 0);
  long size = fd;
  while (fd >= 0 && (size = await wa_read(fd, text, sizeof text)) > 0) {
    if (await wa_parallel(64, upcase(text, size)) < 0)
      return 1;
    if (await wa_write(1, text, size) < 0)
      return 1;
  }
  if (size < 0)
    fprintf(stderr, "upcase: %s: %s\n", argv[1], strerror((int)-size));
  return size < 0;
}
