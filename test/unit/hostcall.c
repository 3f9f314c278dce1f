// The hostcall server, driven by a fake device.
#include "fake_device.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <warpasync/service.h>

enum { BIG = (21 << 20) + 13 };

static char *pattern, *scratch;
static int saved_output;

static int set_up(void **) {
  start_device(0);
  return 0;
}

static int set_up_tiny_rings(void **) {
  start_device(4);
  return 0;
}

static int tear_down(void **) {
  if (device.area)
    stop_device();
  dup2(saved_output, 1);
  return 0;
}

static int open_fifo(void) {
  unlink("fifo");
  assert_int_equal(mkfifo("fifo", 0600), 0);
  return open_path("fifo", O_RDWR);
}

static int big_file(void) {
  int fd = open_path("file", O_RDWR | O_CREAT | O_TRUNC);
  assert_int_equal(CALL(WRITE, .target = fd, .input = pattern, .input_size = BIG), BIG);
  assert_int_equal(CALL(LSEEK, .target = fd, .output_size = SEEK_SET), 0);
  return fd;
}

// Starts the server with `fd` as its standard output.
static void start_with_output(int fd) {
  fflush(stdout);
  dup2(fd, 1);
  close(fd);
  start_device(0);
  dup2(saved_output, 1);
}

static void read_exactly(int fd, char *to, size_t size) {
  for (ssize_t count; size > 0; to += count, size -= count)
    assert_true((count = read(fd, to, size)) > 0);
}

static void replies_overflow_their_ring_and_none_is_lost(void **) {
  static struct call calls[5000];
  for (int i = 0; i < 5000; i++) {
    calls[i] = (struct call){.service = WA__SERVICE_EMPTY, .argument = (i - 2500) * 1000003L};
    start(&calls[i]);
  }
  assert_true(wa__server_has_replies());
  for (int i = 0; i < 5000; i++)
    assert_int_equal(finish(&calls[i]), calls[i].argument);
  assert_false(wa__server_has_replies());
  assert_in_range(device.next_message, 1, 5000); // the tickets have wrapped
  assert_int_equal(CALL(EMPTY, .argument = INT64_MIN), -EOVERFLOW);
}

// Sends `call` for a reply in direct word 5, and returns that.
static uint64_t ask_directly(const struct call *call, uint64_t lap) {
  send_message((struct wa__message){.token = (uintptr_t)call,
                                    .argument = call->argument,
                                    .output_size = call->output_size,
                                    .target = call->target,
                                    .service = call->service,
                                    .is_inline = true,
                                    .is_direct = true,
                                    .direct = 5 * 2 + lap},
               NULL);
  uint64_t reply;
  for (int64_t start_ms = now_ms();
       (reply = __atomic_load_n(&device.area->direct[5], __ATOMIC_ACQUIRE)) >> 63 != lap;)
    pause_since(start_ms);
  return reply & ~WA__LAP_BIT;
}

static void a_direct_reply_is_given_or_deferred_at_once(void **) {
  struct call empty = {.service = WA__SERVICE_EMPTY, .argument = -9};
  assert_int_equal(ask_directly(&empty, 1), wa__encode_reply(WA__REPLY_RESULT, -9));
  int fd = open_fifo();
  struct call read = {
      .service = WA__SERVICE_READ, .target = fd, .output = scratch, .output_size = 9};
  assert_int_equal(ask_directly(&read, 0), WA__DEFERRED);
  assert_int_equal(CALL(WRITE, .target = fd, TEXT("late")), 4);
  assert_int_equal(finish(&read), 4);
  assert_false(empty.ended); // the ring has not brought a second reply
}

