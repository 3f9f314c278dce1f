// Solves p(x) = y for many y by Newton and Raphson's method, in two ways. In one launch, each task
// keeps its numbers in registers and iterates until its own lanes agree that they are done. With
// --staged, each stage is a kernel over all the numbers, and `main` decides whether to go on.
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <warpasync.h>

enum { MOST_TERMS = 16, MOST_COUNT = 1 << 24, MOST_STEPS = 1000, LINE_BYTES = 24 };
enum { TASK_NUMBERS = 512, THREADS = 256 };

struct tangent {
  double error, slope;
};

static double coefficients[MOST_TERMS] = {0, 0, 1}, start = 1;
static int terms = 3;
static long count;
static double *targets, *roots;

// The two stages.

static struct tangent evaluate(int degree, double x, double y) {
  double value = coefficients[degree], slope = 0;
#pragma nounroll
  for (int i = degree; i-- > 0;) {
    slope = slope * x + value;
    value = value * x + coefficients[i];
  }
  bool is_rounding = fabs(value - y) <= DBL_EPSILON * fabs(y);
  return (struct tangent){is_rounding ? 0 : value - y, slope};
}

// Returns whether `x` has yet to settle. The last step allowed turns such a one into NaN.
static bool advance(double *x, struct tangent tangent, int step) {
  // NOLINTNEXTLINE(*UndefinedBinaryOperatorResult): the other kernel has written every tangent.
  bool is_exact = tangent.error == 0;
  double change = (is_exact ? 1 : tangent.error) / (is_exact ? 1 : tangent.slope) * !is_exact;
  *x -= change;
  bool moves = fabs(change) > 1e-12 * fabs(*x);
  *x = moves && step == MOST_STEPS ? NAN : *x;
  return moves && step < MOST_STEPS;
}

// In one launch.

// The compiler knows that a task's arguments are the same in all lanes, so these loops never part
// them.
static __warp_async void solve_part(int degree, long size) {
  long first = wa_task_index() * TASK_NUMBERS;
  for (long row = first; row < first + TASK_NUMBERS && row < size; row += 32) {
    long i = row + wa_lane() < size ? row + wa_lane() : row;
    double x = start, y = targets[i];
    for (int step = 1; wa_ballot(advance(&x, evaluate(degree, x, y), step));)
      step++;
    if (i == row + wa_lane())
      roots[i] = x;
  }
}

static long tasks(void) { return (count + TASK_NUMBERS - 1) / TASK_NUMBERS; }

// With a launch a stage.

static __warp_kernel void evaluate_all(struct tangent *tangents, int step) {
  long i = wa_block_index(0) * THREADS + wa_thread_index(0);
  if (i < count)
    tangents[i] = evaluate(terms - 1, roots[i] = step == 1 ? start : roots[i], targets[i]);
}

static __warp_kernel void advance_all(const struct tangent *tangents, int step, int *moves) {
  long i = wa_block_index(0) * THREADS + wa_thread_index(0);
  if (i < count && advance(&roots[i], tangents[i], step))
    __atomic_store_n(moves, 1, __ATOMIC_RELAXED);
}

static __warp_async int solve_in_stages(void) {
  struct tangent *tangents = malloc(count * sizeof *tangents);
  long blocks = (count + THREADS - 1) / THREADS;
  int error = tangents ? 0 : -ENOMEM;
  for (int step = 1, moves = 1; moves && !error; step++) {
    moves = 0;
    error = await wa_launch(blocks, THREADS, evaluate_all(tangents, step));
    if (!error)
      error = await wa_launch(blocks, THREADS, advance_all(tangents, step, &moves));
  }
  free(tangents);
  return error;
}

// Input and output.

#define FAIL(status, format, ...)                                                                  \
  (fprintf(stderr, "compute-pipeline: " format "\n" __VA_OPT__(, ) __VA_ARGS__), exit(status))

static void *need(void *memory) {
  if (!memory)
    FAIL(1, "the heap is full; raise WA_HEAP");
  return memory;
}

static void check(long result, const char *what) {
  if (result < 0)
    FAIL(1, "%s: %s", what, strerror((int)-result));
}

// Reads a finite number and the space around it. Returns what follows, or NULL.
static const char *scan(const char *text, double *number) {
  char *end;
  *number = strtod(text, &end);
  return end != text && isfinite(*number) ? end + strspn(end, " \t") : NULL;
}

// Whether it could be a column's name, and not some program's mark for a missing number.
static bool is_name(const char *text) {
  static const char *const marks[] = {"na", "n/a", "nan", "inf", "infinity", "null", "none"};
  text += *text == '"';
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
    if (strncasecmp(text, marks[i], strlen(marks[i])) == 0 &&
        !isalpha((unsigned char)text[strlen(marks[i])]))
      return false;
  return isalpha((unsigned char)*text);
}

static void read_target(const char *path, long line, const char *text, const char *end) {
  static long rows;
  text += line == 1 && strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
  text += strspn(text, " \t");
  bool is_error_cell = *text == '#' && isupper((unsigned char)text[1]) && strpbrk(text, "/!?") &&
                       !strchr(text, ' '); // #N/A
  if (text == end || (*text == '#' && !is_error_cell) || (rows++ == 0 && is_name(text)))
    return;
  if (count == MOST_COUNT)
    FAIL(1, "%s has more than %d numbers", path, MOST_COUNT);
  if ((count & (count - 1)) == 0)
    targets = need(realloc(targets, (2 * count + 1) * sizeof *targets));
  bool is_quoted = *text == '"'; // Spreadsheets add quotes, and empty cells.
  text = scan(text + is_quoted, &targets[count++]);
  if (text && is_quoted)
    text = *text == '"' ? text + 1 : NULL;
  if (!text || text + strspn(text, ",; \t") != end)
    FAIL(1, "%s:%ld: want one number, such as 12.5, or a comment after '# '", path, line);
}

