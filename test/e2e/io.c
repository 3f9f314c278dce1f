// Files, sockets and host services, from one lane, from groups, from many tasks and from plain
// code.
// HOST: host/services.c
#include "harness.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { MS = 1000000, BIG = (9 << 20) + 5, MOST_TRIES = 64 };

static _Alignas(16) char source[BIG + 16], copy[BIG + 32];

struct pair {
  int near, far;
};

// Frames of their own keep this program's many calls from being flattened one by one.
#define CALLED __attribute__((noinline)) static __warp_async

CALLED int create(const char *path) { return await wa_open(path, O_RDWR | O_CREAT | O_TRUNC, 0640); }
CALLED long get(int fd, void *to, size_t size) { return await wa_read(fd, to, size); }
CALLED long put(int fd, const void *from, size_t size) { return await wa_write(fd, from, size); }
CALLED long seek(int fd, long offset, int whence) { return await wa_lseek(fd, offset, whence); }
CALLED int shut(int fd) { return await wa_close(fd); }

CALLED void discard(int fd) {
  CHECK_EQ(await shut(fd), 0);
  CHECK_EQ(await wa_unlink("io.tmp"), 0);
}

CALLED struct pair connect_pair(const char *host) {
  struct pair pair = {await wa_listen(host, 0), -1};
  int listener = pair.near;
  if (listener >= 0) {
    pair.near = await wa_connect(host, await wa_local_port(listener));
    pair.far = pair.near < 0 ? -1 : await wa_accept(listener);
    CHECK_EQ(await shut(listener), 0);
  }
  return pair;
}

CALLED void close_pair(struct pair pair) { CHECK_EQ(await shut(pair.near) | await shut(pair.far), 0); }

// Reads until the end, or until it has `size` bytes.
CALLED long get_all(int fd, char *to, long size) {
  long done = 0;
  for (long count; done < size && (count = await get(fd, to + done, size - done)) > 0;)
    done += count;
  return done;
}

static __warp_async void fill_part(void) {
  for (long i = wa_task_index() * 32 + wa_lane(); i < BIG + 16; i += wa_task_count() * 32)
    source[i] = (char)((uint32_t)i * 2654435761U >> 24);
}

static __warp_async void compare_part(const char *got, const char *want, long size) {
  bool same = true;
  for (long i = wa_task_index() * 32 + wa_lane(); i < size; i += wa_task_count() * 32)
    same &= got[i] == want[i];
  CHECK(same);
}

CALLED void fill(void) {
  if (!source[1])
    CHECK_EQ(await wa_parallel(ON_GPU ? 1024 : 4, fill_part()), 0);
}

CALLED void compare(const char *got, const char *want, long size) {
  CHECK_EQ(await wa_parallel(ON_GPU ? 256 : 2, compare_part(got, want, size)), 0);
}

TEST(file_calls) {
  char text[16] = {};
  struct stat status;
  int fd = await create("io.old");
  CHECK_EQ(await put(fd, "hello, world", 12), 12);
  CHECK_EQ(await wa_pwrite(fd, "W", 1, 7), 1);
  CHECK_EQ(await seek(fd, -5, SEEK_CUR), 7);
  CHECK_EQ(await get(fd, text, sizeof text), 5);
  CHECK_STR(text, "World");
  CHECK_EQ(await get(fd, text, sizeof text), 0);
  CHECK_EQ(await wa_pread(fd, text, 5, 0), 5);
  CHECK_STR(text, "hello");
  CHECK_EQ(await seek(fd, 1L << 40, SEEK_END), (1L << 40) + 12);
  CHECK_EQ(await wa_fstat(fd, &status), 0);
  CHECK(S_ISREG(status.st_mode) && status.st_size == 12 && (status.st_mode & 0707) == 0600);
  CHECK_EQ(await wa_rename("io.old", "io.tmp"), 0);
  CHECK_EQ(await wa_unlink("io.old"), -ENOENT);
  await discard(fd);
}