static void transfers_have_any_size_and_alignment(void **) {
  int fd = open_path("file", O_RDWR | O_CREAT | O_TRUNC);
  unsigned seed = 1;
  for (int i = 0; i < 100; i++) {
    size_t size = i == 0 ? BIG - 16 : rand_r(&seed) % (2 << rand_r(&seed) % 23);
    const char *from = pattern + rand_r(&seed) % 16;
    char *to = scratch + rand_r(&seed) % 16;
    int64_t at = rand_r(&seed) % 5000;
    to[size] = '!';
    assert_int_equal(CALL(PWRITE, .target = fd, .argument = at, .input = from, .input_size = size),
                     size);
    assert_int_equal(CALL(PREAD, .target = fd, .argument = at, .output = to, .output_size = size),
                     size);
    assert_true(memcmp(from, to, size) == 0 && to[size] == '!');
  }
  assert_int_equal(CALL(LSEEK, .target = fd, .output_size = SEEK_CUR), 0);
}

static void concurrent_reads_take_consecutive_ranges(void **) {
  enum { PART = 9 << 20 };
  int fd = big_file();
  struct call reads[4];
  for (int i = 0; i < 4; i++) {
    reads[i] = (struct call){.service = WA__SERVICE_READ,
                             .target = fd,
                             .output = scratch + (i < 3 ? i * PART : 0),
                             .output_size = PART};
    start(&reads[i]);
  }
  const int64_t want[] = {PART, PART, BIG - 2 * PART, 0};
  for (int i = 0; i < 4; i++)
    assert_int_equal(finish(&reads[i]), want[i]);
  assert_true(memcmp(scratch, pattern, BIG) == 0);
}

// Three reads go round the large blocks more than once.
static void a_slow_device_gets_many_chunks_in_one_loan(void **) {
  int fd = big_file();
  for (int skew = 0; skew < 3; skew++) {
    struct call read = {.service = WA__SERVICE_PREAD,
                        .target = fd,
                        .output = scratch + skew,
                        .output_size = BIG,
                        .asleep = true};
    uint32_t longest = 0;
    for (start(&read); !read.ended; take_reply(&read)) {
      for (int64_t start_ms = now_ms(); !deliver();)
        pause_since(start_ms);
      if (wa__reply_length(read.reply) > longest)
        longest = wa__reply_length(read.reply);
      usleep(30000);
    }
    assert_in_range(longest, 2 << 20, 16 << 20);
    assert_int_equal(read.result, BIG);
    assert_true(memcmp(scratch + skew, pattern, BIG) == 0);
  }
}

static void devices_and_proc_files_read_in_full(void **) {
  int fd = open_path("/dev/zero", O_RDONLY);
  scratch[BIG - 1] = 1;
  assert_int_equal(CALL(READ, .target = fd, .output = scratch, .output_size = BIG), BIG);
  assert_int_equal(scratch[BIG - 1], 0);
  fd = open_path("/proc/self/status", O_RDONLY);
  assert_true(CALL(READ, .target = fd, .output = scratch, .output_size = BIG) > 20);
  assert_memory_equal(scratch, "Name:", 5);
}

static void waiting_readers_hold_no_slot_or_block(void **) {
  enum { READERS = 3000 };
  static struct call reads[READERS];
  int fd = open_fifo();
  for (int i = 0; i < READERS; i++) {
    reads[i] = (struct call){
        .service = WA__SERVICE_READ, .target = fd, .output = &scratch[i], .output_size = 1};
    start(&reads[i]);
  }
  assert_int_equal(CALL(WRITE, .target = fd, .input = pattern, .input_size = READERS), READERS);
  for (int i = 0; i < READERS; i++)
    assert_int_equal(finish(&reads[i]), 1);
  assert_memory_equal(scratch, pattern, READERS);
}

