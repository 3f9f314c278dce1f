// FLAGS: -Iruntime-device
// Small programs for io.sh, chosen by the first argument. `calls N` and `connections N` are the
// soak tests, which docs/hostcalls.md describes.
#include "hostcall/hostcall.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __NVPTX__
enum { TASKS = 2048 };
#else
enum { TASKS = 16 };
#endif

#define CALLED __attribute__((noinline)) static __warp_async

CALLED long get(int fd, void *to, size_t size) { return await wa_read(fd, to, size); }
CALLED long put(int fd, const void *from, size_t size) { return await wa_write(fd, from, size); }

static long failures, successes;

static void count(bool ok) { __atomic_fetch_add(ok ? &successes : &failures, 1, __ATOMIC_RELAXED); }

// Copies to standard output, and exits with the errno code that stopped it.
static __warp_async int cat(int fd) {
  static char buffer[16 << 20];
  long size;
  do {
    size = await get(fd, buffer, sizeof buffer);
    if (size > 0)
      size = await put(1, buffer, size);
  } while (size > 0);
  return (int)-size;
}

// Numbered lines, by every route in turn.
static __warp_async void mix(void) {
  for (int i = 0; i < 3000; i++) {
    char line[1024];
    int size = snprintf(line, sizeof line, "%-*d\n", i % 13 ? 1 : 900, i);
    if (i % 5 < 2)
      await put(1 + i % 5, line, size);
    else
      fputs(line, i % 5 == 3 ? stderr : stdout);
  }
}

static __warp_async void chatter(long lines) {
  for (long i = 0; i < lines; i++)
    printf("%ld %ld %.*s|\n", wa_task_index() * 32 + wa_lane(), i, wa_lane() * 2,
           "................................................................");
}

static uint64_t mix_bits(uint64_t x) { return (x ^ x >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 5; }

// Every call carries a value of its own. One in 1,024 also sends data through a file and back.
static __warp_async void soak_calls(int fd, long each) {
  long caller = wa_task_index() * 32 + wa_lane();
  uint64_t sent[80];
  uint64_t back[80];
  long right = 0;
  for (long i = 0; i < each; i++) {
    int64_t value = (int64_t)mix_bits(caller << 32 | i);
    struct wa__call call = {.service = WA__SERVICE_EMPTY, .argument = value};
    bool ok = await wa__hostcall(&call) == value;
    if ((i + wa_task_index()) % 1024 == 0) {
      long size = (value % 80 + 1) * 8;
      for (int j = 0; j < 80; j++)
        sent[j] = mix_bits(value + j);
      ok &= await wa_pwrite(fd, sent, size, caller * 640) == size;
      ok &= await wa_pread(fd, back, size, caller * 640) == size && memcmp(sent, back, size) == 0;
    }
    right += ok;
  }
  __atomic_fetch_add(&successes, right, __ATOMIC_RELAXED);
  __atomic_fetch_add(&failures, each - right, __ATOMIC_RELAXED);
}

// All the connections are open before any is used, and each carries its own numbers.
static __warp_async void soak_client(int port, long total) {
  static long connected;
  long id = wa_task_index() * 32 + wa_lane();
  if (id >= total)
    return;
  int fd = await wa_connect(NULL, port);
  __atomic_fetch_add(&connected, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(&connected, __ATOMIC_RELAXED) < total)
    await wa_sleep(5000000);
  bool ok = true;
  for (int round = 0; round < 4; round++) {
    uint64_t sent = mix_bits(id << 8 | round);
    uint64_t back = 0;
    ok &= await put(fd, &sent, 8) == 8;
    ok &= await get(fd, &back, 8) == 8 && back == sent;
  }
  count(await wa_close(fd) == 0 && ok);
}

static __warp_async int soak(const char *mode, long number) {
  const char *port = getenv("PORT");
  if (strcmp(mode, "calls") == 0) {
    int fd = await wa_open("soak.tmp", O_RDWR | O_CREAT | O_TRUNC, 0600);
    failures += await wa_unlink("soak.tmp") != 0;
    await wa_parallel(TASKS, soak_calls(fd, (number + TASKS * 32 - 1) / (TASKS * 32)));
  } else if (strcmp(mode, "connections") == 0 && port) {
    await wa_parallel((number + 31) / 32, soak_client((int)strtol(port, NULL, 10), number));
  } else {
    fputs("usage: io-tool calls N, or PORT=P io-tool connections N\n", stderr);
    return 2;
  }
  printf("%ld right, %ld wrong\n", successes, failures);
  return failures || successes < number;
}

static __warp_async void fault(void) {
  await wa_sleep(1000000);
  printf("last words\n");
  __builtin_trap();
}

__warp_async int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  if (strcmp(mode, "cat") == 0)
    return await cat((int)number);
  if (strcmp(mode, "chatter") == 0)
    return await wa_parallel(16, chatter(number));
  if (strcmp(mode, "mix") == 0) {
    await mix();
    return 0;
  }
  if (strcmp(mode, "fault") == 0) {
    char byte;
    await put(1, "first words\n", 12);
    return await wa_all(get(0, &byte, 1), fault());
  }
  return await soak(mode, number);
}
