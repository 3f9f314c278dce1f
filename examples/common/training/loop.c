#include "loop.h"

#include "curve.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_OPTIONS = 32, MOST_AT_ONCE = 1024, TESTED_AT_ONCE = 500, BAR_WIDTH = 24 };

void training_check(int result) {
  if (result < 0)
    errx(1, "%s", wa_last_error());
}

void training_run(const struct training *run, wa_pass *pass) {
  training_check(wa_run(wa_pass_finish(pass), &(wa_policy){.device = run->device}));
}

// Options.

static void leave_with_usage(const struct training *run, int status) {
  fprintf(status ? stderr : stdout,
          "%s\n"
          "  --epochs N         passes over the data, in all (%" PRId64 ")\n"
          "  --steps N          stop sooner, after this step\n"
          "  --seed S           of the first weights and of the examples' order (%" PRIu64 ")\n"
          "  --in-order         do not shuffle the examples\n"
          "  --batch N          examples in a step, for each rank of mpirun (%" PRId64 ")\n"
          "  --rate R           the learning rate (%g)\n"
          "  --checkpoint FILE  save after each epoch, as safetensors\n"
          "  --resume           go on from that checkpoint, if it exists\n"
          "  --curve FILE       draw the losses, as SVG\n"
          "  --log FILE         write them, one a line\n",
          run->usage, run->epochs, run->recipe.seed, run->recipe.batch, run->recipe.rate);
  exit(status);
}

static uint64_t parse_count(const char *name, const char *text, uint64_t least, uint64_t most) {
  char *end;
  errno = 0;
  uint64_t count = strtoull(text, &end, 10);
  if (!isdigit((unsigned char)*text) || *end || errno || count < least || count > most)
    errx(2, "--%s is '%s'; want a whole number from %" PRIu64 " to %" PRIu64, name, text, least,
         most);
  return count;
}

static double parse_rate(const char *text) {
  char *end;
  double rate = strtod(text, &end);
  if (end == text || *end || !(rate >= 0 && isfinite(rate)))
    errx(2, "--rate is '%s'; want a number, 0 or more", text);
  return rate;
}