static void blocking_calls_never_wait_for_tasks(void **) {
  enum { TASKS = 60, BYTES = 1 << 20 };
  int fd = big_file();
  struct call reads[TASKS];
  for (int i = 0; i < TASKS; i++) {
    reads[i] = (struct call){.service = WA__SERVICE_PREAD,
                             .target = fd,
                             .urgency = i % 2 ? WA__FROM_TASK : WA__FROM_BLOCK_ON,
                             .output = scratch,
                             .output_size = BYTES,
                             .asleep = true};
    start(&reads[i]);
  }
  struct call write = {.service = WA__SERVICE_WRITE,
                       .target = fd,
                       .input = pattern,
                       .input_size = BYTES,
                       .asleep = true};
  start(&write);
  assert_int_equal(
      CALL(READ, .target = fd, .urgency = WA__FROM_PLAIN, .output = scratch, .output_size = BIG),
      BIG);
  assert_true(memcmp(scratch, pattern, BIG) == 0);
  write.asleep = false;
  for (int i = 0; i < TASKS; i++) {
    reads[i].asleep = false;
    if (reads[i].has_reply)
      take_reply(&reads[i]);
  }
  assert_int_equal(finish(&write), BYTES);
  for (int i = 0; i < TASKS; i++)
    assert_int_equal(finish(&reads[i]), BYTES);
}

static void cancellation_loses_no_byte(void **) {
  int fd = open_fifo();
  size_t taken = 0;
  int cancelled = 0;
  for (int i = 0; i < 300; i++) {
    struct call read = {
        .service = WA__SERVICE_READ, .target = fd, .output = scratch + taken, .output_size = 300};
    struct call write = {
        .service = WA__SERVICE_WRITE, .target = fd, .input = pattern + i, .input_size = 1};
    start(i % 3 ? &read : &write);
    start(i % 3 ? &write : &read);
    send_about(&read, WA__SERVICE_CANCEL);
    assert_int_equal(finish(&write), 1);
    cancelled += finish(&read) == -ECANCELED;
    taken += read.received;
  }
  assert_int_equal(CALL(WRITE, .target = fd, .input = pattern + 300, .input_size = 1), 1);
  assert_int_equal(CALL(READ, .target = fd, .output = scratch + taken, .output_size = 999),
                   301 - taken);
  assert_memory_equal(scratch, pattern, 301);
  assert_in_range(cancelled, 1, 299);
}

static void a_cancelled_write_counts_what_it_wrote(void **) {
  int fd = open_fifo();
  struct call write = {
      .service = WA__SERVICE_WRITE, .target = fd, .input = pattern, .input_size = BIG};
  start(&write);
  size_t taken = CALL(READ, .target = fd, .output = scratch, .output_size = 100);
  send_about(&write, WA__SERVICE_CANCEL);
  assert_in_range(finish(&write), taken, BIG - 1);
  int rest = open_path("fifo", O_RDONLY | O_NONBLOCK);
  int64_t count;
  while ((count = CALL(READ, .target = rest, .output = scratch + taken, .output_size = 9999)) > 0)
    taken += count;
  assert_int_equal(count, -EAGAIN);
  assert_int_equal(taken, write.result);
  assert_memory_equal(scratch, pattern, taken);
}

static void closing_fails_pending_calls(void **) {
  int fd = open_fifo();
  struct call read = {
      .service = WA__SERVICE_READ, .target = fd, .output = scratch, .output_size = 1};
  start(&read);
  assert_int_equal(CALL(CLOSE, .target = fd), 0);
  assert_int_equal(finish(&read), -EBADF);
  assert_int_equal(CALL(CLOSE, .target = fd), -EBADF);
  assert_int_equal(open_fifo(), fd);
}

static void a_fifo_opens_once_it_has_both_ends(void **) {
  CALL(CLOSE, .target = open_fifo());
  const int flags[] = {O_RDONLY, O_WRONLY};
  for (int i = 0; i < 2; i++) {
    struct call lonely = {.service = WA__SERVICE_OPEN, TEXT("fifo"), .argument = flags[i]};
    struct call first = lonely;
    start(&lonely);
    usleep(20000);
    send_about(&lonely, WA__SERVICE_CANCEL);
    assert_int_equal(finish(&lonely), -ECANCELED);
    start(&first);
    int second = open_path("fifo", flags[!i]);
    assert_int_equal(CALL(CLOSE, .target = finish(&first)), 0);
    assert_int_equal(CALL(CLOSE, .target = second), 0);
  }
}

