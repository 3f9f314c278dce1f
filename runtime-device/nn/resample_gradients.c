// The gradients of pooling and upsampling. Each pixel of the input gathers its shares, so nothing
// is added atomically, and every run gives the same bits.
//
// As in CUDA, lanes do not rejoin after a branch here, which would cost votes and calls.
// FLAGS: -fplugin-arg-warpasync-runtime
#include "nn/image_gradient_arguments.h"
#include "nn/resample.h"

typedef int32_t indices __attribute__((ext_vector_type(WA__OCTET)));

/// As in PyTorch, the first of equal values wins, and so does the last NaN.
PART indices greatest_pixels(const struct wa__image_job *job, struct octet octet) {
  struct place corner = corner_of(job, octet.pixel);
  struct taps taps = taps_inside(job, corner);
  floats most = 0;
  indices best = -1;
  for (int r = taps.top; r < taps.bottom; r++)
    for (int s = taps.left; s < taps.right; s++) {
      struct place at = tap_of(job, corner, r, s);
      floats values = load_input(job, job->type, at, octet);
      indices wins = (values > most) | (values != values) | (best < 0);
      most = wins ? values : most;
      best = wins ? (at.y * job->x.width) + at.x : best;
    }
  return best;
}

/// Of the pooling itself, but `to` has 32 bits for each channel, in whole octets.
IMAGE_KERNEL(find_maxima) {
  struct octet octet = own_octet(&job);
  if (octet.count > 0)
    store_octet(&job.to, WA_F32, (struct octet){octet.pixel, octet.channel, WA__OCTET},
                (floats)greatest_pixels(&job, octet));
}

/// How many taps along `axis` an average counts in a window, or 0 if none lies over `position`.
PART int taps_counted(const struct wa__image_job *job, int axis, int window, int position) {
  int start = (window * job->window.stride[axis]) - job->window.padding[axis];
  int length = axis ? job->width.value : job->height.value;
  if ((uint32_t)(position - start) % (uint32_t)job->window.dilation[axis])
    return 0;
  if (job->how == WA_POOL_AVERAGE_PADDED)
    return taps_before(job, axis, start, length + job->window.padding[2 + axis]);
  return taps_before(job, axis, start, length) - taps_before(job, axis, start, 0);
}

struct range {
  int first, end;
};

/// Of `count` windows along `axis`, those whose spans hold `position`.
PART struct range windows_over(const struct wa__image_job *job, int axis, int position, int count) {
  uint32_t stride = job->window.stride[axis], padded = position + job->window.padding[axis];
  uint32_t reach = (uint32_t)(job->size[axis] - 1) * job->window.dilation[axis];
  return (struct range){padded > reach ? (int)((padded - reach + stride - 1) / stride) : 0,
                        smaller((int)(padded / stride) + 1, count)};
}

PART floats window_share(const struct wa__unpooling *self, struct octet octet, struct place pixel,
                         struct place window) {
  const struct wa__image_job *job = &self->job;
  floats slopes = load_input(job, job->type, window, octet);
  if (job->how == WA_POOL_MAX) {
    int64_t at = (((window.image * job->x.height) + window.y) * job->x.width) + window.x;
    indices best =
        (indices)load_aligned(self->maxima, WA_F32, (at * job->octets * WA__OCTET) + octet.channel);
    return best == (pixel.y * job->width.value) + pixel.x ? slopes : 0;
  }
  float count = (float)taps_counted(job, 0, window.y, pixel.y) *
                (float)taps_counted(job, 1, window.x, pixel.x);
  return count > 0 ? slopes * (1 / count) : 0;
}

PART floats unpooled(const struct wa__unpooling *self, struct octet octet) {
  const struct wa__image_job *job = &self->job;
  struct place pixel = place_of(job, octet.pixel);
  struct range rows = windows_over(job, 0, pixel.y, job->x.height);
  struct range columns = windows_over(job, 1, pixel.x, job->x.width);
  floats sums = 0;
#pragma nounroll
  for (int y = rows.first; y < rows.end; y++)
#pragma nounroll
    for (int x = columns.first; x < columns.end; x++)
      sums += window_share(self, octet, pixel, (struct place){pixel.image, y, x});
  return sums;
}

__warp_kernel __warp_bounds(WA__IMAGE_THREADS,
                            4) void unpool(const __grid_constant struct wa__unpooling self) {
  struct octet octet = own_octet(&self.job);
  if (octet.count > 0)
    store_octet(&self.job.to, self.job.type, octet, unpooled(&self, octet));
}

/// The first of `to` pixels that is sampled from `position` or beyond.
PART int first_sample(wa_sampling how, int position, int from, int to) {
  int low = 0, high = to;
  while (low < high) {
    int middle = (low + high) / 2;
    bool is_before = source_of(how, middle, from, to).first < position;
    low = is_before ? middle + 1 : low;
    high = is_before ? high : middle;
  }
  return low;
}

PART struct range samples_of(wa_sampling how, int position, int from, int to) {
  return (struct range){first_sample(how, position - (how != WA_SAMPLE_NEAREST), from, to),
                        first_sample(how, position + 1, from, to)};
}

PART float sample_share(wa_sampling how, int position, int sample, int from, int to) {
  if (how == WA_SAMPLE_NEAREST)
    return 1;
  struct between at = source_of(how, sample, from, to);
  return (at.first == position ? 1 - at.share : 0) + (at.second == position ? at.share : 0);
}

PART floats unsampled(const struct wa__image_job *job, struct octet octet) {
  struct place pixel = place_of(job, octet.pixel);
  int height = job->height.value, width = job->width.value;
  struct range rows = samples_of(job->how, pixel.y, height, job->x.height);
  struct range columns = samples_of(job->how, pixel.x, width, job->x.width);
  floats sums = 0;
#pragma nounroll
  for (int y = rows.first; y < rows.end; y++) {
    floats row_sums = 0;
#pragma nounroll
    for (int x = columns.first; x < columns.end; x++)
      row_sums += sample_share(job->how, pixel.x, x, width, job->x.width) *
                  load_input(job, job->type, (struct place){pixel.image, y, x}, octet);
    sums += sample_share(job->how, pixel.y, y, height, job->x.height) * row_sums;
  }
  return sums;
}

/// `x` is the gradient of the result, and `to` that of the input.
IMAGE_KERNEL(unsample) {
  struct octet octet = own_octet(&job);
  if (octet.count > 0)
    store_octet(&job.to, job.type, octet, unsampled(&job, octet));
}
