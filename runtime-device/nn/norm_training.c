// Batch normalisation by the batch's own statistics, and the gradients of any batch normalisation.
//
// As in CUDA, lanes do not rejoin after a branch here, which would cost votes and calls.
// FLAGS: -fplugin-arg-warpasync-runtime
#include "nn/pixel_sums.h"

#define NORM_KERNEL(name)                                                                          \
  __warp_kernel __warp_bounds(WA__IMAGE_THREADS,                                                   \
                              4) void name(const __grid_constant struct wa__norm_job self)

PART floats row_of(const struct wa__norm_job *self, const float *table, int row, int channel) {
  return load_aligned(table, WA_F32, (row * self->parts.columns) + channel);
}

/// Moments are taken about the first pixel, so that a large mean does not swamp the variance.
PART two_octets moments(const struct wa__image_job *job, struct share share) {
  floats sums = 0, squares = 0;
  floats pivot = share.end ? load_input(job, job->type, (struct place){}, share.octet) : 0;
  for (struct octet octet = share.octet; octet.pixel < share.end; octet.pixel += SUM_PIXELS) {
    floats x = load_input(job, job->type, place_of(job, octet.pixel), octet) - pivot;
    sums += x;
    squares += x * x;
  }
  return join_octets(sums, squares);
}

SUM_KERNEL(sum_moments, wa__norm_job) {
  int block = (int)wa_block_index(0);
  store_part(&self.parts, block, moments(&self.job, own_share(&self.job, &self.parts, block)), 0,
             1);
}

PART float value_or(const float *values, int channel, float otherwise) {
  return values ? values[channel] : otherwise;
}

SUM_KERNEL(tabulate, wa__norm_job) {
  const struct wa__image_job *job = &self.job;
  int column = (int)own_element(), columns = self.parts.columns;
  float offset = add_parts(&self.parts, column, 0) * self.share;
  float square = add_parts(&self.parts, columns + column, 1) * self.share;
  if (wa_thread_index(0) >= WA__PART_COLUMNS || column >= job->outputs)
    return;
  float mean = value_or(self.mean, column, 0), variance = value_or(self.variance, column, 1);
  if (wa_uniform(self.parts.count > 0)) {
    float kept = 1 - self.momentum, old_mean = mean, old_variance = variance;
    mean = load_real(job->x.data, job->type, column * job->x.channel) + offset;
    variance = greater(square - (offset * offset), 0);
    self.mean[column] = (kept * old_mean) + (self.momentum * mean);
    self.variance[column] = (kept * old_variance) + (self.momentum * variance / (1 - self.share));
  }
  float inverse = 1 / sqrtf(variance + self.epsilon);
  self.table[(WA__MEAN * columns) + column] = mean;
  self.table[(WA__INVERSE_DEVIATION * columns) + column] = inverse;
  self.table[(WA__SCALE * columns) + column] = inverse * value_or(self.gain, column, 1);
  self.table[(WA__SHIFT * columns) + column] = value_or(self.bias, column, 0);
}

PART floats centred(const struct wa__norm_job *self, struct octet octet) {
  return load_input(&self->job, self->job.type, place_of(&self->job, octet.pixel), octet) -
         row_of(self, self->table, WA__MEAN, octet.channel);
}

PART floats scaled(const struct wa__norm_job *self, int channel, floats x) {
  return (x * row_of(self, self->table, WA__SCALE, channel)) +
         row_of(self, self->table, WA__SHIFT, channel);
}

NORM_KERNEL(apply_table) {
  struct octet octet = own_octet(&self.job);
  if (octet.count <= 0)
    return;
  floats y = scaled(&self, octet.channel, centred(&self, octet));
  store_octet(&self.job.to, self.job.type, octet,
              self.job.activation == WA_RELU ? activate(WA_RELU, y, WA__OCTET) : y);
}

/// The gradient before the activation, and the normalised input.
PART two_octets slope_and_input(const struct wa__norm_job *self, struct octet octet) {
  floats x = centred(self, octet);
  floats slope =
      load_pixel(&self->gradient, self->job.type, place_of(&self->job, octet.pixel), octet);
  if (self->job.activation == WA_RELU)
    slope = scaled(self, octet.channel, x) <= 0 ? 0 : slope;
  return join_octets(slope, x * row_of(self, self->table, WA__INVERSE_DEVIATION, octet.channel));
}

PART two_octets slopes(const struct wa__norm_job *self, struct share share) {
  two_octets sums = 0;
  for (struct octet octet = share.octet; octet.pixel < share.end; octet.pixel += SUM_PIXELS) {
    two_octets both = slope_and_input(self, octet);
    sums += join_octets(both.lo, both.lo * both.hi);
  }
  return sums;
}

SUM_KERNEL(sum_slopes, wa__norm_job) {
  int block = (int)wa_block_index(0);
  store_part(&self.parts, block, slopes(&self, own_share(&self.job, &self.parts, block)), 0, 1);
}

SUM_KERNEL(total_slopes, wa__norm_job) {
  float sum = add_parts(&self.parts, own_element(), 0);
  if (wa_warp_index() == 0 && own_element() < 2L * self.parts.columns)
    self.totals[own_element()] = sum;
}

PART floats input_slope(const struct wa__norm_job *self, struct octet octet) {
  two_octets both = slope_and_input(self, octet);
  floats slope = both.lo;
  if (self->share > 0) // Each pixel also moves the mean and the variance.
    slope -= self->share * (row_of(self, self->totals, 0, octet.channel) +
                            (both.hi * row_of(self, self->totals, 1, octet.channel)));
  return slope * row_of(self, self->table, WA__SCALE, octet.channel);
}

NORM_KERNEL(spread_slopes) {
  struct octet octet = own_octet(&self.job);
  if (octet.count > 0)
    store_octet(&self.job.to, self.job.type, octet, input_slope(&self, octet));
}
