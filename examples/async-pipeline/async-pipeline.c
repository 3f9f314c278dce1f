// Opens, reads, transforms, writes and closes, all from the GPU. The transform is ROT13. While one
// chunk is transformed and written, the next is being read.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <warpasync.h>

enum { CHUNK_BYTES = 4 << 20, BYTES_PER_TASK = 4096 };

struct file {
  const char *name;
  int fd;
};

// Reports `result` if it is an error.
static bool succeeded(long result, const char *name) {
  if (result < 0)
    fprintf(stderr, "async-pipeline: %s: %s\n", name, strerror((int)-result));
  return result >= 0;
}

static __warp_async void rot13(char *text, long size) {
  for (long i = wa_task_index() * 32 + wa_lane(); i < size; i += wa_task_count() * 32) {
    unsigned letter = (text[i] | 0x20) - 'a';
    text[i] = (char)(text[i] + (letter < 13 ? 13 : letter < 26 ? -13 : 0));
  }
}

static __warp_async bool transform_and_write(char *text, long size, struct file out) {
  return succeeded(await wa_parallel(size / BYTES_PER_TASK + 1, rot13(text, size)), "transform") &&
         succeeded(await wa_write(out.fd, text, size), out.name);
}

static __warp_async bool pump(struct file in, struct file out) {
  static char chunks[2][CHUNK_BYTES];
  long size = await wa_read(in.fd, chunks[0], CHUNK_BYTES);
  for (int turn = 0; size > 0; turn = !turn) {
    bool written = false;
    await wa_all(written = transform_and_write(chunks[turn], size, out),
             size = wa_read(in.fd, chunks[!turn], CHUNK_BYTES));
    if (!written)
      return false;
  }
  return succeeded(size, in.name);
}

static __warp_async struct file open_file(const char *path, int flags) {
  if (strcmp(path, "-") != 0)
    return (struct file){path, await wa_open(path, flags, 0666)};
  return flags == O_RDONLY ? (struct file){"standard input", 0}
                           : (struct file){"standard output", 1};
}

// Opening the output empties it, so refuse what is bound to fail before that.
static __warp_async bool can_convert(struct file in, const char *out_path) {
  struct stat from, to;
  if (!succeeded(await wa_fstat(in.fd, &from), in.name))
    return false;
  if (S_ISDIR(from.st_mode))
    return succeeded(-EISDIR, in.name);
  bool exists = (strcmp(out_path, "-") == 0 ? fstat(1, &to) : stat(out_path, &to)) == 0;
  if (exists && S_ISREG(from.st_mode) && from.st_dev == to.st_dev && from.st_ino == to.st_ino) {
    fprintf(stderr, "async-pipeline: %s: the input is also the output\n", in.name);
    return false;
  }
  return true;
}

__warp_async int main(int argc, char **argv) {
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc < 2 || argc > 3 || helps) {
    fputs("usage: async-pipeline INPUT [OUTPUT]\n"
          "Copies INPUT to OUTPUT through ROT13. A name of - means standard input or output.\n",
          helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  const char *out_path = argc == 3 ? argv[2] : "-";

  struct file in = await open_file(argv[1], O_RDONLY);
  if (!succeeded(in.fd, in.name))
    return 1;
  bool ok = await can_convert(in, out_path);
  if (ok) {
    struct file out = await open_file(out_path, O_WRONLY | O_CREAT | O_TRUNC);
    ok = succeeded(out.fd, out.name) && await pump(in, out);
    if (out.fd >= 0)
      ok &= succeeded(await wa_close(out.fd), out.name);
  }
  ok &= succeeded(await wa_close(in.fd), in.name);
  return !ok;
}