TEST(errors_are_values) {
  static char long_path[5000];
  memset(long_path, 'a', sizeof long_path - 1);
  const char *paths[] = {"no/such/file", ".", "", long_path};
  const int errors[] = {-ENOENT, -EISDIR, -ENOENT, -ENAMETOOLONG};
  for (int i = 0; i < 4; i++)
    CHECK_EQ(await create(paths[i]), errors[i]);
  int fd = await wa_open("/dev/full", O_WRONLY, 0);
  CHECK_EQ(await put(fd, source, 100000), -ENOSPC);
  CHECK_EQ(await put(fd, source, 0), 0);
  CHECK_EQ(await put(fd, source, -1), -EINVAL);
  CHECK_EQ(await get(fd, copy, 1), -EBADF);
  CHECK_EQ(await seek(fd, 0, 77), -EINVAL);
  CHECK_EQ(await put(fd + (1 << 23), source, 1), -EBADF);
  CHECK_EQ(await put(-5, source, 1), -EBADF);
  CHECK_EQ(await shut(fd), 0);
  CHECK_EQ(await shut(fd), -EBADF);
}

TEST(any_size_and_alignment) {
  static const long sizes[] = {1, 2, 15, 16, 17, 28, 29, 512, 513, 1025, 4097, 65537, BIG};
  await fill();
  int fd = await create("io.tmp");
  for (unsigned i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    for (unsigned skew = i % 5; skew < 16; skew += sizes[i] < BIG ? 5 : 16) {
      char *to = copy + 16 - skew / 2;
      to[-1] = to[sizes[i]] = '!';
      CHECK_EQ(await seek(fd, 0, SEEK_SET), 0);
      CHECK_EQ(await put(fd, source + skew, sizes[i]), sizes[i]);
      CHECK_EQ(await seek(fd, 0, SEEK_SET), 0);
      CHECK_EQ(await get(fd, to, sizes[i]), sizes[i]);
      CHECK(to[-1] == '!' && to[sizes[i]] == '!');
      await compare(to, source + skew, sizes[i]);
    }
  }
  await discard(fd);
}

// Lane n writes a run of the letter n, and the sizes span every way of moving data.
static long run_length(int lane) { return 1 + (long)lane * lane * lane * 5; }

static __warp_async void write_runs(int fd) {
  char *run = copy + wa_scan(run_length(wa_lane())) - run_length(wa_lane());
  memset(run, wa_lane(), run_length(wa_lane()));
  CHECK_EQ(await put(fd, run, run_length(wa_lane())), run_length(wa_lane()));
}

static __warp_async void read_slices(int fd) {
  long at = wa_lane() * 20011L;
  long size = wa_lane() % 3 ? run_length(wa_lane()) % 20011 : 0;
  CHECK_EQ(await wa_pread(wa_lane() == 7 ? -1 : fd, copy + at, size, at),
           wa_lane() == 7 ? -EBADF : size);
  CHECK(wa_lane() == 7 || memcmp(copy + at, source + at, size) == 0);
}

TEST(each_lane_makes_its_own_call) {
  int fd = await create("io.tmp");
  CHECK_EQ(await wa_parallel(1, write_runs(fd)), 0);
  CHECK_EQ(await seek(fd, 0, SEEK_SET), 0);
  long size = await get(fd, copy, BIG);
  uint32_t seen = 0;
  for (long at = 0; at < size; at += run_length(copy[at] & 31)) {
    CHECK_EQ(copy[at + run_length(copy[at] & 31) - 1], copy[at]);
    seen ^= 1U << (copy[at] & 31);
  }
  CHECK_EQ(seen, UINT32_MAX);

  await fill();
  CHECK_EQ(await seek(fd, 0, SEEK_SET), 0);
  CHECK_EQ(await put(fd, source, 1 << 20), 1 << 20);
  CHECK_EQ(await wa_parallel(1, read_slices(fd)), 0);
  await discard(fd);
}

__attribute__((noinline)) static void round_trip_private(int fd, long slot) {
  char mine[700];
  char back[700];
  for (int i = 0; i < 700; i++)
    mine[i] = (char)(i + slot);
  long size = 700 - slot % 3 * 300;
  CHECK_EQ(block_on(wa_pwrite(fd, mine, size, slot * 700)), size);
  CHECK_EQ(block_on(wa_pread(fd, back, size, slot * 700)), size);
  CHECK(memcmp(mine, back, size) == 0);
}

