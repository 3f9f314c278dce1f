// Divide and conquer, as in Cilk: spawn one half, do the other, and join.
//
//   fork-join [COUNT [QUEENS]]
//
// Sorts COUNT random numbers, and counts the ways to place QUEENS queens.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>

enum { SPAWN_ABOVE = 512, SPAWNED_ROWS = 3, MAX_QUEENS = 16, MAX_COUNT = 1 << 26 };

static void exit_on_error(int result) {
  if (result < 0 && wa_leader()) {
    fprintf(stderr, "fork-join: cannot start a task: %s\n", strerror(-result));
    exit(1);
  }
}

// Merges the sorted runs in[0..middle) and in[middle..count). Each lane writes a 32nd of `out`, and
// finds by bisection how much of the first run comes before its share.
static void merge(const uint32_t *in, long middle, long count, uint32_t *out) {
  long begin = count * wa_lane() / 32, end = count * (wa_lane() + 1) / 32;
  long low = begin > count - middle ? begin - (count - middle) : 0;
  long high = begin < middle ? begin : middle;
  while (low < high) {
    long probe = (low + high) / 2;
    if (in[probe] <= in[middle + begin - probe - 1])
      low = probe + 1;
    else
      high = probe;
  }
  long left = low, right = middle + begin - low;
  for (long i = begin; i < end; i++)
    out[i] = right == count || (left < middle && in[left] <= in[right]) ? in[left++] : in[right++];
}

// Sorts up to 32 values, one for each lane: a value's place is the number that go before it.
static void sort_few(uint32_t *values, long count) {
  if (wa_lane() >= count)
    return;
  uint32_t value = values[wa_lane()];
  int place = 0;
  for (int lane = 0; lane < count; lane++) {
    uint32_t other = wa_shuffle(value, lane);
    place += other < value || (other == value && lane < wa_lane());
  }
  values[place] = value;
}

// For a task of 32 lanes. `spare` starts as a copy of `values`, and the two swap roles at each
// level.
static __warp_async void sort(uint32_t *values, uint32_t *spare, long count) {
  if (count <= 32) {
    sort_few(values, count);
    return;
  }
  long half = count / 2;
  if (count > SPAWN_ABOVE) {
    wa_task first = wa_spawn(sort(spare, values, half));
    await sort(spare + half, values + half, count - half);
    exit_on_error(await wa_join(first));
  } else {
    await sort(spare, values, half);
    await sort(spare + half, values + half, count - half);
  }
  merge(spare, half, count, values);
}

static __warp_async void sort_random_numbers(uint32_t *values, long count) {
  uint32_t *spare = values + count;
  uint64_t checksum = 0;
  for (long i = wa_lane(); i < count; i += 32) {
    values[i] = spare[i] = (uint32_t)((uint64_t)i * i * 2654435761U >> 7) % 1000000;
    checksum += (uint64_t)values[i] * values[i];
  }
  await sort(values, spare, count);
  bool ordered = true;
  for (long i = wa_lane(); i < count; i += 32) {
    ordered &= i == 0 || values[i - 1] <= values[i];
    checksum -= (uint64_t)values[i] * values[i];
  }
  bool right = !wa_ballot(!ordered) && wa_sum(checksum) == 0;
  if (wa_leader() && !right) {
    fprintf(stderr, "fork-join: the sort went wrong\n");
    exit(1);
  }
  if (wa_leader())
    printf("sorted %ld numbers: least %u, median %u, greatest %u\n", count, values[0],
           values[count / 2], values[count - 1]);
}

// The squares of the next row that are empty, and those that diagonals attack.
struct board {
  uint32_t columns, left, right;
};

static uint32_t safe_squares(struct board board) {
  return board.columns & ~(board.left | board.right);
}

static struct board place(struct board board, uint32_t square) {
  return (struct board){board.columns & ~square, (board.left | square) << 1,
                        (board.right | square) >> 1};
}

static long count_alone(struct board board) {
  long ways = !board.columns;
  for (uint32_t safe = safe_squares(board); safe; safe &= safe - 1)
    ways += count_alone(place(board, safe & -safe));
  return ways;
}

// For a task of 32 lanes. The first rows spawn a task for each square. In the next, each lane takes
// a square.
static __warp_async long count_queens(struct board board, int row) {
  uint32_t safe = safe_squares(board);
  if (!board.columns)
    return 1;
  if (row == SPAWNED_ROWS) {
    uint32_t square = safe & 1U << wa_lane();
    return wa_sum(square ? count_alone(place(board, square)) : 0);
  }
  wa_task tasks[MAX_QUEENS];
  long ways[MAX_QUEENS], total = 0;
  int count = 0;
  for (; safe; safe &= safe - 1, count++)
    tasks[count] = wa_spawn(ways[count] = count_queens(place(board, safe & -safe), row + 1));
  for (int i = 0; i < count; i++) {
    exit_on_error(await wa_join(tasks[i]));
    total += ways[i];
  }
  return total;
}

static __warp_async void place_queens(int size) {
  long ways = await count_queens((struct board){.columns = (1U << size) - 1}, 0);
  if (wa_leader())
    printf("%d queens: %ld ways\n", size, ways);
}

// The number that `text` holds, or 0.
static long parse(const char *text) {
  char *end;
  long value = strtol(text, &end, 10);
  return *end ? 0 : value;
}

__warp_async int main(int argc, char **argv) {
  long count = argc > 1 ? parse(argv[1]) : 100000;
  long queens = argc > 2 ? parse(argv[2]) : 10;
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc > 3 || count < 1 || count > MAX_COUNT || queens < 1 || queens > MAX_QUEENS) {
    fprintf(helps ? stdout : stderr,
            "usage: fork-join [COUNT [QUEENS]], with 1 to %d numbers and 1 to %d queens\n",
            MAX_COUNT, MAX_QUEENS);
    return helps ? 0 : 2;
  }
  uint32_t *values = malloc(2 * count * sizeof *values);
  if (!values) {
    fprintf(stderr, "fork-join: no memory for %ld numbers\n", count);
    return 1;
  }
  // main has one lane. A wa_parallel() of one task gives 32, and so do the tasks that it spawns.
  exit_on_error(await wa_parallel(1, sort_random_numbers(values, count)));
  exit_on_error(await wa_parallel(1, place_queens((int)queens)));
  free(values);
  return 0;
}
