// MNIST's IDX files: two zeros, a type, a rank, the sizes in 32 bits each, high byte first, and
// then the elements.
#include "data.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>

enum { UNSIGNED_BYTE = 8, LAST_TYPE = 14, IMAGES_RANK = 3, LABELS_RANK = 1 };

struct array {
  char path[PATH_MAX];
  const char *what;
  int rank;
  uint32_t size[IMAGES_RANK];
  uint8_t *bytes;
};

/// torchvision keeps the files in MNIST/raw, and some unpackers put a dot before `idx`.
static int find(const char *folder, wa_split split, struct array *array) {
  static const char *const places[] = {"", "raw/"};
  const char *stem = split == WA_SPLIT_TRAIN ? "train" : "t10k";
  for (int i = 0; i < 4; i++) {
    char name[64];
    snprintf(name, sizeof name, "%s%s-%s%cidx%d-ubyte", places[i / 2], stem, array->what,
             "-."[i % 2], array->rank);
    if (wa__find_data(array->path, folder, name))
      return 0;
  }
  if (!wa__is_folder(folder))
    return WA__REFUSE(-ENOENT, "%s is not a folder; want the one that holds the IDX files", folder);
  return WA__REFUSE(-ENOENT, "%s has no %s-%s-idx%d-ubyte, gzipped or not", folder, stem,
                    array->what, array->rank);
}

/// Gives the number of elements.
static int read_header(struct wa__unpacker *file, struct array *array) {
  struct {
    uint8_t zeros[2], type, rank;
    uint32_t size[IMAGES_RANK];
  } header = {};
  int wanted = 4 * (1 + array->rank), got = wa__unpack(file, &header, wanted);
  if (got < 0)
    return got;
  if (got < 4 || header.zeros[0] || header.zeros[1] || header.type < UNSIGNED_BYTE ||
      header.type > LAST_TYPE)
    return WA__REFUSE(-EINVAL, "%s is not an IDX file", array->path);
  if (header.type != UNSIGNED_BYTE)
    return WA__REFUSE(-ENOTSUP, "%s has elements of type %d; want %d, unsigned bytes", array->path,
                      header.type, UNSIGNED_BYTE);
  if (header.rank != array->rank)
    return WA__REFUSE(-EINVAL, "%s has rank %d; want %d, for %s", array->path, header.rank,
                      array->rank, array->what);
  if (got < wanted)
    return WA__REFUSE(-EINVAL, "%s ends within its header; is the download complete?", array->path);
  double elements = 1;
  for (int i = 0; i < array->rank; i++)
    elements *= array->size[i] = be32toh(header.size[i]);
  if (elements == 0)
    return WA__REFUSE(-EINVAL, "%s has no %s", array->path, array->what);
  if (elements > WA_MAX_DATASET_BYTES)
    return WA__REFUSE(-EFBIG, "%s says that it has %.0f bytes, and the limit is %d", array->path,
                      elements, WA_MAX_DATASET_BYTES);
  return (int)elements;
}

static int read_contents(struct wa__unpacker *file, struct array *array) {
  int wanted = read_header(file, array);
  if (wanted < 0)
    return wanted;
  // Asking for one more finds a longer file, and has zlib check its sum.
  array->bytes = malloc(wanted + 1L);
  if (!array->bytes)
    return wa__no_memory(array->path);
  int got = wa__unpack(file, array->bytes, wanted + 1);
  if (got < 0)
    return got;
  if (got < wanted)
    return WA__REFUSE(-EINVAL, "%s ends after %u of its %u %s; is the download complete?",
                      array->path, got / (wanted / array->size[0]), array->size[0], array->what);
  if (got > wanted)
    return WA__REFUSE(-EINVAL, "%s goes on after its %u %s", array->path, array->size[0],
                      array->what);
  return 0;
}

static int read_array(const char *folder, wa_split split, struct array *array) {
  struct wa__unpacker file;
  int result = find(folder, split, array);
  if (result == 0)
    result = wa__unpacker_open(array->path, &file);
  if (result < 0)
    return result;
  result = read_contents(&file, array);
  gzclose(file.file);
  return result;
}

/// On success `set` takes the images over.
static int combine(struct array *images, const struct array *labels, wa_dataset *set) {
  uint32_t count = images->size[0];
  if (labels->size[0] != count)
    return WA__REFUSE(-EINVAL, "%s has %u images, but %s has %u labels", images->path, count,
                      labels->path, labels->size[0]);
  int32_t *wide = malloc(count * sizeof *wide);
  if (!wide)
    return wa__no_memory(labels->path);
  *set = (wa_dataset){count, 1, images->size[1], images->size[2], 0, images->bytes, wide};
  images->bytes = nullptr;
  for (uint32_t i = 0; i < count; i++) {
    wide[i] = labels->bytes[i];
    set->classes = wide[i] < set->classes ? set->classes : wide[i] + 1;
  }
  return 0;
}

int wa_dataset_read_idx(const char *folder, wa_split split, wa_dataset *set) {
  struct array images = {.what = "images", .rank = IMAGES_RANK};
  struct array labels = {.what = "labels", .rank = LABELS_RANK};
  int result = wa__begin_dataset(split, set);
  if (result == 0)
    result = read_array(folder, split, &images);
  if (result == 0)
    result = read_array(folder, split, &labels);
  if (result == 0)
    result = combine(&images, &labels, set);
  free(images.bytes);
  free(labels.bytes);
  return result;
}
