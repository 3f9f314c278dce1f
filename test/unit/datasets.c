// Reading IDX and CIFAR-10 files.
// USES: nn
#include "model_files.h"

#include <warpasync/nn_data.h>
#include <zlib.h>

#define IMAGES "train-images-idx3-ubyte"
#define LABELS "train-labels-idx1-ubyte"

enum { RECORD = 3073 };

static const uint8_t images[] = {0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0,  2,  0,  0,
                                 0, 3, 1, 2, 3, 4, 5, 6, 7, 8, 13, 10, 26, 255};
static const uint8_t labels[] = {0, 0, 8, 1, 0, 0, 0, 2, 7, 0};
static wa_dataset set;

static void save(const char *path, bool gzipped, const void *data, size_t bytes) {
  gzFile file = gzopen(path, gzipped ? "wb" : "wbT");
  assert_int_equal(gzwrite(file, data, bytes), bytes);
  assert_int_equal(gzclose(file), Z_OK);
}

static size_t load(const char *path, uint8_t *to, size_t most) {
  FILE *file = fopen(path, "r");
  if (!file)
    abort();
  size_t bytes = fread(to, 1, most, file);
  fclose(file);
  return bytes;
}

static int read_with(typeof(wa_dataset_read_idx) reader, const char *path, wa_split split) {
  wa_dataset_free(&set);
  int result = reader(path, split, &set);
  assert_true(result == 0 ? set.count > 0 : !set.count && !set.pixels && !set.labels);
  return result;
}

static int read_idx(void) { return read_with(wa_dataset_read_idx, ".", WA_SPLIT_TRAIN); }

static int read_cifar(const char *path, wa_split split) {
  return read_with(wa_dataset_read_cifar10, path, split);
}

static void expect_the_two_images(void) {
  assert_true(set.count == 2 && set.channels == 1 && set.height == 2 && set.width == 3);
  assert_true(set.classes == 8 && set.labels[0] == 7 && set.labels[1] == 0);
  assert_memory_equal(set.pixels, images + 16, 12);
}

static void idx_under_each_name(void **) {
  static const char *const names[][2] = {{IMAGES, LABELS},
                                         {IMAGES ".gz", LABELS ".gz"},
                                         {"train-images.idx3-ubyte", "train-labels.idx1-ubyte"},
                                         {"raw/" IMAGES ".gz", "raw/" LABELS}};
  mkdir("raw", 0777);
  for (size_t i = 0; i < 2 * COUNT(names); i++) {
    save(names[i / 2][0], i % 2, images, sizeof images);
    save(names[i / 2][1], i % 2, labels, sizeof labels);
    SUCCEEDS(read_idx());
    expect_the_two_images();
    unlink(names[i / 2][0]), unlink(names[i / 2][1]);
  }
  REFUSES(read_idx(), ENOENT, "has no " IMAGES);
  REFUSES(read_with(wa_dataset_read_idx, ".", WA_SPLIT_TEST), ENOENT, "has no t10k-images");
  REFUSES(read_with(wa_dataset_read_idx, "none", WA_SPLIT_TEST), ENOENT, "none is not a folder");
  REFUSES(read_with(wa_dataset_read_idx, ".", 2), EINVAL, "2 is not a wa_split");
}

static int read_changed(size_t at, uint8_t value) {
  uint8_t changed[sizeof images];
  memcpy(changed, images, sizeof images);
  changed[at] = value;
  save(IMAGES, false, changed, sizeof changed);
  return read_idx();
}

static void idx_that_is_wrong(void **) {
  save(LABELS, false, labels, sizeof labels);
  REFUSES(read_changed(0, 3), EINVAL, "is not an IDX file");
  REFUSES(read_changed(2, 13), ENOTSUP, "elements of type 13");
  REFUSES(read_changed(3, 1), EINVAL, "has rank 1; want 3");
  REFUSES(read_changed(4, 255), EFBIG, "the limit is");
  REFUSES(read_changed(7, 3), EINVAL, "ends after 2 of its 3 images");
  REFUSES(read_changed(7, 1), EINVAL, "goes on after its 1 images");
  REFUSES(read_changed(11, 0), EINVAL, "has no images");
  put(IMAGES, "<!DOCTYPE html>");
  REFUSES(read_idx(), EINVAL, "is a web page");
  put(IMAGES, "version https://git-lfs.github.com/spec/v1");
  REFUSES(read_idx(), EINVAL, "Git LFS pointer");
  put(IMAGES, "PK\3\4");
  REFUSES(read_idx(), ENOTSUP, "is an archive");
  save(IMAGES, false, images, sizeof images);
  save(LABELS, false, "\0\0\10\1\0\0\0\1\5", 9);
  REFUSES(read_idx(), EINVAL, "has 2 images, but ./" LABELS " has 1 labels");
}

/// No cut passes, and no changed bit of a gzipped file gives other images.
static void idx_that_is_damaged(void **) {
  save(LABELS, true, labels, sizeof labels);
  uint8_t file[128];
  size_t bytes = 0;
  for (int gzipped = 0; gzipped < 2; gzipped++) {
    save(IMAGES, gzipped, images, sizeof images);
    bytes = load(IMAGES, file, sizeof file);
    for (size_t cut = 0; cut < bytes; cut++) {
      save(IMAGES, false, file, cut);
      REFUSES(read_idx(), EINVAL, cut < 4 ? IMAGES : "is the download complete?");
    }
  }
  for (size_t bit = 0; bit < 8 * bytes; bit++) {
    file[bit / 8] ^= 1 << (bit % 8);
    save(IMAGES, false, file, bytes);
    file[bit / 8] ^= 1 << (bit % 8);
    if (read_idx() == 0)
      expect_the_two_images();
  }
  save(IMAGES, true, file, bytes);
  REFUSES(read_idx(), ENOTSUP, "gzipped twice");
}

