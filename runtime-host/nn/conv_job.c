#include "nn/conv_job.h"

#include "nn/train/tape.h"

extern const wa_module wa__nn_resample;

enum { MOST_PIXELS = 1 << 30 };

static int64_t pixels_of(const wa_dims *dims) {
  return dims->size[WA__BATCH] * dims->size[WA__ROW] * dims->size[WA__COLUMN];
}

bool wa__check_image_dims(wa_pass *pass, const char *who, const wa_dims *dims) {
  if (!wa__check_dims(pass, who, dims))
    return false;
  if (dims->rank != 4)
    wa__refuse(pass, "%s: the rank is %d; want [batch, channels, height, width]", who, dims->rank);
  for (int axis = 0; axis < 4 && wa__pass_ok(pass); axis++)
    if (dims->size[axis] > WA__MOST_IMAGE_SIZE)
      wa__pass_fail(pass, -EFBIG, "%s: axis %d has the size %" PRId64 "; the most is 2^24", who,
                    axis, dims->size[axis]);
  if (wa__pass_ok(pass) && pixels_of(dims) > MOST_PIXELS)
    wa__pass_fail(pass, -EFBIG, "%s: there are %" PRId64 " pixels; the most is 2^30", who,
                  pixels_of(dims));
  return wa__pass_ok(pass);
}

bool wa__check_images(wa_pass *pass, const char *who, const wa_tensor *x) {
  return wa__check_real(pass, who, x) && wa__check_image_dims(pass, who, &x->dims);
}

bool wa__check_like(wa_pass *pass, const char *who, const char *name, const wa_tensor *other,
                    wa_dtype type, const wa_dims *dims) {
  if (other && wa__check(pass, who, other) &&
      (other->type != type || !wa__same_dims(&other->dims, dims)))
    wa__refuse(pass, "%s: `%s` is %s; want %s", who, name, WA__DESCRIBE(other),
               wa__describe(type, dims).text);
  return wa__pass_ok(pass);
}

static void check_numbers(wa_pass *pass, const char *who, const char *name, int *numbers, int count,
                          int for_zero) {
  for (int i = 0; i < count; i++) {
    if (numbers[i] < 0 || numbers[i] > WA__MOST_WINDOW)
      wa__refuse(pass, "%s: %s[%d] is %d; want 0 to %d", who, name, i, numbers[i], WA__MOST_WINDOW);
    numbers[i] = numbers[i] ? numbers[i] : for_zero;
  }
}

bool wa__check_window(wa_pass *pass, const char *who, wa_window *window) {
  check_numbers(pass, who, "stride", window->stride, 2, 1);
  check_numbers(pass, who, "dilation", window->dilation, 2, 1);
  check_numbers(pass, who, "padding", window->padding, 4, 0);
  return wa__pass_ok(pass);
}

bool wa__count_places(wa_pass *pass, const char *who, const wa_tensor *x, const wa_window *window,
                      const int size[2], bool rounds_up, wa_dims *dims) {
  for (int i = 0; i < 2; i++) {
    int64_t end = window->padding[i] + x->dims.size[WA__ROW + i], stride = window->stride[i];
    int64_t span = ((size[i] - 1L) * window->dilation[i]) + 1;
    int64_t room = end + window->padding[2 + i] - span + (rounds_up ? stride - 1 : 0);
    if (room < 0 || size[i] == 0)
      wa__refuse(pass, "%s: a window that spans %" PRId64 " %s does not fit in %s with its padding",
                 who, span, i ? "columns" : "rows", WA__DESCRIBE(x));
    int64_t last = room / stride;
    // Rounding up gives no window that starts beyond the image.
    dims->size[WA__ROW + i] = last + !(rounds_up && last * stride >= end);
  }
  return wa__pass_ok(pass);
}

wa_tensor *wa_nn_empty_images(wa_pass *pass, wa_dtype type, wa_dims dims) {
  if (!wa__check_type(pass, __func__, type) || !wa__check_image_dims(pass, __func__, &dims))
    return nullptr;
  wa_tensor *x = wa_nn_empty(pass, type, dims);
  if (x && wa__elements(&dims)) {
    x->strides[WA__CHANNEL] = 1;
    x->strides[WA__COLUMN] = dims.size[WA__CHANNEL];
    x->strides[WA__ROW] = dims.size[WA__CHANNEL] * dims.size[WA__COLUMN];
  }
  return x;
}