static void read_targets(const char *path) {
  FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "r");
  if (!file)
    FAIL(1, "%s: %s", path, strerror(errno));
  char *text = NULL;
  size_t room = 0;
  for (long line = 1, size; (size = getline(&text, &room, file)) > 0;) {
    size -= text[size - 1] == '\n';
    for (long from = 0, to = 0; from < size || from == 0; from = ++to) { // A CR ends a line too.
      while (to < size && text[to] != '\r')
        to++;
      text[to] = '\0';
      read_target(path, line++, text + from, text + to);
    }
  }
  check(ferror(file) ? -errno : 0, path);
  free(text);
  (void)fclose(file);
}

static __warp_async void number_targets(void) {
  for (long i = wa_task_index() * 32 + wa_lane(); i < count; i += wa_task_count() * 32)
    targets[i] = (double)i + 1;
}

// Near a repeated root at 0, p(x) rounds to y long before x has got there.
static bool stands_for_zero(double x, double y) {
  return y == coefficients[0] && evaluate(terms - 1, x * M_SQRT1_2, y).error == 0;
}

// Lines of one width can be made in any order.
static __warp_async void format_roots(char *lines, long *unsolved) {
  for (long i = wa_task_index() * 32 + wa_lane(); i < count; i += wa_task_count() * 32) {
    bool is_solved = isfinite(roots[i]);
    snprintf(lines + i * LINE_BYTES, LINE_BYTES, "%*.15g", LINE_BYTES - 1,
             !is_solved                              ? NAN
             : stands_for_zero(roots[i], targets[i]) ? 0
                                                     : roots[i]);
    lines[(i + 1) * LINE_BYTES - 1] = '\n';
    if (!is_solved)
      __atomic_fetch_add(unsolved, 1, __ATOMIC_RELAXED);
  }
}

static _Noreturn void usage(int status) {
  fputs("usage: compute-pipeline [--poly C0,C1,...] [--start X] [--staged] [--repeat N]\n"
        "         FILE | --count N\n"
        "Prints an x with C0 + C1 x + ... = y for each y in FILE, or from 1 to N. By default that\n"
        "is the square root. --staged takes a launch a stage. --repeat reports the best time.\n",
        status ? stderr : stdout);
  exit(status);
}

static long whole_number(const char *option, long most) {
  char *end;
  long number = strtol(optarg, &end, 10);
  if (*end || number < 1 || number > most)
    FAIL(2, "%s %s: want a whole number from 1 to %ld", option, optarg, most);
  return number;
}

// Returns how many there are.
static int read_list(const char *option, double *numbers, int most) {
  const char *rest = optarg;
  for (int i = 0; i < most && (rest = scan(rest, &numbers[i])); i++) {
    if (!*rest)
      return i + 1;
    if (*rest++ != ',')
      break;
  }
  FAIL(2, "%s %s: want numbers with commas between, at most %d", option, optarg, most);
}

__warp_async int main(int argc, char **argv) {
  static const struct option options[] = {{"poly", 1, NULL, 'p'},
                                          {"start", 1, NULL, 'x'},
                                          {"staged", 0, NULL, 's'},
                                          {"repeat", 1, NULL, 'r'},
                                          {"count", 1, NULL, 'n'},
                                          {"help", 0, NULL, 'h'},
                                          {}};
  bool is_staged = false;
  long repeats = 1, unsolved = 0;
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    if (option == 'p')
      terms = read_list("--poly", coefficients, MOST_TERMS);
    else if (option == 'x')
      read_list("--start", &start, 1);
    else if (option == 'r')
      repeats = whole_number("--repeat", 1000);
    else if (option == 'n')
      count = whole_number("--count", MOST_COUNT);
    else if (!(is_staged = option == 's'))
      usage(option == 'h' ? 0 : 2);
  }
  if (argc - optind != !count)
    usage(2);
  if (count) {
    targets = need(malloc(count * sizeof *targets));
    check(await wa_parallel(tasks(), number_targets()), "cannot start tasks");
  } else {
    read_targets(argv[optind]);
  }
  if (!count)
    return 0;

  roots = need(malloc(count * sizeof *roots));
  double best_ns = INFINITY;
  while (repeats-- > 0) {
    int64_t start_ns = wa_now();
    check(is_staged ? await solve_in_stages() : await wa_parallel(tasks(), solve_part(terms - 1, count)),
          "cannot solve");
    best_ns = fmin(best_ns, (double)(wa_now() - start_ns));
  }
  fprintf(stderr, "%.3f ms, %s\n", best_ns / 1e6, is_staged ? "a launch a stage" : "in one launch");

  char *lines = need(malloc(count * LINE_BYTES));
  check(await wa_parallel(tasks(), format_roots(lines, &unsolved)), "cannot start tasks");
  check(await wa_write(1, lines, count * LINE_BYTES), "standard output");
  free(lines);
  if (unsolved)
    FAIL(1, "%ld of %ld did not converge, and show as nan; try another --start", unsolved, count);
  return 0;
}
