#include "curve.h"

#include <inttypes.h>
#include <math.h>

enum { LEFT = 70, TOP = 20, WIDTH = 620, HEIGHT = 330, MOST_POINTS = 300 };

/// 1, 2 or 5 times a power of 10, which cuts `span` into at most 8 parts.
static double tick_for(double span) {
  double tick = pow(10, floor(log10(span)));
  return span / tick <= 1.6 ? tick / 5
         : span / tick <= 4 ? tick / 2
         : span / tick <= 8 ? tick
                            : 2 * tick;
}

static void write_label(FILE *file, double x, double y, const char *anchor, double value) {
  fprintf(file, "<text x='%.1f' y='%.1f' text-anchor='%s'>%.7g</text>\n", x, y, anchor, value);
}

void curve_write(FILE *file, const float *losses, int64_t count, int64_t before) {
  // Each point is the mean of a run of steps.
  double means[MOST_POINTS], steps[MOST_POINTS], low = 0, high = 0;
  int64_t points = count < MOST_POINTS ? count : MOST_POINTS;
  for (int64_t i = 0; i < points; i++) {
    int64_t start = i * count / points, end = (i + 1) * count / points;
    means[i] = 0;
    for (int64_t step = start; step < end; step++)
      means[i] += losses[step] / (double)(end - start);
    steps[i] = (double)(start + 1 + end) / 2;
    low = fmin(low, means[i]);
    high = fmax(high, means[i]);
  }
  double tick = tick_for(high > low ? high - low : 1), length = fmax((double)count, 1);
  int lowest = (int)floor(low / tick), highest = (int)fmax(ceil(high / tick), lowest + 1);
  double per_tick = (double)HEIGHT / (highest - lowest), zero = TOP + (highest * per_tick);

  fputs("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 400' font-family='sans-serif' "
        "font-size='12'>\n<title>Training loss</title>\n"
        "<rect width='720' height='400' fill='white'/>\n"
        "<text x='380' y='390' text-anchor='middle'>step</text>\n"
        "<text transform='translate(16 185) rotate(-90)' text-anchor='middle'>loss</text>\n",
        file);
  for (int i = lowest; i <= highest; i++) {
    fprintf(file, "<path d='M%d %.1f h%d' stroke='#ddd'/>\n", LEFT, zero - (i * per_tick), WIDTH);
    write_label(file, LEFT - 6, zero - (i * per_tick) + 4, "end", i * tick);
  }
  int64_t every = (int64_t)fmax(tick_for(length), 1);
  for (int64_t step = (before + every - 1) / every * every; step <= before + count; step += every)
    write_label(file, LEFT + ((double)(step - before) * WIDTH / length), TOP + HEIGHT + 18,
                "middle", (double)step);
  fputs("<polyline fill='none' stroke='#1565c0' stroke-width='1.5' points='", file);
  for (int64_t i = 0; i < points; i++)
    fprintf(file, "%.1f,%.1f ", LEFT + (steps[i] * WIDTH / length),
            zero - (means[i] / tick * per_tick));
  fputs("'/>\n</svg>\n", file);
}
