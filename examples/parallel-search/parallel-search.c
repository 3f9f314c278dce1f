// `grep -aF` on many warps. The input comes a chunk of whole lines at a time, and each lane takes
// the lines that begin in its slice of the chunk. A first pass measures each lane's output; a
// prefix sum then tells the second pass where to put it, so that lines come out in order.
//
// Memory depends on the longest line, and not on the size of the input or the output.
#define _GNU_SOURCE // memmem(), memrchr() and strchrnul()
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <warpasync.h>

enum { CHUNK_BYTES = 4 << 20, OUTPUT_BYTES = 4 << 20, MAX_TASKS = 512, MIN_TASK_BYTES = 8192 };

struct search {
  const char *patterns; // One to a line.
  const char *label;    // Goes before each line of output, unless it is null.
  char *text;
  long capacity;
  long size; // Of the whole lines in `text`.
  bool found;
};

static char output[OUTPUT_BYTES];
static long lane_bytes[MAX_TASKS][32], task_bytes[MAX_TASKS];

static long min(long a, long b) { return a < b ? a : b; }

static bool matches(const char *patterns, const char *line, long length) {
  for (const char *end;; patterns = end + 1) {
    end = strchrnul(patterns, '\n');
    if (memmem(line, length, patterns, end - patterns))
      return true;
    if (!*end)
      return false;
  }
}

// Copies `bytes` to output[at], dropping what falls outside `output`. Returns where they end.
static long put(long at, const char *bytes, long size) {
  long from = at < 0 ? 0 : at, to = min(at + size, OUTPUT_BYTES);
  if (from < to)
    memcpy(output + from, bytes + (from - at), to - from);
  return at + size;
}

// Puts the matching lines that begin in this lane's slice. Returns where they end.
static long put_matches(const struct search *s, long at) {
  long slice = s->size / (wa_task_count() * 32) + 1;
  long begin = min((wa_task_index() * 32 + wa_lane()) * slice, s->size);
  const char *line = s->text + begin, *end = s->text + min(begin + slice, s->size);
  if (begin > 0) {
    const char *newline = memchr(line - 1, '\n', end - line);
    line = newline ? newline + 1 : end;
  }
  while (line < end) {
    long length = (const char *)memchr(line, '\n', s->text + s->size - line) - line;
    if (matches(s->patterns, line, length)) {
      if (s->label)
        at = put(put(at, s->label, (long)strlen(s->label)), ":", 1);
      at = put(at, line, length + 1);
    }
    line += length + 1;
  }
  return at;
}

static __warp_async void measure(const struct search *s, atomic_long *total) {
  long bytes = put_matches(s, OUTPUT_BYTES) - OUTPUT_BYTES;
  lane_bytes[wa_task_index()][wa_lane()] = bytes;
  bytes = wa_sum(bytes);
  if (wa_leader()) {
    task_bytes[wa_task_index()] = bytes;
    *total += bytes;
  }
}

// Fills `output` with the chunk's matches, from their byte `skip` on.
static __warp_async void gather(const struct search *s, long skip) {
  long earlier = 0, bytes = lane_bytes[wa_task_index()][wa_lane()];
  for (long task = wa_lane(); task < wa_task_index(); task += 32)
    earlier += task_bytes[task];
  long at = wa_sum(earlier) + wa_scan(bytes) - bytes - skip;
  if (bytes > 0 && at + bytes > 0 && at < OUTPUT_BYTES)
    put_matches(s, at);
}

static void exit_on_error(long result, const char *what) {
  if (result < 0) {
    fprintf(stderr, "parallel-search: %s: %s\n", what, strerror((int)-result));
    exit(2);
  }
}

static __warp_async void search_chunk(struct search *s) {
  long tasks = min(s->size / MIN_TASK_BYTES + 1, MAX_TASKS);
  atomic_long total = 0;
  exit_on_error(await wa_parallel(tasks, measure(s, &total)), "cannot start tasks");
  for (long done = 0; done < total; done += OUTPUT_BYTES) {
    exit_on_error(await wa_parallel(tasks, gather(s, done)), "cannot start tasks");
    exit_on_error(await wa_write(1, output, min(total - done, OUTPUT_BYTES)), "write error");
    s->found = true;
  }
}

static void make_room(struct search *s) {
  s->capacity = s->capacity ? 2 * s->capacity : CHUNK_BYTES;
  char *text = realloc(s->text, s->capacity);
  exit_on_error(text ? 0 : -ENOMEM, "cannot hold a line");
  s->text = text;
}

// Returns 0 or a negative errno code.
static __warp_async int search_stream(struct search *s, int fd) {
  for (long held = 0;;) { // The bytes of a line that has not ended yet.
    if (held == s->capacity)
      make_room(s);
    char *fresh = s->text + held;
    long got = await wa_read(fd, fresh, s->capacity - held);
    bool at_end = got <= 0;
    int error = at_end ? (int)got : 0;
    if (at_end) {
      *fresh = '\n'; // The last line may lack its own.
      got = held > 0;
    }
    held += got;
    const char *last = memrchr(fresh, '\n', got);
    if (last) {
      s->size = last + 1 - s->text;
      await search_chunk(s);
      held -= s->size;
      memmove(s->text, last + 1, held);
    }
    if (at_end)
      return error;
  }
}

// Searching the file to which matches are appended would never end.
static __warp_async bool is_output(int fd) {
  struct stat in, out;
  return await wa_fstat(fd, &in) == 0 && await wa_fstat(1, &out) == 0 && S_ISREG(in.st_mode) &&
        in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

static __warp_async bool search_file(struct search *s, const char *path, bool with_label) {
  bool standard = strcmp(path, "-") == 0;
  const char *name = standard ? "(standard input)" : path, *problem = NULL;
  s->label = with_label ? name : NULL;
  int fd = standard ? 0 : await wa_open(path, O_RDONLY, 0), error = fd < 0 ? fd : 0;
  if (fd >= 0 && await is_output(fd))
    problem = "input file is also the output";
  else if (fd >= 0)
    error = await search_stream(s, fd);
  if (fd >= 0 && !standard)
    await wa_close(fd);
  if (error || problem)
    fprintf(stderr, "parallel-search: %s: %s\n", name, error ? strerror(-error) : problem);
  return !error && !problem;
}

__warp_async int main(int argc, char **argv) {
  int first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1;
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (first >= argc || (argv[1][0] == '-' && argv[1][1] && first == 1)) {
    fputs(
        "usage: parallel-search [--] PATTERN [FILE...]\n"
        "Prints the lines that hold PATTERN, as grep -aF does. With no FILE, or -, reads standard\n"
        "input. There are no options: put -- before a pattern that starts with a dash.\n"
        "Exits with 0 if a line matched, 1 if none did, and 2 after an error.\n",
        helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  struct search s = {.patterns = argv[first]};
  int files = argc - first - 1;
  bool ok = true;
  for (int i = 0; i < files || i == 0; i++)
    ok &= await search_file(&s, files ? argv[first + 1 + i] : "-", files > 1);
  free(s.text);
  return !ok ? 2 : !s.found;
}
