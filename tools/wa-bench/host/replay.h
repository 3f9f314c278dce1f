// What the benchmarks on the nn library measure with. A pass is timed as a graph, as the peers in
// PyTorch are.
#ifndef WA_BENCH_REPLAY_H
#define WA_BENCH_REPLAY_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <warpasync/nn.h>

static inline void must(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", wa_last_error());
    exit(1);
  }
}

static inline uint64_t pool_bytes(void) {
  wa_device_info info;
  must(wa_device_describe(0, &info));
  return info.pool_bytes;
}

static inline double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return ((double)now.tv_sec * 1e6) + ((double)now.tv_nsec / 1e3);
}

static inline int compare_times(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

/// Sorts `times`.
static inline double median(double *times, int count) {
  qsort(times, count, sizeof *times, compare_times);
  return times[count / 2];
}

/// Finishes `pass`. Gives the median time of a replay, over rounds of `count` in a row.
static inline double replay_us(wa_pass *pass, int count) {
  enum { ROUNDS = 7 };
  wa_graph *graph;
  must(wa_graph_capture(wa_pass_finish(pass), 0, &graph));
  double times_us[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    wa_pass *replays = wa_pass_create(0);
    for (int i = 0; i < count; i++)
      wa_pass_append(replays, wa_op_replay(graph));
    double start_us = now_us();
    must(wa_run(wa_pass_finish(replays), nullptr));
    times_us[round] = now_us() - start_us;
  }
  wa_graph_release(graph);
  return median(times_us, ROUNDS) / count;
}

#endif
