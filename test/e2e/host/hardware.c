// Runs the kernels of ../hardware.c, and checks what they give.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/host.h>
#include <warpasync/tensor_map.h>

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0                                                                           \
               : (printf("line %d: %s; %s\n", __LINE__, #condition, wa_last_error()), exit(1)))

enum { WORDS = 8192 };

/// The host's copy of what is at `device`.
static struct memory {
  alignas(16) uint32_t in[WORDS], out[WORDS];
} host, *device;

static void fill(void) {
  for (uint32_t i = 0; i < WORDS; i++)
    host.in[i] = (i + 1) * 2654435761U >> 2;
  memset(host.out, 0xff, sizeof host.out);
}

static void run(const char *kernel, int threads, const void *arguments, size_t bytes) {
  wa_shape shape = wa_shape_1d(1, threads);
  shape.shared_bytes = 16 << 10;
  wa_op *steps[] = {wa_op_upload(device, &host, sizeof host),
                    wa_op_launch(&wa_program, kernel, shape, arguments, bytes),
                    wa_op_download(&host, device, sizeof host)};
  REQUIRE(wa_run(wa_op_sequence(steps, 3), nullptr) == 0);
}

struct words_arguments {
  void *from, *to;
  int count;
};

static void test_pipeline(int count) {
  fill();
  run("hash_words", 96, &(struct words_arguments){device->in, device->out, count},
      sizeof(struct words_arguments));
  for (int thread = 0; thread < 64; thread++) {
    uint32_t hash = 0;
    for (int i = thread % 32; i < (count + 127) / 128 * 128; i += 32)
      hash = (hash * 31) + (i < count ? host.in[i] : 0);
    REQUIRE(host.out[thread] == hash);
  }
}

static void test_copy_batches(void) {
  fill();
  run("reverse_chunks", 32, &(struct words_arguments){device->in, device->out, 9},
      sizeof(struct words_arguments));
  for (int i = 0; i < 9 * 128; i++)
    REQUIRE(host.out[i] == host.in[i ^ 127]);
}

static wa_tensor_layout valid_layout(void) {
  return (wa_tensor_layout){.data = device->in,
                            .size = {44, 7, 3, 4},
                            .stride_bytes = {4 * 48, 4 * 400, 4 * 1600},
                            .box = {32, 3, 2, 2},
                            .item_bytes = 4};
}

/// The word at place `i` of the box at `corner`, or -1 outside the array.
static int word_in(const wa_tensor_layout *layout, const int32_t *corner, int i) {
  int word = 0;
  for (int axis = 0; axis < 4; i /= layout->box[axis++]) {
    uint32_t place = corner[axis] + (i % layout->box[axis]);
    if (place >= layout->size[axis])
      return -1;
    word += (int)(place * (axis ? layout->stride_bytes[axis - 1] / 4 : 1));
  }
  return word;
}

// Both boxes lie over edges of the array.
static void test_box(bool is_flat, bool swizzle, bool round_to_tf32) {
  int box_words = 32 * 3 * (is_flat ? 1 : 2 * 2);
  struct {
    wa_tensor_map map;
    int32_t from[4], to[4];
    void *image;
    int bytes;
  } arguments = {
      .from = {-4, 5, 1, -1}, .to = {20, 1, 2, 2}, .image = device->out, .bytes = 4 * box_words};
  wa_tensor_layout layout = valid_layout();
  if (is_flat) {
    layout = (wa_tensor_layout){.data = device->in,
                                .size = {44, 7},
                                .stride_bytes = {4 * 48},
                                .box = {32, 3},
                                .item_bytes = 4};
    arguments.from[2] = arguments.from[3] = arguments.to[2] = arguments.to[3] = 0;
  }
  layout.swizzle = swizzle;
  layout.round_to_tf32 = round_to_tf32;
  REQUIRE(wa_tensor_map_init(&arguments.map, 0, &layout) == 0);
  fill();
  static struct memory wanted;
  wanted = host;
  for (int i = 0; i < box_words; i++) {
    int from = word_in(&arguments.map.layout, arguments.from, i);
    int to = word_in(&arguments.map.layout, arguments.to, i);
    wanted.out[i] = from < 0        ? 0
                    : round_to_tf32 ? (host.in[from] + 0x1000) & ~0x1fffU
                                    : host.in[from];
    if (to >= 0)
      wanted.in[to] = wanted.out[i];
  }
  run("move_box", 32, &arguments, sizeof arguments);
  for (int i = 0; i < WORDS; i++)
    if (host.out[i] != wanted.out[i] || host.in[i] != wanted.in[i])
      printf("word %d: loaded %x for %x, and stored %x for %x\n", i, host.out[i], wanted.out[i],
             host.in[i], wanted.in[i]),
          exit(1);
}

static void test_wgmma(void) {
  fill();
  int (*x)[64] = (int (*)[64])host.in;
  for (int i = 0; i < 64 * 64; i++)
    host.in[i] = (host.in[i] >> 20) % 7 - 3;
  run("cube", 128, (void *[]){device->in, device->out}, 2 * sizeof(void *));
  for (int i = 0; i < 64 * 64; i++) {
    int want = 0;
    for (int j = 0; j < 64 * 64; j++)
      want += x[i / 64][j % 64] * x[j / 64][j % 64] * x[j / 64][i % 64];
    REQUIRE(__builtin_bit_cast(float, host.out[i]) == (float)want);
  }
}

#define REFUSES(change, text)                                                                      \
  do {                                                                                             \
    wa_tensor_layout layout = valid_layout();                                                      \
    wa_tensor_map map;                                                                             \
    change;                                                                                        \
    REQUIRE(wa_tensor_map_init(&map, 0, &layout) == -EINVAL && strstr(wa_last_error(), text));     \
  } while (0)

static void test_bad_layouts(void) {
  REFUSES(layout.item_bytes = 3, "not 3");
  REFUSES((layout.item_bytes = 2, layout.round_to_tf32 = true), "tf32");
  REFUSES(layout.data = device->in + 1, "aligned to 16");
  REFUSES(layout.size[0] = 0, "axis 0 has 0 items");
  REFUSES(layout.size[3] = 1U << 31, "axis 3 has 2147483648 items");
  REFUSES(layout.stride_bytes[1] = 24, "axis 2 has a stride of 24");
  REFUSES(layout.box[1] = 257, "257 items along axis 1");
  REFUSES(layout.box[0] = 3, "rows of 12 bytes");
  REFUSES((layout.box[0] = 16, layout.swizzle = true), "swizzling");
  REFUSES(layout.box[1] = layout.box[2] = 256, "does not fit");
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  wa_device_info info;
  REQUIRE(wa_device_describe(0, &info) == 0);
  if (!strcmp(mode, "hopper") && info.capability != 90)
    return puts("it needs a Hopper GPU"), 77;
  if (!strcmp(mode, "ampere") && info.capability < 80)
    return puts("it needs a GPU of sm_80 or later"), 77;
  if (!strcmp(argv[argc - 1], "stuck"))
    return wa_run(wa_op_launch(&wa_program, "wait_in_vain", wa_shape_1d(1, 32), nullptr, 0),
                  nullptr) != -EIO;

  wa_buffer *buffer = nullptr;
  REQUIRE(wa_buffer_create(0, WA_MEMORY_DEVICE, sizeof host, &buffer) == 0);
  device = wa_buffer_data(buffer);
  static const int counts[] = {0, 1, 127, 128, 129, 3 * 128, 4099};
  for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
    test_pipeline(counts[i]);
  test_copy_batches();
  test_wgmma();
  test_bad_layouts();
  test_box(false, false, false);
  test_box(false, true, false);
  test_box(false, true, true);
  test_box(true, true, false);
  wa_buffer_release(buffer);
}
