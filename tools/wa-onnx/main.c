// wa-onnx: describes, runs, times and tests ONNX models.
// USES: nn
#include "nn/onnx/operators.h"
#include "tool.h"

#include <getopt.h>
#include <time.h>

static const char usage[] =
    "usage: wa-onnx info MODEL\n"
    "       wa-onnx run MODEL [NAME=]FILE... [-o [NAME=]FILE]...\n"
    "       wa-onnx bench MODEL [[NAME=]FILE...] [--repeat N]\n"
    "       wa-onnx test DIR... [--rtol X] [--atol X]\n"
    "       wa-onnx operators\n"
    "\n"
    "A FILE is .npy or .pb. Those with no NAME are taken in the model's order. With no inputs,\n"
    "bench uses zeros, and 1 for each dynamic axis. -o is short for --out.\n";

struct options {
  char **outputs;
  int output_count;
  double runs, relative, absolute;
};

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "wa-onnx: %s\n", wa_last_error());
    exit(1);
  }
}

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (!memory)
    check(wa_fail(-ENOMEM, "out of memory"));
  return memory;
}

static void describe(const char *kind, const wa_array *arrays, size_t count) {
  for (const wa_array *array = arrays; array < arrays + count; array++) {
    printf("%s %s %s [%s", kind, array->name, wa_dtype_name(array->dtype),
           array->rank < 0 ? "..." : "");
    for (int axis = 0; axis < array->rank; axis++)
      printf(array->shape[axis] < 0 ? "%s?" : "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    printf("]\n");
  }
}

static bool is_npy(const char *path) {
  const char *dot = strrchr(path, '.');
  if (!dot || (strcmp(dot, ".npy") != 0 && strcmp(dot, ".pb") != 0))
    check(wa_fail(-EINVAL, "%s: want a .npy or .pb file", path));
  return dot && dot[1] == 'n';
}

/// The port that `*word` names, which then moves on to the path; or else port number `index`.
static size_t port_of(char **word, size_t index, const wa_array *ports, size_t count) {
  for (size_t i = 0; i < count; i++) {
    size_t length = strlen(ports[i].name);
    if (strncmp(*word, ports[i].name, length) == 0 && (*word)[length] == '=') {
      *word += length + 1;
      return i;
    }
  }
  const char *equals = strpbrk(*word, "=/");
  if (index >= count || (equals && *equals == '='))
    check(wa_fail(-EINVAL, "%s: the model has no such input or output; see wa-onnx info", *word));
  return index;
}

static wa_array *zeros_like(wa_array array) {
  array.rank = array.rank < 0 ? 0 : array.rank;
  array.bytes = wa_dtype_bits(array.dtype) / 8;
  for (int axis = 0; axis < array.rank; axis++) {
    array.shape[axis] = array.shape[axis] < 0 ? 1 : array.shape[axis];
    if (__builtin_mul_overflow(array.bytes, array.shape[axis], &array.bytes) || array.bytes >> 44)
      check(wa_fail(-EFBIG, "the input '%s' is too large", array.name));
  }
  wa_array *zeros = allocate(sizeof array + array.bytes, 1);
  *zeros = array;
  zeros->data = zeros + 1;
  return zeros;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void bench(wa_onnx *session, const wa_array *inputs, size_t count, int runs) {
  enum { WARM_UPS = 2 };
  double *times_us = allocate(runs + WARM_UPS, sizeof *times_us);
  for (int i = 0; i < runs + WARM_UPS; i++) {
    const wa_array *outputs;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    check(wa_onnx_run(session, inputs, count, &outputs));
    clock_gettime(CLOCK_MONOTONIC, &end);
    times_us[i] = (1e6 * (double)(end.tv_sec - start.tv_sec)) +
                  (1e-3 * (double)(end.tv_nsec - start.tv_nsec));
  }
  qsort(times_us + WARM_UPS, runs, sizeof *times_us, by_value);
  wa_device_info info;
  check(wa_device_describe(0, &info));
  printf("first run %.0f us; then median %.0f us, least %.0f us, of %d runs with their copies, on "
         "%s\n",
         times_us[0], times_us[WARM_UPS + (runs / 2)], times_us[WARM_UPS], runs, info.name);
  free(times_us);
}

static void run(wa_onnx *session, const wa_array *inputs, size_t input_count,
                struct options *options) {
  size_t count, *ports = allocate(options->output_count, sizeof *ports);
  const wa_array *outputs = wa_onnx_outputs(session, &count);
  for (int i = 0; i < options->output_count; i++) {
    ports[i] = port_of(&options->outputs[i], i, outputs, count);
    is_npy(options->outputs[i]);
  }
  check(wa_onnx_run(session, inputs, input_count, &outputs));
  describe("output", outputs, count);
  for (int i = 0; i < options->output_count; i++)
    check((is_npy(options->outputs[i]) ? write_npy : wa__onnx_write_tensor)(options->outputs[i],
                                                                            &outputs[ports[i]]));
  free(ports);
}

static void feed(wa_onnx *session, bool times, char **words, size_t word_count,
                 struct options *options) {
  size_t port_count;
  const wa_array *ports = wa_onnx_inputs(session, &port_count);
  size_t count = times && !word_count ? port_count : word_count;
  wa_array **files = allocate(count, sizeof(void *)), *inputs = allocate(count, sizeof *inputs);
  for (size_t i = 0; i < count; i++) {
    size_t port = word_count ? port_of(&words[i], i, ports, port_count) : i;
    if (word_count)
      check((is_npy(words[i]) ? read_npy : wa__onnx_read_tensor)(words[i], &files[i]));
    else
      files[i] = zeros_like(ports[i]);
    inputs[i] = *files[i];
    inputs[i].name = ports[port].name;
  }
  if (times)
    bench(session, inputs, count, (int)options->runs);
  else
    run(session, inputs, count, options);
  for (size_t i = 0; i < count; i++)
    free(files[i]);
  free(files);
  free(inputs);
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const struct wa__onnx_operator *)a)->name,
                ((const struct wa__onnx_operator *)b)->name);
}