static __warp_async void block_in_task(int fd) {
  round_trip_private(fd, wa_task_index() * 32 + wa_lane());
}

TEST(private_buffers_under_block_on) {
  int fd = await create("io.tmp");
  CHECK_EQ(await wa_parallel(8, block_in_task(fd)), 0);
  await discard(fd);
}

TEST(tcp_both_ways) {
  await fill();
  struct pair pair = await connect_pair("localhost");
  long written = 0;
  long received = 0;
  await wa_all(written = put(pair.near, source + 3, BIG), received = get_all(pair.far, copy, BIG));
  CHECK(written == BIG && received == BIG);
  await compare(copy, source + 3, BIG);
  CHECK_EQ(await wa_shutdown(pair.near, SHUT_WR), 0);
  CHECK_EQ(await get(pair.far, copy, 1), 0);
  CHECK_EQ(await put(pair.far, "x", 1), 1);
  CHECK_EQ(await get(pair.near, copy, 9), 1);
  await close_pair(pair);
}

TEST(tcp_on_ipv6) {
  struct pair pair = await connect_pair("::1");
  if (pair.near == -EAFNOSUPPORT || pair.near == -EADDRNOTAVAIL)
    SKIP("this machine has no ::1");
  CHECK_EQ(await put(pair.near, "six", 3), 3);
  CHECK_EQ(await get(pair.far, copy, 9), 3);
  await close_pair(pair);
}

TEST(a_vanished_peer_is_an_error) {
  struct pair pair = await connect_pair(NULL);
  CHECK_EQ(await shut(pair.far), 0);
  long result = 0;
  for (int i = 0; i < MOST_TRIES && result >= 0; i++)
    result = await put(pair.near, source, 1 << 20);
  CHECK(result == -EPIPE || result == -ECONNRESET);
  CHECK_EQ(await shut(pair.near), 0);
}

static int bytes_taken;

static __warp_async void read_or_feed(struct pair pair, int readers) {
  static int started;
  unsigned char byte = 0;
  if (wa_task_index() < wa_task_count() - 1) {
    __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED);
    CHECK_EQ(await get(pair.far, &byte, 1), 1);
    __atomic_fetch_add(&bytes_taken, byte, __ATOMIC_RELAXED);
  } else if (wa_leader()) {
    while (__atomic_load_n(&started, __ATOMIC_RELAXED) < readers)
      await wa_sleep(MS);
    memset(copy, 3, readers);
    CHECK_EQ(await put(pair.near, copy, readers), readers);
  }
}

// On the CPU there are more readers than staging blocks; io.sh runs it with fewer slots too.
TEST(more_readers_than_slots) {
  int tasks = AT_SCALE ? 1100 : 50;
  struct pair pair = await connect_pair(NULL);
  CHECK_EQ(await wa_parallel(tasks + 1, read_or_feed(pair, tasks * 32)), 0);
  CHECK_EQ(bytes_taken, tasks * 32 * 3);
  await close_pair(pair);
}

static __warp_async void close_soon(int fd) {
  await wa_sleep(2 * MS);
  CHECK_EQ(await shut(fd), 0);
}

TEST(closing_fails_pending_calls) {
  struct pair pair = await connect_pair(NULL);
  int listener = await wa_listen(NULL, 0);
  long received = 0;
  int accepted = 0;
  await wa_all(received = get(pair.far, copy, 1), accepted = wa_accept(listener), close_soon(pair.far),
           close_soon(listener));
  CHECK(received == -EBADF && accepted == -EBADF);
  CHECK_EQ(await shut(pair.near), 0);
}

static __warp_async void trickle(int fd, int count) {
  for (int i = 0; i < count; i++) {
    await wa_sleep(i % 7 * 30000);
    CHECK_EQ(await put(fd, source + i, 1), 1);
  }
}

