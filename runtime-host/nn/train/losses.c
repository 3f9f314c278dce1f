// Cross-entropy and the mean squared error.
#include "nn/train/slopes.h"

enum { MOST_SUMMED = 1 << 16 }; ///< By one block.

/// The mean of a dense WA_F32 tensor, which is discarded.
static wa_tensor *mean_of(wa_pass *pass, wa_tensor *terms) {
  if (!terms)
    return nullptr;
  int64_t count = wa__elements(&terms->dims), rows = 1;
  while (count / rows > MOST_SUMMED && count / rows % 2 == 0)
    rows *= 2;
  size_t first = pass->tensors.count;
  wa_tensor *y = wa_nn_reshape(pass, terms, WA_DIMS(rows, count / rows));
  for (int axis = 1; axis >= (rows == 1); axis--)
    y = wa_nn_reduce(pass, WA_REDUCE_MEAN, y, axis);
  y = wa_nn_reshape(pass, y, (wa_dims){});
  wa__pass_discard_among(pass, first, pass->tensors.count, y);
  wa_pass_discard(pass, terms);
  return y;
}

static void mse_backward(wa_pass *pass, wa_backward *step) {
  wa_tensor *const *saved = step->saved;
  float scale = 2 / (float)wa__elements(&saved[0]->dims);
  for (int i = 0; i < 2; i++) {
    struct wa__formula formula = {WA__SLOPE_DIFFERENCE, scale, step->gradient, saved[i], saved[!i]};
    if (step->wanted[i])
      step->gradients[i] = wa__evaluate(pass, saved[i]->type, saved[i], formula);
  }
}

wa_tensor *wa_nn_mse(wa_pass *pass, wa_tensor *a, wa_tensor *b) {
  if (!wa__check_pair(pass, __func__, a, b))
    return nullptr;
  if (!wa__same_dims(&a->dims, &b->dims) || wa__elements(&a->dims) == 0)
    return wa__refuse(pass, "%s: found %s and %s; want the same sizes, and an element", __func__,
                      WA__DESCRIBE(a), WA__DESCRIBE(b));
  wa_tensor *squares = wa__evaluate(pass, WA_F32, &(wa_tensor){.dims = a->dims},
                                    (struct wa__formula){WA__SLOPE_SQUARE, .a = a, .b = b});
  return wa_nn_record(pass, mean_of(pass, squares),
                      &(wa_operation){__func__, mse_backward, .inputs = {a, b}, .saved = {a, b}});
}

// Cross-entropy.

enum { ROWS, LABELS, SHIFTS };

/// `rows` is [count, width] and dense, and the first `classes` of each row are its logits.
static void launch(wa_pass *pass, bool goes_back, const wa_tensor *rows, const wa_tensor *labels,
                   struct wa__entropy job) {
  job.logits = rows->data;
  job.labels = labels->data;
  job.type = rows->type;
  job.label_type = labels->type;
  job.width = wa__last_size(rows);
  int64_t bytes = job.width * wa__item_bytes(job.type);
  job.in_vectors = ((uintptr_t)job.logits | (uintptr_t)job.to | bytes) % WA__VECTOR_BYTES == 0;
  int64_t warps = wa__divide_up(bytes, 32 * 4 * WA__VECTOR_BYTES);
  int64_t threads = 32 * warps < WA__ENTROPY_THREADS ? 32 * warps : WA__ENTROPY_THREADS;
  wa__pass_launch(pass, &wa__nn_gradients, goes_back ? "entropy_slopes" : "entropy",
                  wa_shape_1d(rows->dims.size[0], threads), job);
}

static void entropy_backward(wa_pass *pass, wa_backward *step) {
  wa_tensor *rows = step->saved[ROWS];
  wa_tensor *to = wa__is_sole(pass, rows) ? rows : wa_nn_empty(pass, rows->type, rows->dims);
  if (to)
    launch(pass, true, rows, step->saved[LABELS],
           (struct wa__entropy){.to = to->data,
                                .shifts = step->saved[SHIFTS]->data,
                                .gradient = step->gradient->data,
                                .classes = *(const int32_t *)step->context});
  step->gradients[0] = to;
}

/// Where the logits are the first columns of a dense matrix, that is taken whole: its gradient then
/// needs no copy.
static wa_tensor *dense_rows(wa_pass *pass, wa_tensor *logits, int64_t count) {
  wa_tensor *rows = wa_nn_reshape(pass, logits, WA_DIMS(count, wa__last_size(logits)));
  if (!rows || wa__is_dense(rows))
    return rows;
  wa_tensor *all = wa__whole_memory(pass, rows);
  int64_t width = rows->strides[0];
  if (all && all->data == rows->data && rows->strides[1] == 1 && width > wa__last_size(rows) &&
      width <= WA__MOST_CLASSES && all->dims.size[0] == count * width)
    return wa_nn_reshape(pass, all, WA_DIMS(count, width));
  return wa_nn_cast(pass, rows, rows->type);
}

static bool check_labels(wa_pass *pass, const char *who, const wa_tensor *logits,
                         const wa_tensor *labels) {
  if (!wa__check_real(pass, who, logits) || !wa__check(pass, who, labels))
    return false;
  wa_dims leading = logits->dims;
  leading.rank--;
  if ((labels->type != WA_U8 && labels->type != WA_I32 && labels->type != WA_I64) ||
      !wa__same_dims(&leading, &labels->dims) || wa__elements(&logits->dims) == 0)
    wa__refuse(pass,
               "%s: the logits are %s and the labels %s; want [..., classes] and uint8, int32 or "
               "int64 [...], neither empty",
               who, WA__DESCRIBE(logits), WA__DESCRIBE(labels));
  else if (wa__last_size(logits) > WA__MOST_CLASSES || wa__elements(&leading) > WA__MOST_CLASSES)
    wa__pass_fail(pass, -EFBIG, "%s: the logits are %s; the most is 2^30 rows of 2^30", who,
                  WA__DESCRIBE(logits));
  return wa__pass_ok(pass);
}

wa_tensor *wa_nn_cross_entropy(wa_pass *pass, wa_tensor *logits, wa_tensor *labels) {
  if (!check_labels(pass, __func__, logits, labels))
    return nullptr;
  size_t first = pass->tensors.count;
  int64_t count = wa__elements(&labels->dims);
  int32_t classes = (int32_t)wa__last_size(logits);
  wa_tensor *rows = dense_rows(pass, logits, count);
  labels = wa__is_dense(labels) ? labels : wa_nn_cast(pass, labels, labels->type);
  wa_tensor *shifts = wa_nn_empty(pass, WA_F32, WA_DIMS(count, 2));
  wa_tensor *terms = wa_nn_empty(pass, WA_F32, WA_DIMS(count));
  if (!wa__pass_ok(pass))
    return nullptr;
  launch(pass, false, rows, labels,
         (struct wa__entropy){.to = terms->data, .shifts = shifts->data, .classes = classes});
  wa_tensor *y = mean_of(pass, terms);
  size_t end = pass->tensors.count;
  wa_nn_record(pass, y,
               &(wa_operation){__func__,
                               entropy_backward,
                               {rows},
                               {[ROWS] = rows, [LABELS] = labels, [SHIFTS] = shifts},
                               &classes,
                               sizeof classes});
  wa__pass_discard_among(pass, first, end, y);
  return wa__pass_ok(pass) ? y : nullptr;
}
