// Looks up rows of a table, and adds their gradients into the table's.
#include "nn/element.h"
#include "nn/transformer_arguments.h"

PART float table_entry(const struct wa__embedding *job, int64_t row, int64_t column) {
  if (row < 0 || row >= job->rows)
    return NAN;
  if (!job->scales)
    return load_real(job->table, job->type, (row * job->row_step) + (column * job->column_step));
  int64_t i = (row * job->width) + column;
  int nibble = ((const uint8_t *)job->table)[i / 2] >> (i % 2 * 4) & 15;
  return (float)(nibble - 8) * load_real(job->scales, WA_F16, i / job->group);
}

PART int64_t index_at(const void *indices, wa_dtype type, int64_t i) {
  return type == WA_I64 ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
}

__warp_kernel void embed(const __grid_constant struct wa__embedding job) {
  int64_t i = thread_in_grid();
  if (i >= job.count)
    return;
  int64_t row = index_at(job.indices, job.index_type, i / job.width);
  store_real(job.to, job.type, i, table_entry(&job, row, i % job.width));
}

__warp_kernel void embed_backward(const __grid_constant struct wa__embedding_backward job) {
  int64_t i = thread_in_grid();
  if (i >= job.count)
    return;
  int64_t row = index_at(job.indices, job.index_type, i / job.width);
  if (row >= 0 && row < job.rows)
    __atomic_fetch_add(&job.to[(row * job.width) + (i % job.width)],
                       load_real(job.gradient, job.type, i), __ATOMIC_RELAXED);
}
