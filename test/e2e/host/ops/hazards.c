// Mistakes that other GPU runtimes have made.
// LINT: host
#include "test.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { COUNT = 2000, BYTES = COUNT * 4 };

// Takes and overwrites whatever of this size the pool will give.
static void scribble(void) {
  wa_op *ops[8];
  for (int i = 0; i < 8; i++)
    ops[i] = wa_op_zeros(BYTES);
  SUCCEEDS(wa_run(wa_op_zip(ops, 8), &(wa_policy){.stream = stream_on(0)}));
}

static wa_buffer *filled(wa_memory kind, uint32_t word) {
  wa_buffer *buffer = nullptr;
  SUCCEEDS(wa_buffer_create(0, kind, BYTES, &buffer));
  SUCCEEDS(wa_run(fill_words(wa_buffer_data(buffer), COUNT, word), nullptr));
  return buffer;
}

CASE(ordered, every_handle_is_released_at_once) {
  uint32_t *sum = device_words(COUNT);
  wa_buffer *buffers[] = {filled(WA_MEMORY_DEVICE, 1), filled(WA_MEMORY_DEVICE, 20),
                          filled(WA_MEMORY_PINNED, 300)};
  wa_policy policy = {};
  SUCCEEDS(wa_stream_create(0, &policy.stream));
  uint32_t *inside = (uint32_t *)wa_buffer_data(buffers[0]) + 1;
  wa_op *op = SEQUENCE(delay(50 * MILLISECOND), affine(sum + 1, inside, COUNT - 1, 1, 0),
                       fill_words(sum, 1, 1), accumulate(sum, wa_buffer_data(buffers[1]), COUNT),
                       accumulate(sum, wa_buffer_data(buffers[2]), COUNT));
  for (int i = 0; i < 3; i++)
    wa_buffer_release(buffers[i]);
  scribble();
  wa_job_release(wa_submit(wa_op_share(op), &policy));
  wa_stream_release(policy.stream);
  scribble();
  wa_buffer_release(filled(WA_MEMORY_PINNED, 0));
  SUCCEEDS(wa_run(op, nullptr));
  CHECK_EQ(count_wrong(sum, COUNT, 321, 0), 0);
}

static wa_op *pass_through(wa_value scratch, void *pointers) {
  void **from_to = pointers;
  void *data = wa_buffer_data(scratch.buffer);
  return SEQUENCE(affine(data, from_to[0], COUNT, 2, 0), wa_op_copy(from_to[1], data, BYTES));
}

CASE(ordered, a_replay_after_other_allocations) {
  wa_buffer *input = filled(WA_MEMORY_DEVICE, 21);
  void *pointers[] = {wa_buffer_data(input), device_words(COUNT)};
  wa_graph *graph = nullptr;
  SUCCEEDS(
      wa_graph_capture(wa_op_then(wa_op_zeros(BYTES), pass_through, (void *)pointers), 0, &graph));
  wa_buffer_release(input);
  SUCCEEDS(wa_device_trim(0));
  uint32_t *others[] = {device_words(COUNT), device_words(COUNT), device_words(COUNT)};
  wa_job *job = wa_submit(SEQUENCE(delay(20 * MILLISECOND), wa_op_replay(graph)), nullptr);
  wa_graph_release(graph);
  scribble();
  SUCCEEDS(finish(job));
  CHECK_EQ(count_wrong(pointers[1], COUNT, 42, 0), 0);
  for (int i = 0; i < 3; i++)
    CHECK_EQ(count_wrong(others[i], COUNT, 0, 0), 0);
}

CASE(ordered, an_upload_is_read_at_once_on_another_stream) {
  enum { WORDS = 1 << 20 };
  uint32_t *data = device_words(WORDS);
  uint32_t *ends = mapped(8);
  uint32_t *ordinary = calloc(WORDS, 4);
  wa_policy writer = {.stream = stream_on(0)};
  wa_policy reader = {.stream = stream_on(0)};
  for (uint32_t round = 1; round <= 200; round++) {
    ordinary[0] = ordinary[WORDS - 1] = round;
    wa_op *upload = wa_op_upload(data, ordinary, WORDS * 4);
    wa_job *job = wa_submit(wa_op_share(upload), &writer);
    ordinary[0] = ordinary[WORDS - 1] = 0;
    if (round % 2) { // Ordered by the host's wait, or else by the event alone.
      SUCCEEDS(wa_job_wait(job));
      wa_op_release(upload);
      upload = wa_op_sequence(nullptr, 0);
    }
    SUCCEEDS(wa_run(
        SEQUENCE(upload, affine(ends + 1, data + WORDS - 1, 1, 1, 0), affine(ends, data, 1, 1, 0)),
        &reader));
    CHECK(ends[0] == round && ends[1] == round);
    SUCCEEDS(finish(job));
  }
  free(ordinary);
}

