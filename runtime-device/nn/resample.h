// Which pixels pooling and upsampling read, for their kernels and for those of their gradients.
#ifndef WA_NN_RESAMPLE_H
#define WA_NN_RESAMPLE_H

#include "nn/conv_pixel.h"

/// Of a window that starts at `start` on `axis`, how many taps come before `limit`.
PART int taps_before(const struct wa__image_job *job, int axis, int start, int limit) {
  int step = job->window.dilation[axis];
  return limit > start ? smaller((limit - start + step - 1) / step, job->size[axis]) : 0;
}

/// The rows and columns of a window that are in the image.
struct taps {
  int top, bottom, left, right;
};

PART struct taps taps_inside(const struct wa__image_job *job, struct place corner) {
  return (struct taps){
      taps_before(job, 0, corner.y, 0), taps_before(job, 0, corner.y, job->x.height),
      taps_before(job, 1, corner.x, 0), taps_before(job, 1, corner.x, job->x.width)};
}

/// A position between two pixels.
struct between {
  int first, second;
  float share; ///< Of the second.
};

/// Where pixel `i` of `to` lies among `from`. It is worked out in integers, so no rounding can pick
/// the wrong pixel.
PART struct between source_of(wa_sampling how, int64_t i, int64_t from, int64_t to) {
  int64_t above = i * from, below = to;
  if (how == WA_SAMPLE_BILINEAR) {
    above = (((2 * i) + 1) * from) - to;
    below = 2 * to;
  } else if (how == WA_SAMPLE_BILINEAR_CORNERS) {
    above = i * (from - 1);
    below = to > 1 ? to - 1 : 1;
  }
  above = above < 0 ? 0 : above;
  int first = (int)(above / below);
  return (struct between){first, smaller(first + 1, (int)from - 1),
                          (float)(above - (first * below)) / (float)below};
}

#endif