enum { RECORDS = 150 };
static uint8_t records[RECORDS][RECORD];

static void save_records(const char *path, bool gzipped, int first, int count) {
  uint64_t seed = 1;
  for (int i = 0; i < (first + count) * RECORD; i++)
    records[i / RECORD][i % RECORD] = draw(&seed) % (i % RECORD ? 256 : 10);
  save(path, gzipped, records[first], (size_t)count * RECORD);
}

static void expect_records(int first, int count) {
  assert_true(set.count == count && set.channels == 3 && set.height == 32 && set.width == 32);
  for (int i = 0; i < count; i++) {
    assert_int_equal(set.labels[i], records[first + i][0]);
    assert_memory_equal(set.pixels + (i * (RECORD - 1)), records[first + i] + 1, RECORD - 1);
  }
}

static void cifar_as_published(void **) {
  mkdir("cifar-10-batches-bin", 0777);
  for (int i = 0; i < 5; i++) {
    char path[64];
    snprintf(path, sizeof path, "cifar-10-batches-bin/data_batch_%d.bin%s", i + 1,
             i % 2 ? ".gz" : "");
    save_records(path, i % 2, 29 * i, 29);
  }
  save_records("cifar-10-batches-bin/test_batch.bin", false, 145, 5);
  SUCCEEDS(read_cifar(".", WA_SPLIT_TRAIN));
  expect_records(0, 145);
  SUCCEEDS(read_cifar("cifar-10-batches-bin", WA_SPLIT_TEST));
  expect_records(145, 5);
  SUCCEEDS(read_cifar("cifar-10-batches-bin/data_batch_2.bin.gz", WA_SPLIT_TEST));
  expect_records(29, 29);
  put("cifar-10-batches-bin/train.bin", "x");
  REFUSES(read_cifar(".", WA_SPLIT_TRAIN), EINVAL, "has both data_batch_1.bin and train.bin");
  unlink("cifar-10-batches-bin/data_batch_3.bin");
  REFUSES(read_cifar(".", WA_SPLIT_TRAIN), ENOENT, "but no data_batch_3.bin");
}

static void cifar_in_other_forms(void **) {
  REFUSES(read_cifar(".", WA_SPLIT_TRAIN), ENOENT, "has no data_batch_1.bin or train*.bin");
  put("test_batch", "\x80\2}q");
  REFUSES(read_cifar(".", WA_SPLIT_TEST), ENOTSUP, "has the Python version");
  REFUSES(read_cifar("test_batch", WA_SPLIT_TEST), EINVAL, "image 0 has label 128");
  char tar[512] = "cifar-10-batches-bin/";
  memcpy(tar + 257, "ustar", sizeof "ustar");
  save("cifar-10-binary.tar.gz", true, tar, sizeof tar);
  REFUSES(read_cifar(".", WA_SPLIT_TEST), ENOTSUP, "tar.gz is an archive");
  REFUSES(read_cifar("cifar-10-binary.tar.gz", WA_SPLIT_TEST), ENOTSUP, "is an archive");
  save_records("train_few.bin.gz", true, 0, 3);
  save_records("train_few.bin", false, 0, 3);
  SUCCEEDS(read_cifar(".", WA_SPLIT_TRAIN));
  expect_records(0, 3);
  save("train_cut.bin", true, records, (2 * RECORD) + 1);
  REFUSES(read_cifar("train_cut.bin", WA_SPLIT_TRAIN), EINVAL, "ends within image 2");
  REFUSES(read_cifar(".", WA_SPLIT_TRAIN), EINVAL, "want one train*.bin");
  save("nothing.gz", true, "", 0);
  REFUSES(read_cifar("nothing.gz", WA_SPLIT_TRAIN), EINVAL, "ends within image 0");
  REFUSES(read_cifar("none", WA_SPLIT_TRAIN), ENOENT, "cannot open none");
}

/// The CRC is Python's, of the unpacked pixels.
static void debians_fashion_mnist(void **) {
  static const char folder[] = "/usr/share/datasets/fashion-mnist";
  if (access(folder, R_OK) != 0)
    skip();
  SUCCEEDS(read_with(wa_dataset_read_idx, folder, WA_SPLIT_TEST));
  assert_true(set.count == 10000 && set.height == 28 && set.width == 28 && set.classes == 10);
  assert_true(set.labels[0] == 9 && set.labels[1] == 2 && set.labels[9999] == 5);
  assert_int_equal(crc32(0, set.pixels, 10000 * 28 * 28), 0x12728439);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_A_DIRECTORY(idx_under_each_name),  IN_A_DIRECTORY(idx_that_is_wrong),
      IN_A_DIRECTORY(idx_that_is_damaged),  IN_A_DIRECTORY(cifar_as_published),
      IN_A_DIRECTORY(cifar_in_other_forms), cmocka_unit_test(debians_fashion_mnist),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