// The fake driver's GPU has 1 GiB.
CASE(alone, a_full_device_gets_its_cache_back) {
  wa_buffer *buffer = nullptr;
  SUCCEEDS(wa_module_load(&wa_program, 0));
  SUCCEEDS(wa_buffer_create(0, WA_MEMORY_DEVICE, 600 << 20, &buffer));
  struct gate *gate = mapped(sizeof *gate);
  wa_job *job = wa_submit(wait_at(gate), nullptr);
  wa_buffer_release(buffer);
  FAILS(wa_buffer_create(0, WA_MEMORY_DEVICE, 700 << 20, &buffer), -ENOMEM, "while kernels run");
  open_gate(gate);
  SUCCEEDS(wa_buffer_create(0, WA_MEMORY_DEVICE, 700 << 20, &buffer));
  wa_buffer_release(buffer);
  SUCCEEDS(finish(job));
  FAILS(wa_run(wa_op_zeros(2ULL << 30), nullptr), -ENOMEM, "cannot allocate 2147483648 bytes");
}

// For the fake driver. The numbers are those of cuda.h, but for one that it has yet to use.
CASE(alone, only_a_sticky_error_lasts) {
  enum { MISALIGNED_ADDRESS = 716 };
  static const int passing[] = {304, 705, 720, 802, 999, 12345};
  int *error = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "fake_cuda_fill_error");
  for (size_t i = 0; i < sizeof passing / sizeof *passing; i++) {
    *error = passing[i];
    FAILS(wa_run(wa_op_zeros(4), nullptr), -EREMOTEIO, "cannot fill");
    *error = 0;
    SUCCEEDS(wa_run(wa_op_zeros(4), nullptr));
  }
  *error = MISALIGNED_ADDRESS;
  FAILS(wa_run(wa_op_zeros(4), nullptr), -EIO, "the GPU faulted");
}

CASE(alone, no_device_is_an_error) {
  int error = wa_device_count();
  int calls = 0;
  CHECK(error == -ENODEV || error == -EINVAL);
  wa_job *job =
      wa_submit(SEQUENCE(wa_op_zeros(4), nothing(), wa_op_custom(count_queuing, &calls)), nullptr);
  CHECK(finish(job) == error && calls == 0);
  puts(wa_last_error());
}

// Faults.

static const char *cause;

static void expect_fault(int result, void *calls) {
  FAILS(result, -EIO, cause);
  count_call(calls);
}

static void *wait_for_fault(void *job) {
  FAILS(wa_job_poll(job, PATIENCE_NS), -EIO, cause);
  return nullptr;
}

static void fault_reaches_all(enum mistake mistake, const char *expected) {
  struct {
    enum mistake mistake;
    int *null;
  } arguments = {mistake, nullptr};
  cause = expected;
  uint32_t *word = device_words(1);
  uint32_t downloaded = 77;
  int calls = 0;
  wa_policy last = {.device = wa_device_count() > 1};
  SUCCEEDS(wa_module_load(&wa_program, 0));
  SUCCEEDS(wa_module_load(&wa_program, last.device));
  wa_op *shared = SEQUENCE(delay(50 * MILLISECOND), SINGLE("go_wrong", arguments));
  wa_job *jobs[] = {
      wa_submit(SEQUENCE(wa_op_share(shared), wa_op_download(&downloaded, word, 4)), nullptr),
      wa_submit(wa_op_share(shared), nullptr), wa_submit(wa_op_share(shared), nullptr),
      wa_submit(shared, &last)};
  pthread_t thread;
  SUCCEEDS(pthread_create(&thread, nullptr, wait_for_fault, jobs[0]));
  SUCCEEDS(wa_job_notify(jobs[1], expect_fault, &calls));
  CHECK_EQ(poll(&(struct pollfd){wa_job_fd(jobs[2]), POLLIN, 0}, 1, PATIENCE_NS / MILLISECOND), 1);
  pthread_join(thread, nullptr);
  for (int i = 0; i < 4; i++)
    FAILS(finish(jobs[i]), -EIO, cause);
  CHECK(reaches(&calls, 1) && downloaded == 77);
  FAILS(wa_run(nothing(), nullptr), -EIO, cause);
}

CASE(alone, a_bad_store_reaches_every_waiter) {
  fault_reaches_all(STORES_TO_NULL,
                    describe(0).is_gpu ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "illegal memory access");
}
CASE(alone, an_assertion_reaches_every_waiter) {
  fault_reaches_all(FAILS_AN_ASSERTION, "status 134");
}
CASE(alone, a_spawn_reaches_every_waiter) { fault_reaches_all(SPAWNS, "status 134"); }
CASE(alone, an_exit_reaches_every_waiter) { fault_reaches_all(EXITS, "exited with status 3"); }

// Ending the process.

CASE(alone, waits_for_a_signal) {
  SUCCEEDS(wa_module_load(&wa_program, 0));
  (void)signal(SIGINT, SIG_DFL); // A shell's background jobs start with it ignored.
  puts("waiting");
  SUCCEEDS(wa_run(delay(4 * PATIENCE_NS), nullptr));
}

CASE(alone, returns_with_work_queued) {
  int calls = 0;
  for (int i = 0; i < 50; i++)
    wa_job_release(wa_submit(
        SEQUENCE(wa_op_zeros(BYTES), delay(5 * MILLISECOND), wa_op_custom(count_queuing, &calls)),
        nullptr));
  CHECK_EQ(calls, 50);
}