static void wild_messages_get_errors(void **) {
  int fd = open_path("/dev/null", O_RDWR);
  assert_int_equal(make((struct call){.service = WA__SERVICE_COUNT - 1}), -ENOSYS);
  assert_int_equal(CALL(READ, .target = fd, .urgency = 3), -EINVAL);
  for (int other = fd + 1; other < 64; other++) // the host has some of these open
    assert_int_equal(CALL(WRITE, .target = other, TEXT("x")), -EBADF);
  assert_int_equal(CALL(READ, .target = WA__MAX_TARGET), -EBADF);
  assert_int_equal(CALL(PREAD, .target = fd, .argument = -1, .output_size = 1), -EINVAL);
  assert_int_equal(CALL(PWRITE, .target = fd, .argument = INT64_MAX, TEXT("x")), -EINVAL);
  assert_int_equal(CALL(OPEN, .input_size = WA__MAX_SIZE), -E2BIG);
  assert_int_equal(CALL(FSTAT, .target = fd, .output_size = 3), -EINVAL);
  assert_int_equal(CALL(RENAME, TEXT("only-one")), -EINVAL);
  assert_int_equal(CALL(USER, .target = 999), -ENOSYS);
  assert_int_equal(CALL(LISTEN, .argument = 65536), -EINVAL);
  assert_int_equal(CALL(DUP, .target = fd, .argument = INT64_MAX), -EBADF);
  struct call stranger = {};
  send_about(&stranger, WA__SERVICE_NEXT);
  send_about(&stranger, WA__SERVICE_CANCEL);
  store_slot((struct wa__message_slot){{1, 2, 3, 4}});
  settle();
}

static void running_out_of_descriptors_is_an_error(void **) {
  struct rlimit before;
  getrlimit(RLIMIT_NOFILE, &before);
  int listener = (int)CALL(LISTEN);
  int port = (int)CALL(LOCAL_PORT, .target = listener);
  assert_true(CALL(CONNECT, .argument = port) >= 0);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, before.rlim_max});
  int last = -1;
  int fd;
  while ((fd = open_path("/dev/null", O_RDONLY)) >= 0)
    last = fd;
  int64_t results[] = {fd, CALL(ACCEPT, .target = listener), CALL(CONNECT, .argument = port),
                       CALL(CLOSE, .target = last), CALL(ACCEPT, .target = listener)};
  setrlimit(RLIMIT_NOFILE, &before);
  assert_memory_equal(results, ((int64_t[]){-EMFILE, -EMFILE, -EMFILE, 0, last}), sizeof results);
}

static void prints_and_writes_keep_their_order(void **) {
  for (int is_socket = 0; is_socket < 2; is_socket++) {
    int ends[2];
    assert_int_equal(is_socket ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                               : pipe2(ends, O_CLOEXEC),
                     0);
    int shared = fcntl(ends[1], F_DUPFD_CLOEXEC, 0);
    start_with_output(ends[1]);
    enum { LINES = 40000 };
    for (int i = 0; i < LINES; i++)
      print(1, "more than the pipe holds\n");
    struct call write = {.service = WA__SERVICE_WRITE, .target = 1, TEXT("write\n")};
    start(&write);
    print(1, "print\n");
    settle();
    assert_false(write.ended);
    assert_false(fcntl(shared, F_GETFL) & O_NONBLOCK);
    read_exactly(ends[0], scratch, LINES * 25 + 12);
    assert_memory_equal(scratch + LINES * 25 - 6, "holds\nwrite\nprint\n", 18);
    assert_int_equal(finish(&write), 6);
    stop_device();
    close(ends[0]);
    close(shared);
  }
}

