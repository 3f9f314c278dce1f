// Brings a model's constants to the device. They pass through one small pinned buffer, and the
// host's copy of each is then freed, so that loading needs little more memory than the file has.
#include "run.h"

#include <stdlib.h>

extern const wa_module wa__nn_onnx;

enum { STAGING_BYTES = 1 << 20, ALIGNMENT = 16 };

static void upload(struct run *run, const Onnx__TensorProto *proto, char *to, size_t first,
                   size_t bytes) {
  int result = run->staging ? 0
                            : wa_buffer_create(run->setup->device, WA_MEMORY_PINNED, STAGING_BYTES,
                                               &run->staging);
  if (run->staged_bytes + bytes > STAGING_BYTES) {
    wa__onnx_flush(run, run->setup);
    run->staged_bytes = 0;
  }
  char *staged = result < 0 ? nullptr : (char *)wa_buffer_data(run->staging) + run->staged_bytes;
  if (result < 0 || (result = wa__onnx_decode_part(run->model->path, proto, first, bytes, staged)))
    wa__onnx_escape(run, result);
  wa_pass_append(run->setup, wa_op_upload(to, staged, bytes));
  run->staged_bytes += bytes;
}

#define DROP(proto, field) (free((proto)->field), (proto)->field = nullptr, (proto)->n_##field = 0)

static void drop_data(Onnx__TensorProto *proto) {
  free(proto->raw_data.data);
  proto->raw_data = (ProtobufCBinaryData){};
  DROP(proto, float_data);
  DROP(proto, double_data);
  DROP(proto, int32_data);
  DROP(proto, int64_data);
  DROP(proto, uint64_data);
}

static bool is_matrix(const wa_tensor *x) {
  return wa__is_real(x->type) && x->dims.rank == 2 && wa__elements(&x->dims);
}

/// What the kernels of products read fastest: the terms of each sum are adjacent, along `axis`, and
/// start at a multiple of 16 bytes.
static bool is_packed(const wa_tensor *x, int axis) {
  uint64_t starts = (uintptr_t)x->data | (x->strides[!axis] * wa__item_bytes(x->type));
  return x->strides[axis] == 1 && starts % ALIGNMENT == 0;
}

static wa_tensor *make_packed(struct run *run, wa_tensor like, int axis) {
  int64_t grain = ALIGNMENT / wa__item_bytes(like.type);
  like.strides[axis] = 1;
  like.strides[!axis] = wa__divide_up(like.dims.size[axis], grain) * grain;
  wa_tensor *memory = wa__onnx_checked(
      run, wa_nn_empty(run->setup, like.type, WA_DIMS(like.dims.size[!axis], like.strides[!axis])));
  like.data = memory->data;
  wa_tensor *packed = wa__onnx_checked(run, wa__view(run->setup, memory, &like));
  wa_pass_discard(run->setup, memory);
  run->model->packings++;
  return packed;
}

static void fill_packed(wa_pass *pass, const wa_tensor *to, const wa_tensor *from, int axis) {
  struct wa__onnx_pack job = {.to = to->data,
                              .from = from->data,
                              .lines = to->dims.size[!axis],
                              .terms = to->dims.size[axis],
                              .to_line = to->strides[!axis],
                              .from_line = from->strides[!axis],
                              .from_term = from->strides[axis],
                              .is_wide = to->type == WA_F32};
  wa_shape shape = pass->info.is_gpu
                       ? wa_shape_1d(8L * pass->info.multiprocessors, WA__ONNX_THREADS)
                       : wa_shape_1d(1, 1);
  wa__pass_launch(pass, &wa__nn_onnx, "onnx_pack", shape, job);
}

/// Rows that fit in the staging buffer are packed as they arrive.
static wa_tensor *upload_packed(struct run *run, const Onnx__TensorProto *proto, wa_tensor like,
                                int axis) {
  int64_t height = like.dims.size[0], width = like.dims.size[1];
  int64_t row_bytes = width * wa__item_bytes(like.type), band = STAGING_BYTES / row_bytes;
  wa_tensor *packed = make_packed(run, like, axis);
  wa_tensor *rows = wa__onnx_checked(
      run, wa_nn_empty(run->setup, like.type, WA_DIMS(band < height ? band : height, width)));
  for (int64_t first = 0; first < height; first += band) {
    int64_t count = band < height - first ? band : height - first;
    upload(run, proto, rows->data, first * row_bytes, count * row_bytes);
    wa_tensor to = part(*packed, 0, first, count, 1), from = part(*rows, 0, 0, count, 1);
    fill_packed(run->setup, &to, &from, axis);
  }
  wa_pass_discard(run->setup, rows);
  return packed;
}

wa_tensor *wa__onnx_constant(struct run *run, Onnx__TensorProto *proto, const struct value *value) {
  wa_array array;
  int result = wa__onnx_decode(run->model->path, proto, &array, nullptr);
  if (result < 0)
    wa__onnx_escape(run, result);
  wa_tensor like = {nullptr, array.dtype, run->setup->device, {array.rank, {}}, {}}, *x;
  memcpy(like.dims.size, array.shape, sizeof like.dims.size);
  check_dims(run, &like.dims);
  wa__dense_strides(&like.dims, like.strides);
  if (value && value->is_factor && is_matrix(&like) && !is_packed(&like, value->summed_axis) &&
      like.dims.size[1] * wa__item_bytes(like.type) <= STAGING_BYTES) {
    x = upload_packed(run, proto, like, value->summed_axis);
  } else {
    x = wa__onnx_checked(run, wa__onnx_allocate(run->setup, like.type, like.dims));
    for (size_t done = 0; done < array.bytes; done += STAGING_BYTES)
      upload(run, proto, (char *)x->data + done, done,
             array.bytes - done < STAGING_BYTES ? array.bytes - done : STAGING_BYTES);
  }
  if (array.bytes > WA__KEPT_BYTES)
    drop_data(proto);
  return x;
}

void wa__onnx_pack(struct run *run, struct value *value) {
  wa_tensor *x = value->tensor;
  if (!value->is_factor || !x || !is_matrix(x) || is_packed(x, value->summed_axis))
    return;
  value->tensor = make_packed(run, *x, value->summed_axis);
  fill_packed(run->setup, value->tensor, x, value->summed_axis);
  wa_pass_discard(run->setup, x);
}
