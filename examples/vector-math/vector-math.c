// SAXPY, a dot product and a softmax, with no host code between the steps. Each answer is checked
// against the plainest loop in double precision.
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>

enum { MAX_COUNT = 1 << 20, TASKS = 32, LANES = TASKS * 32 };

static float x[MAX_COUNT], y[MAX_COUNT], out[MAX_COUNT];

// Each lane of each task starts at an element of its own, and takes every LANES-th.
static long first_element(void) { return wa_task_index() * 32 + wa_lane(); }

// Runs TASKS tasks of 32 lanes, and waits for them.
#define PARALLEL(call) exit_on_error(await wa_parallel(TASKS, call))

static void exit_on_error(int result) {
  if (result < 0) {
    fprintf(stderr, "vector-math: cannot start tasks: %s\n", strerror(-result));
    exit(1);
  }
}

static __warp_async void fill(long n) {
  for (long i = first_element(); i < n; i += LANES) {
    x[i] = (float)(i * 37 % 101 + 1) / 10;
    y[i] = (float)(i * 53 % 89 + 1) / 7;
  }
}

static __warp_async void saxpy(float a, long n) {
  for (long i = first_element(); i < n; i += LANES)
    out[i] = a * x[i] + y[i];
}

// A reduction leaves one value for each task in `parts`.
static void leave_part(float *parts, float value) {
  if (wa_leader())
    parts[wa_task_index()] = value;
}

static float sum_of(const float *parts) {
  float sum = 0;
  for (int task = 0; task < TASKS; task++)
    sum += parts[task];
  return sum;
}

static __warp_async void multiply_and_add(float *parts, long n) {
  float sum = 0;
  for (long i = first_element(); i < n; i += LANES)
    sum += x[i] * y[i];
  leave_part(parts, wa_sum(sum));
}

static __warp_async float dot(long n) {
  float parts[TASKS] = {}; // Other tasks can reach an async function's locals.
  PARALLEL(multiply_and_add(parts, n));
  return sum_of(parts);
}

static __warp_async void find_peaks(float *peaks, long n) {
  float peak = -INFINITY;
  for (long i = first_element(); i < n; i += LANES)
    peak = fmaxf(peak, x[i]);
  leave_part(peaks, wa_max(peak));
}

static __warp_async void exponentiate(float *sums, const float *peaks, long n) {
  static_assert(TASKS == 32, "each lane fetches one task's peak");
  float peak = wa_max(peaks[wa_lane()]), sum = 0;
  for (long i = first_element(); i < n; i += LANES)
    sum += out[i] = expf(x[i] - peak);
  leave_part(sums, wa_sum(sum));
}

static __warp_async void divide(float divisor, long n) {
  for (long i = first_element(); i < n; i += LANES)
    out[i] /= divisor;
}

static __warp_async void softmax(long n) {
  float peaks[TASKS], sums[TASKS];
  PARALLEL(find_peaks(peaks, n));
  PARALLEL(exponentiate(sums, peaks, n));
  PARALLEL(divide(sum_of(sums), n));
}

// The larger of `worst` and the relative error of `got`. A NaN stays.
static double worse(double worst, double got, double want) {
  double error = fabs(got - want) / want;
  return error > worst || isnan(error) ? error : worst;
}

// Every term is positive, so each rounding adds at most FLT_EPSILON to the relative error.
static bool report(const char *what, double value, double error, long roundings) {
  bool ok = error <= (double)roundings * FLT_EPSILON;
  printf("%-14s = %-12.6g relative error %.1e  %s\n", what, value, error, ok ? "ok" : "WRONG");
  return ok;
}

__warp_async int main(int argc, char **argv) {
  char *end = "";
  long n = argc > 1 ? strtol(argv[1], &end, 10) : 100003;
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc > 2 || *end || n < 1 || n > MAX_COUNT) {
    fprintf(helps ? stdout : stderr, "usage: vector-math [COUNT], with COUNT from 1 to %d\n",
            MAX_COUNT);
    return helps ? 0 : 2;
  }
  long sum_roundings = n / LANES + 32 + TASKS;
  PARALLEL(fill(n));

  PARALLEL(saxpy(2.5F, n));
  double error = 0;
  for (long i = 0; i < n; i++)
    error = worse(error, out[i], 2.5 * x[i] + y[i]);
  bool ok = report("saxpy[last]", out[n - 1], error, 2);

  double want = 0, got = await dot(n);
  for (long i = 0; i < n; i++)
    want += (double)x[i] * y[i];
  ok &= report("dot", got, worse(0, got, want), sum_roundings);

  await softmax(n);
  double total = 0;
  for (long i = 0; i < n; i++)
    total += exp((double)x[i]);
  error = 0;
  for (long i = 0; i < n; i++)
    error = worse(error, out[i], exp((double)x[i]) / total);
  ok &= report("softmax[last]", out[n - 1], error, sum_roundings);
  return !ok;
}
