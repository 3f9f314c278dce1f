// Plans the sums over all the pixels of a batch.
#include "nn/train/images.h"

wa_tensor *wa__cut_pixels(wa_pass *pass, struct wa__parts *parts, int64_t pixels, int64_t blocks,
                          int step) {
  // The CPU's cuts do not depend on its cores, and so neither do its results.
  int64_t wanted = pass->info.is_gpu ? 3L * pass->info.multiprocessors : 32;
  int64_t count = wanted > blocks ? wanted / blocks : 1;
  parts->pixels = (int)(wa__divide_up(wa__divide_up(pixels, step), count) * step);
  parts->count = (int)wa__divide_up(pixels, parts->pixels);
  wa_tensor *sums = wa_nn_empty(pass, WA_F32, WA_DIMS(parts->count, parts->rows, parts->columns));
  parts->sums = sums ? sums->data : nullptr;
  return sums;
}

wa_shape wa__summing_shape(const struct wa__parts *parts, int64_t repeats) {
  return (wa_shape){
      .grid = {wa__divide_up(parts->columns, WA__SUM_CHANNELS) * repeats, parts->count},
      .block = {WA__SUM_THREADS}};
}

wa_shape wa__adding_shape(int64_t elements) {
  return wa_shape_1d(wa__divide_up(elements, WA__PART_COLUMNS), WA__SUM_THREADS);
}