struct wa__divisor wa__divisor(int32_t value) {
  uint32_t shift = 31;
  while (1L << (shift - 31) < value)
    shift++;
  return (struct wa__divisor){value, value ? (uint32_t)((1UL << shift) / value) + 1 : 0, shift};
}

static struct wa__walk walk_pixels(const wa_tensor *x) {
  wa_dims dims = x->dims;
  dims.size[WA__CHANNEL] = 1;
  return wa__walk(&dims, x->strides, nullptr, nullptr);
}

static bool is_in_vectors(const wa_tensor *x) {
  struct wa__walk walk = walk_pixels(x);
  return x->strides[WA__CHANNEL] == 1 && wa__walks_vectors(&walk, 0, 0, x->data, x->type);
}

struct wa__images wa__images(const wa_tensor *x) {
  return (struct wa__images){.data = x->data,
                             .batch = x->strides[WA__BATCH],
                             .channel = x->strides[WA__CHANNEL],
                             .row = x->strides[WA__ROW],
                             .column = x->strides[WA__COLUMN],
                             .height = x->dims.size[WA__ROW],
                             .width = x->dims.size[WA__COLUMN],
                             .in_vectors = is_in_vectors(x)};
}

struct wa__pixels wa__pixels(const wa_tensor *x) {
  if (!x)
    return (struct wa__pixels){};
  struct wa__walk walk = walk_pixels(x);
  int64_t channels = x->dims.size[WA__CHANNEL], step = walk.axes[0].stride[0];
  bool serves = (channels == 1 || x->strides[WA__CHANNEL] == 1) &&
                (walk.count == 1 || (walk.rank == 1 && step >= channels));
  return (struct wa__pixels){serves ? x->data : nullptr, step, is_in_vectors(x)};
}

struct wa__image_job wa__image_job(const wa_tensor *x, const wa_tensor *to) {
  return (struct wa__image_job){.x = wa__images(x),
                                .to = wa__pixels(to),
                                .type = x->type,
                                .pixels = pixels_of(&to->dims),
                                .height = wa__divisor(to->dims.size[WA__ROW]),
                                .width = wa__divisor(to->dims.size[WA__COLUMN]),
                                .groups = 1,
                                .inputs = x->dims.size[WA__CHANNEL],
                                .outputs = to->dims.size[WA__CHANNEL],
                                .octets = wa__divide_up(to->dims.size[WA__CHANNEL], WA__OCTET)};
}

wa_tensor *wa__begin_images(wa_pass *pass, const char *who, const wa_tensor *x, wa_dims dims,
                            wa_tensor *into) {
  if (!wa__check_image_dims(pass, who, &dims) ||
      !wa__check_like(pass, who, "into", into, x->type, &dims) ||
      (into && !wa__begin_write(pass, who, into)))
    return nullptr;
  if (into && into->data == x->data && wa__elements(&dims) && wa__elements(&x->dims))
    return wa__refuse(pass, "%s: `into` overlaps the input", who);
  return wa__pixels(into).data ? wa__view(pass, into, into)
                               : wa_nn_empty_images(pass, x->type, dims);
}

wa_tensor *wa__end_images(wa_pass *pass, wa_tensor *y, wa_tensor *into) {
  if (wa__pass_ok(pass) && into && y->data != into->data) {
    wa_nn_copy(pass, into, y);
    wa_pass_discard(pass, y);
    y = wa__view(pass, into, into);
  }
  return wa__pass_ok(pass) ? y : nullptr;
}

void wa__launch_octets(wa_pass *pass, const wa_module *module, const char *kernel,
                       const struct wa__image_job *job) {
  int64_t blocks = wa__divide_up((int64_t)job->pixels * job->octets, WA__IMAGE_THREADS);
  if (blocks)
    wa__pass_launch(pass, module, kernel, wa_shape_1d(blocks, WA__IMAGE_THREADS), *job);
}

wa_tensor *wa__gather_channels(wa_pass *pass, const wa_tensor *x, int64_t channels) {
  wa_dims dims = x->dims;
  dims.size[WA__CHANNEL] = channels;
  wa_tensor *copy = wa_nn_empty_images(pass, x->type, dims);
  if (copy) {
    struct wa__image_job job = wa__image_job(x, copy);
    wa__launch_octets(pass, &wa__nn_resample, "gather_channels", &job);
  }
  return copy;
}