static void a_slow_reader_holds_printing_back(void **) {
  int ends[2];
  assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
  start_with_output(ends[1]);
  char line[1001] = {};
  memset(line, 'x', 1000);
  size_t printed = 0;
  for (; !(host_progress() >> 33 & 1); printed += 1000) {
    assert_true(printed < 8 << 20);
    print(1, line);
  }
  send_message((struct wa__message){.service = WA__SERVICE_EXIT, .argument = 42}, NULL);
  int status = 0;
  wa__server_wait(20000000);
  assert_false(wa__server_exited(&status));
  read_exactly(ends[0], scratch, printed);
  for (int64_t start_ms = now_ms(); !wa__server_exited(&status);)
    pause_since(start_ms);
  assert_int_equal(status, 42);
  assert_false(host_progress() >> 33 & 1);
  close(ends[0]);
}

static void a_fault_leaves_earlier_output_intact(void **) {
  start_with_output(open("output", O_WRONLY | O_CREAT | O_TRUNC, 0600));
  struct call write = {.service = WA__SERVICE_WRITE,
                       .target = 1,
                       .input = pattern,
                       .input_size = 9999,
                       .asleep = true};
  print(1, "before ");
  start(&write);
  device.next_message++; // a lane faulted after it had claimed this ticket
  print(1, "after");
  wa__server_flush(PATIENCE_MS * 1000000L);
  int fd = open("output", O_RDONLY | O_CLOEXEC);
  assert_int_equal(read(fd, scratch, 99), 12);
  assert_memory_equal(scratch, "before after", 12);
  close(fd);
}

static void a_full_disk_is_reported(void **) {
  start_with_output(open("/dev/full", O_WRONLY));
  print(1, "lost");
  assert_int_equal(CALL(FLUSH, .target = 1), -ENOSPC);
  assert_int_equal(CALL(FLUSH, .target = 1), 0);
  assert_int_equal(CALL(WRITE, .target = 1, .input = pattern, .input_size = BIG), -ENOSPC);
}

static void a_terminal_is_read_without_changing_its_flags(void **) {
  int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (master < 0 || unlockpt(master) != 0)
    skip();
  int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
  start_device(0);
  struct call read = {
      .service = WA__SERVICE_READ, .target = terminal, .output = scratch, .output_size = 99};
  start(&read);
  assert_int_equal(CALL(ISATTY, .target = terminal), 1);
  assert_false(read.ended || (fcntl(terminal, F_GETFL) & O_NONBLOCK));
  assert_int_equal(write(master, "typed\n", 6), 6);
  assert_int_equal(finish(&read), 6);
  assert_int_equal(CALL(CLOSE, .target = terminal), 0);
  close(master);
}

static void a_waiting_server_sleeps(void **) {
  struct call read = {
      .service = WA__SERVICE_READ, .target = open_fifo(), .output = scratch, .output_size = 1};
  start(&read);
  usleep(50000);
  clock_t before = clock();
  usleep(400000);
  assert_in_range(clock() - before, 0, CLOCKS_PER_SEC * 4 / 10 / 20);
}

static void a_reset_is_an_error_code(void **) {
  int listener = (int)CALL(LISTEN, TEXT("localhost"));
  int port = (int)CALL(LOCAL_PORT, .target = listener);
  assert_int_equal(CALL(LISTEN, TEXT("localhost"), .argument = port), -EADDRINUSE);
  int client = (int)CALL(CONNECT, TEXT("localhost"), .argument = port);
  int served = (int)CALL(ACCEPT, .target = listener);
  assert_int_equal(CALL(WRITE, .target = client, TEXT("never read")), 10);
  struct call read = {
      .service = WA__SERVICE_READ, .target = client, .output = scratch, .output_size = 1};
  start(&read);
  assert_int_equal(CALL(CLOSE, .target = served), 0);
  assert_int_equal(finish(&read), -ECONNRESET);
  assert_int_equal(CALL(WRITE, .target = client, TEXT("x")), -EPIPE);
  assert_int_equal(CALL(CLOSE, .target = listener), 0);
  assert_int_equal(CALL(CONNECT, TEXT("127.0.0.1"), .argument = port), -ECONNREFUSED);
}