static bool is_one_inode(const char *path, const char *other) {
  struct stat a, b;
  return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

/// Either may be NULL, or not exist yet.
static bool is_one_file(const char *path, const char *other) {
  if (!path || !other)
    return false;
  const char *paths[] = {path, other}, *names[2];
  char folders[2][PATH_MAX];
  for (int i = 0; i < 2; i++) {
    const char *slash = strrchr(paths[i], '/');
    names[i] = slash ? slash + 1 : paths[i];
    snprintf(folders[i], PATH_MAX, "%.*s.", (int)(names[i] - paths[i]), paths[i]);
  }
  return is_one_inode(path, other) ||
         (strcmp(names[0], names[1]) == 0 && is_one_inode(folders[0], folders[1]));
}

static void parse_options(struct training *run, int argc, char **argv) {
  const struct training given = *run;
  const char *seed = nullptr, *batch = nullptr, *rate = nullptr;
  bool helps = false;
  struct training_option all[MOST_OPTIONS] = {
      {"data", .text = &run->data},
      {"epochs", .number = &run->epochs},
      {"steps", .number = &run->most_steps},
      {"seed", .text = &seed},
      {"in-order", .flag = &run->recipe.in_order},
      {"batch", .text = &batch},
      {"rate", .text = &rate},
      {"checkpoint", .text = &run->checkpoint, .is_output = true},
      {"resume", .flag = &run->resumes},
      {"curve", .text = &run->curve, .is_output = true},
      {"log", .text = &run->log, .is_output = true},
      {"help", .flag = &helps}};
  struct option known[MOST_OPTIONS] = {};
  const struct training_option *more = run->options;
  for (int i = 0; i < MOST_OPTIONS - 1; i++) {
    if (!all[i].name && more && more->name)
      all[i] = *more++;
    known[i] = (struct option){all[i].name, !all[i].flag, nullptr, i};
  }
  for (int i; (i = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    if (i >= MOST_OPTIONS)
      leave_with_usage(&given, 2);
    else if (all[i].flag)
      *all[i].flag = true;
    else if (all[i].text)
      *all[i].text = optarg;
    else
      *all[i].number = (int64_t)parse_count(all[i].name, optarg, 0, INT32_MAX);
  }
  if (helps || optind < argc || !run->data)
    leave_with_usage(&given, helps ? 0 : 2);
  if (seed)
    run->recipe.seed = parse_count("seed", seed, 0, UINT64_MAX);
  if (batch)
    run->recipe.batch = (int64_t)parse_count("batch", batch, 1, INT32_MAX);
  if (rate)
    run->recipe.rate = parse_rate(rate);
  if (run->resumes && !run->checkpoint)
    errx(2, "--resume needs --checkpoint FILE");
  for (int i = 0; i < MOST_OPTIONS; i++)
    for (int k = 0; k < i && all[i].is_output; k++)
      if (all[k].is_output && is_one_file(*all[i].text, *all[k].text))
        errx(2, "--%s and --%s would both be written to %s", all[k].name, all[i].name,
             *all[i].text);
}

static bool is_first_rank(const struct training *run) {
  return wa_trainer_describe(run->trainer).rank == 0;
}

void training_begin(struct training *run, int argc, char **argv) {
  run->most_steps = -1;
  run->recipe.batch += !run->recipe.batch;
  parse_options(run, argc, argv);
  training_check(wa_trainer_create(&run->recipe, &run->trainer));
  run->device = wa_trainer_describe(run->trainer).device;
  if (is_first_rank(run) && run->checkpoint && !run->resumes && access(run->checkpoint, F_OK) == 0)
    errx(1, "%s exists; go on from it with --resume, or remove it", run->checkpoint);
}

// Parameters.

wa_tensor *training_parameter(struct training *run, wa_pass *pass, wa_dims dims, int64_t inputs,
                              const char *format, ...) {
  char name[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  float bound = 1 / sqrtf((float)inputs);
  wa_tensor *initial =
      wa_nn_uniform(pass, dims, -bound, bound, (run->recipe.seed * 1000003) + run->draws++);
  wa_tensor *parameter = wa_trainer_parameter(pass, run->trainer, initial, "%s", name);
  wa_pass_discard(pass, initial);
  return parameter;
}

wa_layer *training_linear(struct training *run, wa_pass *pass, const char *name, int64_t inputs,
                          int64_t outputs) {
  wa_tensor *weight =
      training_parameter(run, pass, WA_DIMS(outputs, inputs), inputs, "%s.weight", name);
  wa_tensor *bias = training_parameter(run, pass, WA_DIMS(outputs), inputs, "%s.bias", name);
  return wa_linear(pass, weight, bias);
}

// The loop.

struct history {
  int64_t epoch_steps;
  int64_t before, count; ///< Steps whose losses are not known, and those that follow them.
  int64_t saved;         ///< The step of the checkpoint.
  float *losses;
  FILE *log, *curve;
  bool shows_bar;
};

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

static FILE *open_output(const char *path, const char *mode) {
  FILE *file = path ? fopen(path, mode) : nullptr;
  if (path && !file)
    err(1, "cannot write %s", path);
  return file;
}

/// Gives the place of the next `count` losses.
static float *make_room(struct history *history, int64_t count) {
  float *losses = reallocarray(history->losses, history->count + count, sizeof *losses);
  if (!losses)
    errx(1, "out of memory");
  history->losses = losses;
  return losses + history->count;
}

/// Keeps the log's lines up to the checkpoint. If it has them all, the curve shows them too.
static void resume_log(const char *path, struct history *history) {
  struct stat status;
  FILE *file =
      path && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "r") : nullptr;
  if (!file)
    return;
  long bytes = 0;
  for (char line[64]; history->count < history->before && fgets(line, sizeof line, file);) {
    char *end;
    float loss = strtof(line, &end);
    if (!*end && feof(file)) // A kill has cut the line short.
      break;
    if (end == line || *end != '\n' || !isfinite(loss))
      errx(1, "%s: line %" PRId64 " is not a loss", path, history->count + 1);
    if (history->count % MOST_AT_ONCE == 0)
      make_room(history, MOST_AT_ONCE);
    history->losses[history->count++] = loss;
    bytes += end + 1 - line;
  }
  if (ferror(file) || truncate(path, bytes) < 0)
    err(1, "cannot go on with %s", path);
  fclose(file);
  if (history->count == history->before)
    history->before = 0;
  else
    history->count = 0;
}

static void finish_file(FILE *file, const char *path) {
  if (file && (ferror(file) | fclose(file)) != 0)
    errx(1, "cannot write %s", path);
}

static void close_history(const struct training *run, struct history *history) {
  // With nothing to draw, an earlier run's curve stays.
  if (history->curve && (history->count || ftell(history->curve) <= 0)) {
    FILE *file = open_output(run->curve, "w");
    curve_write(file, history->losses, history->count, history->before);
    finish_file(file, run->curve);
  }
  finish_file(history->curve, run->curve);
  finish_file(history->log, run->log);
  free(history->losses);
}

static double mean_of_last(const struct history *history, int64_t count) {
  double sum = 0;
  for (int64_t i = history->count - count; i < history->count; i++)
    sum += history->losses[i];
  return sum / (double)count;
}

static void show_bar(const struct training *run, const struct history *history, double loss) {
  int64_t last = history->before + history->count - 1, done = (last % history->epoch_steps) + 1;
  int filled = (int)(done * BAR_WIDTH / history->epoch_steps);
  fprintf(stderr, "\repoch %" PRId64 "/%" PRId64 " [%.*s%*s] %3" PRId64 "%%  loss %.4f\033[K",
          (last / history->epoch_steps) + 1, run->epochs, filled, "########################",
          BAR_WIDTH - filled, "", 100 * done / history->epoch_steps, loss);
}

/// The steps that were taken are logged, even if a later one fails.
static int take_steps(const struct training *run, struct history *history, int64_t count) {
  float *losses = make_room(history, count);
  double rates[MOST_AT_ONCE], all = (double)run->epochs * (double)history->epoch_steps;
  int64_t first = history->before + history->count;
  for (int64_t i = 0; i < count; i++)
    rates[i] =
        run->recipe.rate * (run->anneals ? (1 + cos(M_PI * (double)(first + i) / all)) / 2 : 1);
  int result = wa_trainer_run(run->trainer, count, rates, losses);
  for (; history->before + history->count < wa_trainer_describe(run->trainer).steps;
       history->count++)
    if (history->log)
      fprintf(history->log, "%.9g\n", history->losses[history->count]);
  if (history->shows_bar && result == 0)
    show_bar(run, history, mean_of_last(history, count));
  return result;
}

static int save(const struct training *run, struct history *history) {
  int result = run->checkpoint ? wa_trainer_save(run->trainer, run->checkpoint) : 0;
  if (run->checkpoint && result == 0)
    history->saved = history->before + history->count;
  return result;
}

/// Takes the steps up to `end`, all of one epoch, about a tenth of a second's worth at a time.
static int train_epoch(const struct training *run, struct history *history, int64_t end) {
  int64_t first = history->before + history->count;
  double start = seconds();
  int64_t step = first, count = 1;
  int result;
  do {
    count = count < end - step ? count : end - step;
    result = take_steps(run, history, count);
    step += count;
    count = (int64_t)fmin(1 + (0.1 * (double)(step - first) / (seconds() - start)), MOST_AT_ONCE);
  } while (step < end && result == 0);
  if (history->shows_bar)
    fputs("\r\033[K", stderr);
  if (result == 0 && is_first_rank(run))
    printf("epoch %" PRId64 "/%" PRId64 "  step %" PRId64 "  loss %.4f  %.2f s\n",
           ((end - 1) / history->epoch_steps) + 1, run->epochs, end,
           mean_of_last(history, end - first), seconds() - start);
  fflush(nullptr);
  return result < 0 ? result : save(run, history);
}

static void stop(const struct training *run, struct history *history, int result) {
  // The first rank has the same news, and mpirun would end it before it had told.
  if (result == -EDOM && !is_first_rank(run))
    sleep(10);
  warnx("%s%s", wa_last_error(), result == -EDOM ? "; a lower --rate may help" : "");
  if (history->saved >= 0)
    warnx("%s keeps step %" PRId64, run->checkpoint, history->saved);
  close_history(run, history);
  exit(1);
}

void training_loop(struct training *run, int64_t examples,
                   wa_tensor *(*loss)(wa_pass *pass, void *context), void *context) {
  int64_t batch = run->recipe.batch * wa_trainer_describe(run->trainer).ranks;
  if (examples < batch)
    errx(1, "a batch of %" PRId64 " needs more than the %" PRId64 " examples", batch, examples);
  struct history history = {.epoch_steps = examples / batch, .saved = -1};
  int result = run->resumes ? wa_trainer_load(run->trainer, run->checkpoint) : -ENOENT;
  if (result != -ENOENT) {
    training_check(result);
    history.before = history.saved = wa_trainer_describe(run->trainer).steps;
  }
  int64_t total = run->epochs * history.epoch_steps;
  total = run->most_steps >= 0 && run->most_steps < total ? run->most_steps : total;
  if (history.before < total)
    training_check(wa_trainer_prepare(run->trainer, loss, context));
  if (is_first_rank(run)) {
    if (history.saved >= 0) {
      printf("resumed after step %" PRId64 "\n", history.saved);
      resume_log(run->log, &history);
    }
    history.log = open_output(run->log, history.saved >= 0 ? "a" : "w");
    history.curve = open_output(run->curve, history.saved >= 0 ? "a" : "w");
    history.shows_bar = isatty(STDERR_FILENO);
  }
  // A checkpoint that cannot be written should not wait for an epoch to say so.
  result = history.saved < 0 ? save(run, &history) : 0;
  for (int64_t step = history.before + history.count; step < total && result == 0;) {
    step = ((step / history.epoch_steps) + 1) * history.epoch_steps;
    result = train_epoch(run, &history, step < total ? step : total);
  }
  if (result < 0)
    stop(run, &history, result);
  close_history(run, &history);
}

// The closing figure.

double training_accuracy(const struct training *run, wa_tensor *examples, wa_tensor *labels,
                         wa_tensor *(*logits)(wa_pass *pass, wa_tensor *x, void *context),
                         void *context) {
  int64_t total = examples->dims.size[0], correct = 0;
  for (int64_t first = 0; first < total; first += TESTED_AT_ONCE) {
    int64_t count = total - first < TESTED_AT_ONCE ? total - first : TESTED_AT_ONCE;
    int32_t guesses[TESTED_AT_ONCE], truths[TESTED_AT_ONCE];
    wa_pass *pass = wa_pass_create(run->device);
    wa_tensor *scores = logits(pass, wa_nn_slice(pass, examples, 0, first, count), context);
    wa_tensor *best = wa_nn_reduce(pass, WA_REDUCE_ARGMAX, scores, -1);
    wa_tensor *right = wa_nn_cast(pass, wa_nn_slice(pass, labels, 0, first, count), WA_I32);
    wa_nn_download(pass, guesses, wa_nn_reshape(pass, best, WA_DIMS(count)));
    wa_nn_download(pass, truths, wa_nn_reshape(pass, right, WA_DIMS(count)));
    training_run(run, pass);
    for (int64_t i = 0; i < count; i++)
      correct += guesses[i] == truths[i];
  }
  return 100 * (double)correct / (double)total;
}

void training_end(struct training *run, const char *format, ...) {
  if (is_first_rank(run)) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
  }
  wa_trainer_release(run->trainer);
  run->trainer = nullptr;
  if (fflush(stdout) != 0 || ferror(stdout))
    errx(1, "cannot write to standard output");
}
