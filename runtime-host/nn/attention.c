// Chooses and launches an attention kernel.
#include "nn/attention.h"

#include "nn/hopper/attention_hopper.h"
#include "nn/train/tape.h"

#include <math.h>

extern const wa_module wa__nn_attention, wa__nn_attention_hopper;

enum { BATCH, HEAD, POSITION, COLUMN };
enum { MOST_POSITIONS = 1 << 29, L2_SHARE_BYTES = 32 << 20 };

struct wa__heads wa__heads_of(const wa_tensor *x) {
  const int64_t *stride = x->strides;
  return (struct wa__heads){x->data, stride[BATCH], stride[HEAD], stride[POSITION], stride[COLUMN]};
}

struct wa__attention wa__attention_job(const wa_tensor *to, const wa_tensor *q, const wa_tensor *k,
                                       const wa_tensor *v, bool causal) {
  const int64_t *size = q->dims.size;
  int64_t keys = k->dims.size[POSITION];
  return (struct wa__attention){.to = wa__heads_of(to),
                                .q = wa__heads_of(q),
                                .k = wa__heads_of(k),
                                .v = wa__heads_of(v),
                                .batches = size[BATCH],
                                .heads = size[HEAD],
                                .queries = size[POSITION],
                                .keys = keys,
                                .size = size[COLUMN],
                                .reach = causal ? keys - size[POSITION] : keys,
                                .scale = M_LOG2E / sqrt(size[COLUMN]),
                                .type = q->type};
}

static void launch_portable(wa_pass *pass, struct wa__attention job) {
  wa_shape shape =
      wa_shape_1d(wa__divide_up(job.queries, WA__ATTENTION_QUERIES) * job.batches * job.heads,
                  WA__ATTENTION_THREADS);
  shape.shared_bytes = wa__attention_floats(job.size) * sizeof(float);
  wa__pass_launch(pass, &wa__nn_attention, "attend", shape, job);
}

static bool suits_tma(const wa_tensor *x) {
  bool suits = x->strides[COLUMN] == 1 && (uintptr_t)x->data % WA__VECTOR_BYTES == 0;
  for (int axis = BATCH; axis < COLUMN; axis++)
    suits &= x->dims.size[axis] == 1 || (x->strides[axis] > 0 && x->strides[axis] % 8 == 0);
  return suits;
}

bool wa__attends_on_hopper(wa_pass *pass, const wa_tensor *const *operands, int count,
                           enum wa__attention_kernel kernel) {
  int64_t size = wa__last_size(operands[0]);
  bool can = operands[0]->type != WA_F32 && size <= 2 * WA__FLASH_BOX && size % 8 == 0;
  for (int i = 0; i < count; i++)
    can &= suits_tma(operands[i]);
  if (kernel == WA__ATTEND_HOPPER && !can)
    wa__refuse(pass, "attention: the Hopper kernel cannot take these tensors");
  return can &&
         (kernel == WA__ATTEND_BEST ? pass->info.capability == 90 : kernel == WA__ATTEND_HOPPER);
}

void wa__map_heads(wa_pass *pass, wa_tensor_map *map, const wa_tensor *x, int rows) {
  wa_tensor_layout layout = {
      .data = x->data, .box = {WA__FLASH_BOX, rows}, .item_bytes = 2, .swizzle = true};
  for (int axis = BATCH; axis <= COLUMN; axis++)
    layout.size[COLUMN - axis] = x->dims.size[axis];
  for (int axis = BATCH; axis < COLUMN; axis++)
    layout.stride_bytes[POSITION - axis] =
        x->dims.size[axis] > 1 ? x->strides[axis] * 2 : WA__VECTOR_BYTES;
  int result = wa_tensor_map_init(map, pass->device, &layout);
  if (result < 0)
    wa__pass_fail(pass, result, "%s", wa_last_error());
}

