// Draws a run's losses.
#ifndef TRAINING_CURVE_H
#define TRAINING_CURVE_H

#include <stdint.h>
#include <stdio.h>

/// Writes an SVG image. `losses` are finite, and are those of the steps after the first `before`.
void curve_write(FILE *file, const float *losses, int64_t count, int64_t before);

#endif
