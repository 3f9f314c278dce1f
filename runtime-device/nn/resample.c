// Kernels that make each channel of an image from the same channel of another.
#include "nn/resample.h"

/// To channels last. Zeros follow the `inputs` channels.
IMAGE_KERNEL(gather_channels) {
  struct octet octet = own_octet(&job), present = octet;
  if (octet.count <= 0)
    return;
  present.count = smaller(job.inputs - octet.channel, WA__OCTET);
  store_octet(&job.to, job.type, octet,
              load_input(&job, job.type, place_of(&job, octet.pixel), present));
}

PART floats combined(wa_pooling how, floats a, floats b) {
  return how == WA_POOL_MAX ? ((b > a) | (b != b)) ? b : a : a + b;
}

/// The maximum or the sum of a sharer's taps.
PART floats pool_share(const struct wa__image_job *job, struct octet octet, struct place corner,
                       struct taps taps, int sharer) {
  int down = 1 << job->sharer_bits[0], across = 1 << job->sharer_bits[1];
  floats nothing = job->how == WA_POOL_MAX ? -INFINITY : 0, result = nothing;
  int bottom = octet.count > 0 ? taps.bottom : 0;
  for (int r = taps.top + (sharer >> job->sharer_bits[1]); r < bottom; r += down) {
    floats row = nothing; // A large sum loses less by rows.
    for (int s = taps.left + (sharer & (across - 1)); s < taps.right; s += across)
      row = combined(job->how, row, load_input(job, job->type, tap_of(job, corner, r, s), octet));
    result = combined(job->how, result, row);
  }
  return result;
}

PART float count_taps(const struct wa__image_job *job, struct place corner, struct taps taps) {
  if (job->how == WA_POOL_AVERAGE)
    return (float)(taps.bottom - taps.top) * (float)(taps.right - taps.left);
  return (float)taps_before(job, 0, corner.y, job->x.height + job->window.padding[2]) *
         (float)taps_before(job, 1, corner.x, job->x.width + job->window.padding[3]);
}

/// Adjacent lanes share an octet of the result.
IMAGE_KERNEL(pool) {
  int bits = wa_uniform(job.sharer_bits[0] + job.sharer_bits[1]);
  int sharer = wa_lane() & ((1 << bits) - 1);
  struct octet octet = octet_at(&job, thread_in_grid() >> bits);
  struct place corner = corner_of(&job, smaller(octet.pixel, job.pixels - 1));
  struct taps taps = taps_inside(&job, corner);
  floats result = pool_share(&job, octet, corner, taps, sharer);
  for (int bit = 0; bit < bits; bit++) {
    floats others;
#pragma unroll
    for (int i = 0; i < WA__OCTET; i++)
      others[i] = butterfly(result[i], 1 << bit);
    result = combined(job.how, result, others);
  }
  if (octet.count > 0 && sharer == 0)
    store_octet(&job.to, job.type, octet,
                job.how == WA_POOL_MAX ? result : result / count_taps(&job, corner, taps));
}

PART floats sampled(const struct wa__image_job *job, struct octet octet) {
  struct place place = place_of(job, octet.pixel);
  struct between y = source_of(job->how, place.y, job->x.height, job->height.value);
  struct between x = source_of(job->how, place.x, job->x.width, job->width.value);
  floats result = 0;
#pragma nounroll
  for (int i = 0; i < (job->how == WA_SAMPLE_NEAREST ? 1 : 4); i++) {
    struct place tap = {place.image, i / 2 ? y.second : y.first, i % 2 ? x.second : x.first};
    floats values = load_input(job, job->type, tap, octet);
    float share = (i / 2 ? y.share : 1 - y.share) * (i % 2 ? x.share : 1 - x.share);
    result = job->how == WA_SAMPLE_NEAREST ? values : result + (share * values);
  }
  return result;
}

IMAGE_KERNEL(upsample) {
  struct octet octet = own_octet(&job);
  if (octet.count > 0)
    store_octet(&job.to, job.type, octet, sampled(&job, octet));
}