TEST(cancelled_reads_lose_nothing) {
  enum { COUNT = 300 };
  await fill();
  struct pair pair = await connect_pair(NULL);
  long count = 0;
  CHECK_EQ(await wa_timeout(MS, count = get(pair.far, copy, 1)), -ETIMEDOUT);
  CHECK_EQ(count, -ECANCELED);
  wa_task writer = wa_spawn(trickle(pair.near, COUNT));
  // A slow device, as under a sanitizer, would miss every deadline before its read had begun.
  for (long taken = 0, i = 0, misses = 0; taken < COUNT && i < 1000000; i++) {
    long patience_ns = i % 11 * 10000 * (1 + misses / 11);
    int verdict = await wa_timeout(patience_ns, count = get(pair.far, copy + taken, COUNT));
    misses = count > 0 ? 0 : misses + 1;
    CHECK(verdict == 0 ? count > 0 : verdict == -ETIMEDOUT && count == -ECANCELED);
    taken += count > 0 ? count : 0;
  }
  CHECK_EQ(await wa_join(writer), 0);
  CHECK(memcmp(copy, source, COUNT) == 0);
  await close_pair(pair);
}

TEST(a_cancelled_write_gives_its_short_count) {
  await fill();
  struct pair pair = await connect_pair(NULL);
  long total = 0;
  long count = BIG;
  for (int i = 0; i < MOST_TRIES && count == BIG; i++) {
    int verdict = await wa_timeout(200 * MS, count = put(pair.near, source, BIG));
    CHECK_EQ(verdict, count == BIG ? 0 : -ETIMEDOUT);
    total += count > 0 ? count : 0;
  }
  CHECK(count < BIG && total > 0);
  CHECK_EQ(await shut(pair.near), 0);
  for (; (count = await get_all(pair.far, copy, BIG)) > 0; total -= count)
    await compare(copy, source, count);
  CHECK_EQ(total, 0);
  CHECK_EQ(await shut(pair.far), 0);
}

static __warp_async void work_after_cancellation(int fd) {
  CHECK_EQ(await wa_sleep(3600000L * MS), -ECANCELED);
  CHECK_EQ(await put(fd, "no", 2), -ECANCELED);
  CHECK_EQ(await create("io.never"), -ECANCELED);
  CHECK_EQ(await wa_shield(put(fd, "yes", 3)), 0);
  CHECK_EQ(await shut(fd), 0);
}

TEST(only_close_works_once_cancelled) {
  struct pair pair = await connect_pair(NULL);
  CHECK_EQ(await wa_timeout(0, work_after_cancellation(pair.near)), -ETIMEDOUT);
  CHECK_EQ(await get_all(pair.far, copy, 9), 3);
  CHECK_EQ(await wa_unlink("io.never"), -ENOENT);
  CHECK_EQ(await shut(pair.far), 0);
}

CALLED long call(int service, const void *input, size_t size, void *output, size_t room) {
  return await wa_service_call(service, input, size, output, room);
}

TEST(host_services) {
  await fill();
  CHECK_EQ(await wa_service_find("missing"), -ENOENT);
  int reverse = await wa_service_find("reverse");
  CHECK_EQ(await call(reverse, "stressed", 8, copy, 99), 8);
  CHECK(memcmp(copy, "desserts", 8) == 0);
  CHECK_EQ(await call(reverse, "stressed", 8, copy, 7), -ERANGE);
  CHECK_EQ(await call(-ENOENT, NULL, 0, NULL, 0), -ENOSYS);
  for (int twice = 0; twice < 2; twice++)
    CHECK_EQ(await call(reverse, twice ? copy + 1 : source, 300007, copy + 1, BIG), 300007);
  await compare(copy + 1, source, 300007);

  // A service that has begun is waited for, and holds up no other call meanwhile.
  int nap = await wa_service_find("nap");
  uint32_t microseconds = 300000;
  long result = -1;
  CHECK_EQ(
      await wa_race(result = call(nap, &microseconds, 4, NULL, 0), call(reverse, "", 0, copy, 0)),
           1);
  CHECK_EQ(result, 0);
}

TEST_MAIN(file_calls, errors_are_values, any_size_and_alignment, each_lane_makes_its_own_call,
          private_buffers_under_block_on, tcp_both_ways, tcp_on_ipv6, a_vanished_peer_is_an_error,
          more_readers_than_slots, closing_fails_pending_calls, cancelled_reads_lose_nothing,
          a_cancelled_write_gives_its_short_count, only_close_works_once_cancelled, host_services)
