// The 32 lanes of one task branch around awaits, and rejoin. Each line of output draws the group
// that reached it, from lane 0 on the left.
#include <stdio.h>
#include <string.h>
#include <warpasync.h>

// A plain function starts with its caller's group.
static void show(const char *place, int value) {
  char picture[33] = {0};
  for (int lane = 0; lane < 32; lane++)
    picture[lane] = wa_lanes() >> lane & 1 ? '#' : '.';
  if (wa_leader())
    printf("%s  %s: %d\n", picture, place, value);
}

// Each lane makes its own number of trips. Those that finish wait for the rest after the loop.
static __warp_async int collatz_steps(int number) {
  int steps = 0;
  for (; number != 1; steps++) {
    if (steps % 5 == 0 && steps <= 25)
      show("still looping at step", steps);
    await wa_yield();
    number = number % 2 ? 3 * number + 1 : number / 2;
  }
  return steps;
}

// Packs the group's values into an array that its lanes share, for the leader to print.
static __warp_async void print_values(const char *title, int value) {
  __warp_shared int packed[32];
  packed[wa_scan(1) - 1] = value;
  int count = wa_sum(1);
  if (wa_leader()) {
    printf("%s:", title);
    for (int i = 0; i < count; i++)
      printf(" %d", packed[i]);
    printf("\n");
  }
}

static __warp_async void explore(void) {
  int number = wa_lane() + 1;
  show("sum of 1 to 32", wa_sum(number));

  if (number % 3 == 0) {
    await wa_yield();
    show("sum of multiples of 3", wa_sum(number));
  }

  int steps = await collatz_steps(number);
  int most = wa_max(steps);
  show("most Collatz steps", most);

  if (steps == most)
    show("taken by", number);
  if (steps < 8)
    await print_values("under 8 steps", number);
}

__warp_async int main(int argc, char **argv) {
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc > 1) {
    fprintf(helps ? stdout : stderr,
            "usage: warp-cooperative\nDraws the lanes of one task as they branch and rejoin.\n");
    return helps ? 0 : 2;
  }
  int error = await wa_parallel(1, explore());
  if (error < 0)
    fprintf(stderr, "warp-cooperative: cannot start a task: %s\n", strerror(-error));
  return error < 0;
}