static void list_operators(void) {
  size_t count = 0;
  while (wa__onnx_operator_at(count))
    count++;
  struct wa__onnx_operator *rows = allocate(count, sizeof *rows);
  for (size_t i = 0; i < count; i++)
    rows[i] = *wa__onnx_operator_at(i);
  qsort(rows, count, sizeof *rows, by_name);
  printf("| Operator | From opset | Most inputs | Most outputs | Attributes "
         "|\n|---|---|---|---|---|\n");
  for (const struct wa__onnx_operator *row = rows; row < rows + count; row++) {
    const char *quote = *row->attributes ? "`" : "";
    printf("| %s | %d | %d | %d | %s", row->name, row->since, row->most_inputs, row->most_outputs,
           quote);
    for (const char *at = row->attributes; *at; at++)
      printf(*at == '|' ? "\\%c" : "%c", *at);
    printf("%s |\n", quote);
  }
  free(rows);
}

static double number(const char *text, double least) {
  char *end;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= least && value <= 1e7))
    check(wa_fail(-EINVAL, "'%s' is not a number from %g to 10000000", text, least));
  return value;
}

static int command(const char *name, char **words, int count, struct options *options) {
  bool informs = strcmp(name, "info") == 0, times = strcmp(name, "bench") == 0;
  if (options->output_count && strcmp(name, "run") != 0)
    return fputs(usage, stderr), 2;
  if (strcmp(name, "operators") == 0 && count == 0)
    return list_operators(), 0;
  if (strcmp(name, "test") == 0 && count > 0)
    return test_folders(words, count, options->relative, options->absolute);
  if (count == 0 || !(informs ? count == 1 : times || strcmp(name, "run") == 0))
    return fputs(usage, stderr), 2;
  wa_onnx *session;
  check(wa_onnx_open(words[0], 0, &session));
  if (informs) {
    size_t port_count;
    const wa_array *ports = wa_onnx_inputs(session, &port_count);
    describe("input", ports, port_count);
    ports = wa_onnx_outputs(session, &port_count);
    describe("output", ports, port_count);
  } else {
    feed(session, times, words + 1, count - 1, options);
  }
  wa_onnx_release(session);
  return 0;
}

int main(int argc, char **argv) {
  static const struct option known[] = {{"repeat", required_argument, nullptr, 'n'},
                                        {"out", required_argument, nullptr, 'o'},
                                        {"rtol", required_argument, nullptr, 'r'},
                                        {"atol", required_argument, nullptr, 'a'},
                                        {"help", no_argument, nullptr, 'h'},
                                        {"version", no_argument, nullptr, 'V'},
                                        {}};
  static struct options options = {.runs = 100, .relative = 1e-3, .absolute = 1e-7};
  options.outputs = allocate(argc, sizeof(char *));
  for (int option; (option = getopt_long(argc, argv, "o:h", known, nullptr)) != -1;) {
    if (option == 'o')
      options.outputs[options.output_count++] = optarg;
    else if (option == 'n')
      options.runs = number(optarg, 1);
    else if (option == 'r' || option == 'a')
      *(option == 'r' ? &options.relative : &options.absolute) = number(optarg, 0);
    else if (option == 'V')
      return puts("wa-onnx (warpasync) " WA_VERSION) < 0;
    else
      return fputs(usage, option == 'h' ? stdout : stderr), option == 'h' ? 0 : 2;
  }
  int status = command(optind < argc ? argv[optind] : "", argv + optind + 1,
                       optind < argc ? argc - optind - 1 : 0, &options);
  check(fflush(stdout) == 0 && !ferror(stdout) ? 0 : wa_fail(-EIO, "cannot write the output"));
  return status;
}