static void *answer_later(void *argument) {
  struct wa__host_request *request = argument;
  usleep(5000);
  wa__server_reply(request, request->argument + 1, request->input, request->input_size);
  return NULL;
}

static void hand_to_thread(struct wa__host_request *request, void *thread) {
  pthread_create(thread, NULL, answer_later, request);
}

static void another_thread_answers(void **) {
  pthread_t thread;
  wa__server_add(WA__SERVICE_LAUNCH, hand_to_thread, &thread);
  start_device(0);
  assert_int_equal(CALL(LAUNCH, .argument = 6, .input = pattern + 1, .input_size = 200001,
                        .output = scratch + 2, .output_size = 150000),
                   7);
  assert_memory_equal(scratch + 2, pattern + 1, 150000);
  pthread_join(thread, NULL);

  struct call call = {.service = WA__SERVICE_LAUNCH};
  start(&call);
  for (int64_t start_ms = now_ms(); !wa__server_has_replies();)
    pause_since(start_ms);
  assert_int_equal(finish(&call), 1);
  pthread_join(thread, NULL);
}

static long overstate(void *, const void *, size_t, void *, size_t output_size) {
  return (long)output_size + 1;
}

static void a_service_cannot_overstate_its_output(void **) {
  assert_int_equal(wa_service_register("overstate", overstate, NULL), 0);
  assert_int_equal(wa_service_register("overstate", overstate, NULL), -EEXIST);
  assert_int_equal(wa_service_register("", overstate, NULL), -EINVAL);
  assert_int_equal(CALL(FIND, TEXT("understate")), -ENOENT);
  int service = (int)CALL(FIND, TEXT("overstate"));
  assert_int_equal(CALL(USER, .target = service, .output = scratch, .output_size = 8), -EOVERFLOW);
}

#define SERVED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
#define STRAINED(test) cmocka_unit_test_setup_teardown(test, set_up_tiny_rings, tear_down)
#define UNSTARTED(test) cmocka_unit_test_teardown(test, tear_down)

int main(void) {
  pattern = malloc(BIG);
  scratch = malloc(BIG + (9 << 20));
  saved_output = fcntl(1, F_DUPFD_CLOEXEC, 0);
  if (!pattern || !scratch)
    return 1;
  for (uint32_t i = 0; i < BIG; i++)
    pattern[i] = (char)(i * 2654435761U >> 24);
  const struct CMUnitTest tests[] = {
      STRAINED(replies_overflow_their_ring_and_none_is_lost),
      STRAINED(transfers_have_any_size_and_alignment),
      STRAINED(waiting_readers_hold_no_slot_or_block),
      SERVED(a_direct_reply_is_given_or_deferred_at_once),
      SERVED(concurrent_reads_take_consecutive_ranges),
      SERVED(a_slow_device_gets_many_chunks_in_one_loan),
      SERVED(devices_and_proc_files_read_in_full),
      SERVED(blocking_calls_never_wait_for_tasks),
      SERVED(cancellation_loses_no_byte),
      SERVED(a_cancelled_write_counts_what_it_wrote),
      SERVED(closing_fails_pending_calls),
      SERVED(a_fifo_opens_once_it_has_both_ends),
      SERVED(wild_messages_get_errors),
      SERVED(running_out_of_descriptors_is_an_error),
      SERVED(a_waiting_server_sleeps),
      SERVED(a_reset_is_an_error_code),
      SERVED(a_service_cannot_overstate_its_output),
      UNSTARTED(prints_and_writes_keep_their_order),
      UNSTARTED(a_slow_reader_holds_printing_back),
      UNSTARTED(a_fault_leaves_earlier_output_intact),
      UNSTARTED(a_full_disk_is_reported),
      UNSTARTED(a_terminal_is_read_without_changing_its_flags),
      UNSTARTED(another_thread_answers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
