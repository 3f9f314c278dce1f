// The cost of the host API. Each time includes making, submitting and releasing the operations.
#include "../op.h"
#include "op-kernels.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PIPELINES = 4, STAGES = 8, BLOCKS = 4, THREADS = 128, STIRS = 20000 };
enum { PIPELINE_WORDS = BLOCKS * THREADS, WORDS = PIPELINES * PIPELINE_WORDS };

static const char *row;
static uint32_t *words; ///< On the device.
static uint32_t got[WORDS];
static_assert(sizeof got <= PLACE_BYTES);

static void require(bool condition, const char *otherwise) {
  if (!condition) {
    fprintf(stderr, "%s: %s\n", row, otherwise ? otherwise : wa_last_error());
    exit(1);
  }
}

static void run(wa_op *op, const wa_policy *policy) { require(wa_run(op, policy) == 0, nullptr); }

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return ((double)now.tv_sec * 1e6) + ((double)now.tv_nsec / 1e3);
}

// The time of one call of `work`, in the fastest of `batches` of `calls`. Each batch starts
// with words of zero, and the last leaves its own for fetch().
static double measure_us(void (*work)(void *), void *context, int batches, int calls) {
  double best_us = INFINITY;
  for (int batch = 0; batch < batches; batch++) {
    run(wa_op_fill(words, WORDS, &(uint32_t){0}, sizeof *words), nullptr);
    double start_us = now_us();
    for (int call = 0; call < calls; call++)
      work(context);
    best_us = fmin(best_us, (now_us() - start_us) / calls);
  }
  return best_us;
}

static void fetch(const uint32_t *from) { run(wa_op_download(got, from, sizeof got), nullptr); }

static void count_callback(int result, void *callbacks) {
  require(result == 0, nullptr);
  atomic_fetch_add((atomic_int *)callbacks, 1);
}

// The time ends when this thread has heard from the callback's.
static void round_trip(void *context) {
  atomic_int *callbacks = context;
  int before = *callbacks;
  wa_job *job = wa_submit(launch_empty(wa_shape_1d(1, 1)), nullptr);
  require(wa_job_notify(job, count_callback, callbacks) == 0, nullptr);
  wa_job_release(job);
  while (*callbacks == before)
    continue;
}

static void measure_await(void) {
  static atomic_int callbacks;
  double us = measure_us(round_trip, &callbacks, REPEATS, ROUND_TRIPS);
  require(callbacks == REPEATS * ROUND_TRIPS, "a callback was repeated");
  printf("ours op.await %.3f us\n", us);
}

static wa_op *chain(uint32_t length) {
  wa_op *steps[CHAIN_LAUNCHES];
  for (uint32_t index = 0; index < length; index++)
    steps[index] = launch_step(wa_shape_1d(1, 1), words, index);
  return wa_op_sequence(steps, length);
}

static void run_chain(void *) { run(chain(CHAIN_LAUNCHES), nullptr); }

static void measure_chain(void) {
  double us = measure_us(run_chain, nullptr, CHAINS, 1);
  fetch(words);
  require(got[0] == word_after(1, CHAIN_LAUNCHES), "the result is wrong");
  printf("ours op.chain %.1f us\n", us);
}

static void replay(void *graph) { run(wa_op_replay(graph), nullptr); }

static void measure_graph(void) {
  uint32_t *first = words;
  double best_us = INFINITY;
  for (int place = 0; place < PLACES; place++, words += PLACE_BYTES / 4) {
    wa_graph *graph = nullptr;
    require(wa_graph_capture(chain(GRAPH_NODES), 0, &graph) == 0, nullptr);
    best_us = fmin(best_us, measure_us(replay, graph, REPEATS, REPLAYS));
    wa_graph_release(graph);
  }
  words = first;
  for (size_t place = 0; place < PLACES; place++) {
    fetch(words + (place * PLACE_BYTES / 4));
    require(got[0] == word_after(REPLAYS, GRAPH_NODES), "the result is wrong");
  }
  printf("ours op.graph %.2f us\n", best_us);
}

static void run_pipelines(void *policy) {
  wa_op *pipelines[PIPELINES];
  for (size_t i = 0; i < PIPELINES; i++) {
    wa_op *stages[STAGES];
    for (int stage = 0; stage < STAGES; stage++)
      stages[stage] =
          launch_stir(wa_shape_1d(BLOCKS, THREADS), words + (i * PIPELINE_WORDS), STIRS);
    pipelines[i] = wa_op_sequence(stages, STAGES);
  }
  run(wa_op_zip(pipelines, PIPELINES), policy);
}

static double measure_pipelines_us(wa_policy policy) {
  double us = measure_us(run_pipelines, &policy, REPEATS, 1);
  fetch(words);
  for (uint32_t i = 0; i < WORDS; i += 37) {
    uint32_t want = 0;
    for (int round = 0; round < STAGES * STIRS; round++)
      want = OP_STEP(want ^ (want >> 7), (i % PIPELINE_WORDS) + 1);
    require(got[i] == want, "the result is wrong");
  }
  return us;
}

static void measure_overlap(void) {
  wa_stream *stream = nullptr;
  require(wa_stream_create(0, &stream) == 0, nullptr);
  printf("ours op.overlap %.1f us\n", measure_pipelines_us((wa_policy){}));
  printf("peer op.overlap %.1f us the same zip on one stream\n",
         measure_pipelines_us((wa_policy){.stream = stream}));
  wa_stream_release(stream);
}

int main(int argc, char **argv) {
  static const struct {
    const char *row;
    void (*measure)(void);
  } benchmarks[] = {{"op.await", measure_await},
                    {"op.chain", measure_chain},
                    {"op.graph", measure_graph},
                    {"op.overlap", measure_overlap}};
  row = "op";
  wa_buffer *buffer = nullptr;
  require(wa_buffer_create(0, WA_MEMORY_DEVICE, PLACES * PLACE_BYTES, &buffer) == 0, nullptr);
  words = wa_buffer_data(buffer);
  for (int i = 1; i < argc; i++) {
    row = argv[i];
    for (size_t j = 0; j < sizeof benchmarks / sizeof *benchmarks; j++)
      if (strcmp(row, benchmarks[j].row) == 0)
        benchmarks[j].measure();
  }
  wa_buffer_release(buffer);
}
