// LINT: host
#include "test.h"

#include <dlfcn.h>
#include <time.h>
#include <unistd.h>

enum { MOST = 256 };

static struct test_case {
  const char *group, *name;
  void (*run)(void);
} cases[MOST];
static int case_count;

static int failures;
static const char *skipped;
static wa_buffer *buffers[MOST];
static wa_stream *streams[MOST];
static int buffer_count, stream_count;

void add_case(const char *group, const char *name, void (*run)(void)) {
  cases[case_count++] = (struct test_case){group, name, run};
}

void check_equal(long long got, long long want, const char *file, int line, const char *text) {
  if (got != want && __atomic_fetch_add(&failures, 1, __ATOMIC_RELAXED) < 10)
    printf("%s:%d: %s is %lld, want %lld (last error: %s)\n", file, line, text, got, want,
           wa_last_error());
}

void skip(const char *why) { skipped = why; }

wa_device_info describe(int device) {
  wa_device_info info = {};
  SUCCEEDS(wa_device_describe(device, &info));
  return info;
}

bool is_fake(void) { return getenv("FAKE_CUDA"); }

int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1000 * MILLISECOND) + now.tv_nsec;
}

bool reaches(const int *word, int value) {
  for (int64_t end_ns = now_ns() + PATIENCE_NS; __atomic_load_n(word, __ATOMIC_ACQUIRE) < value;
       usleep(100))
    if (now_ns() > end_ns)
      return false;
  return true;
}

void *memory_on(int device, wa_memory kind, size_t bytes) {
  SUCCEEDS(wa_buffer_create(device, kind, bytes, &buffers[buffer_count]));
  void *data = wa_buffer_data(buffers[buffer_count++]);
  if (kind == WA_MEMORY_DEVICE)
    SUCCEEDS(wa_run(wa_op_fill(data, bytes, "", 1), &(wa_policy){.device = device}));
  else
    memset(data, 0, bytes);
  return data;
}

wa_stream *stream_on(int device) {
  SUCCEEDS(wa_stream_create(device, &streams[stream_count]));
  return streams[stream_count++];
}

wa_op *nothing(void) { return wa_op_launch(&wa_program, "nothing", wa_shape_1d(1, 1), nullptr, 0); }

static wa_shape shape_for(uint32_t count) { return wa_shape_1d(count > 1000 ? 8 : 1, 33); }

wa_op *affine(void *to, const void *from, uint32_t count, uint32_t factor, uint32_t term) {
  struct {
    void *to;
    const void *from;
    uint32_t count, factor, term;
  } arguments = {to, from, count, factor, term};
  return wa_op_launch(&wa_program, "affine", shape_for(count), &arguments, sizeof arguments);
}

wa_op *accumulate(void *to, const void *from, uint32_t count) {
  struct spans spans = {};
  spans.count = count;
  spans.to = to;
  spans.from = from;
  return wa_op_launch(&wa_program, "accumulate", shape_for(count), &spans, sizeof spans);
}

wa_op *delay(int64_t ns) { return SINGLE("delay", ns); }
wa_op *fill_words(void *to, size_t count, uint32_t word) { return wa_op_fill(to, count, &word, 4); }
wa_op *wait_at(struct gate *gate) { return SINGLE("wait_at", (void *){gate}); }

void open_gate(struct gate *gate) {
  CHECK_EQ(gate->gave_up, 0);
  __atomic_store_n(&gate->is_open, 1, __ATOMIC_RELEASE);
}

void count_call(void *context) { __atomic_fetch_add((int *)context, 1, __ATOMIC_RELEASE); }
int count_queuing(wa_stream *, void *context) { return count_call(context), 0; }
int queue_call(wa_stream *stream, void *calls) { return wa_stream_call(stream, count_call, calls); }

int finish(wa_job *job) {
  int result = wa_job_poll(job, 4 * PATIENCE_NS);
  wa_job_release(job);
  return result;
}

size_t count_wrong(const void *words, size_t count, uint32_t first, uint32_t step) {
  uint32_t *copy = calloc(count, 4);
  size_t wrong = wa_run(wa_op_download(copy, words, count * 4), nullptr) ? count : 0;
  for (size_t i = 0; i < count; i++)
    wrong += copy[i] != (uint32_t)(first + (i * step));
  free(copy);
  return wrong;
}

// Jobs that were released unfinished are reaped within milliseconds.
static void check_nothing_is_left(void) {
  int64_t end_ns = now_ns() + PATIENCE_NS;
  for (int device = 0; device < wa_device_count() && device < 2; device++) {
    wa_device_info info;
    while ((info = describe(device)).cached_bytes != info.pool_bytes && now_ns() < end_ns)
      usleep(1000);
    CHECK_EQ(info.cached_bytes, info.pool_bytes);
  }
}

static bool passes(const struct test_case *test) {
  failures = 0;
  skipped = nullptr;
  test->run();
  while (buffer_count)
    wa_buffer_release(buffers[--buffer_count]);
  while (stream_count)
    wa_stream_release(streams[--stream_count]);
  if (strcmp(test->group, "alone") != 0)
    check_nothing_is_left();
  if (skipped && !failures)
    printf("skipped %s: %s\n", test->name, skipped);
  else
    printf("%s %s\n", failures ? "FAIL" : "ok", test->name);
  return !failures;
}

// The fake driver runs kernels on this program's own CPU back end.
static void attach_fake(void) {
  extern const struct wa__backend wa__cpu_backend;
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  void (*attach)(const struct wa__backend *, const wa_module *) =
      library ? dlsym(library, "fake_cuda_attach") : nullptr;
  if (attach)
    attach(&wa__cpu_backend, &wa_program);
}

int main(int argc, char **argv) {
  if (argc < 2)
    return puts("FAIL arguments: name some cases, or the groups ordered and overlapping"), 2;
  (void)setvbuf(stdout, nullptr, _IOLBF, 0);
  setenv("OPS_TEST_DIGIT", "7", 1);
  if (is_fake())
    attach_fake();
  bool all_pass = true;
  for (int i = 1; i < argc; i++) {
    bool is_known = false;
    for (const struct test_case *test = cases; test < cases + case_count; test++) {
      if (strcmp(argv[i], test->name) == 0 || strcmp(argv[i], test->group) == 0) {
        is_known = true;
        all_pass &= passes(test);
      }
    }
    if (!is_known)
      return printf("FAIL %s: no such case or group\n", argv[i]), 2;
  }
  return !all_pass;
}