static void launch_hopper(wa_pass *pass, const struct wa__attention *job,
                          const wa_tensor *const operands[4], const wa_tensor *kept) {
  int64_t heads = (int64_t)job->batches * job->heads;
  int64_t sets = wa__divide_up(heads, (L2_SHARE_BYTES / 4 / job->size / job->keys) + 1);
  struct wa__flash flash = {.batches = job->batches,
                            .heads = job->heads,
                            .queries = job->queries,
                            .keys = job->keys,
                            .reach = job->reach,
                            .together = wa__divide_up(heads, sets),
                            .scale = job->scale,
                            .keeps = kept};
  wa__map_heads(pass, &flash.to, operands[0], WA__FLASH_STORED_ROWS);
  wa__map_heads(pass, &flash.q, operands[1], WA__FLASH_BOX);
  wa__map_heads(pass, &flash.k, operands[2], WA__FLASH_BOX);
  wa__map_heads(pass, &flash.v, operands[3], WA__FLASH_BOX);
  for (int i = 0; i < 2 && kept; i++)
    wa__map_heads(pass, &flash.kept[i], &kept[i], WA__FLASH_BOX);

  static const char *const kernels[2][2] = {{"attend_f16_64", "attend_f16_128"},
                                            {"attend_bf16_64", "attend_bf16_128"}};
  int boxes = wa__divide_up(job->size, WA__FLASH_BOX);
  wa_shape shape = wa_shape_1d(
      wa__divide_up(job->queries, WA__FLASH_GROUPS * WA__FLASH_BOX) * heads, WA__FLASH_THREADS);
  shape.shared_bytes = wa__flash_shared_bytes(boxes);
  wa__pass_launch(pass, &wa__nn_attention_hopper, kernels[job->type == WA_BF16][boxes - 1], shape,
                  flash);
}

void wa__attend(wa_pass *pass, const wa_tensor *to, const wa_tensor *q, const wa_tensor *k,
                const wa_tensor *v, bool causal, const wa_tensor *kept,
                enum wa__attention_kernel kernel) {
  const int64_t *size = q->dims.size;
  int64_t keys = k->dims.size[POSITION];
  if (size[COLUMN] > WA__ATTENTION_MAX_SIZE)
    wa__pass_fail(pass, -ENOTSUP, "attention: a head has the size %" PRId64 "; the most is %d",
                  size[COLUMN], WA__ATTENTION_MAX_SIZE);
  if (keys > MOST_POSITIONS || size[BATCH] * size[HEAD] * size[POSITION] > MOST_POSITIONS)
    wa__pass_fail(pass, -EFBIG, "attention: there are more than 2^29 queries in all, or keys");
  if (size[POSITION] && keys < (causal ? size[POSITION] : 1))
    wa__refuse(pass, "attention: with %" PRId64 " queries and %" PRId64 " keys, a query sees none",
               size[POSITION], keys);
  if (!wa__pass_ok(pass) || wa__elements(&q->dims) == 0)
    return;

  struct wa__attention job = wa__attention_job(to, q, k, v, causal);
  const wa_tensor *operands[] = {to, q, k, v};
  bool hopper = wa__attends_on_hopper(pass, operands, 4, kernel);
  if (kept && !(hopper && job.reach == 0 && suits_tma(&kept[0]) && suits_tma(&kept[1]))) {
    wa__copy(pass, &kept[0], k);
    wa__copy(pass, &kept[1], v);
    kept = nullptr;
  }
  if (hopper)
    launch_hopper(pass, &job, operands, kept);
  else
    launch_portable(pass, job);
}

static void backward(wa_pass *pass, wa_backward *step) {
  wa_tensor **saved = step->saved, to[3];
  for (int i = 0; i < 3; i++) {
    if (!(step->gradients[i] = wa_nn_empty(pass, saved[i]->type, saved[i]->dims)))
      return;
    to[i] = *step->gradients[i];
  }
  wa__attend_backward(pass, to, (wa_tensor[]){*saved[0], *saved[1], *saved[2]}, saved[3],
                      step->gradient, *(const bool *)step->context, WA__ATTEND_BEST);
}

wa_tensor *wa_nn_attention(wa_pass *pass, wa_tensor *q, wa_tensor *k, wa_tensor *v, bool causal) {
  if (!wa__check_pair(pass, __func__, q, k) || !wa__check_pair(pass, __func__, k, v))
    return nullptr;
  wa_dims wanted = q->dims;
  wanted.size[POSITION] = k->dims.size[POSITION];
  if (wanted.rank != 4 || !wa__same_dims(&k->dims, &wanted) || !wa__same_dims(&v->dims, &wanted))
    return wa__refuse(pass,
                      "%s: q is %s, k is %s and v is %s; want [batch, heads, queries, size] and "
                      "twice [batch, heads, keys, size]",
                      __func__, WA__DESCRIBE(q), WA__DESCRIBE(k), WA__DESCRIBE(v));
  wa_tensor *y = wa_nn_empty(pass, q->type, q->dims);
  if (y)
    wa__attend(pass, y, q, k, v, causal, nullptr, WA__ATTEND_BEST);
  return wa_nn_record(pass, y,
                      &(wa_operation){__func__, backward, .inputs = {q, k, v},
                                      .saved = {q, k, v, y}, .context = &causal,
                                      .context_bytes = sizeof causal});
}
