// CIFAR-10's binary version, in which a file is nothing but records.
#include "data.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHANNELS = 3, SIDE = 32, CLASSES = 10, TRAINING_BATCHES = 5 };

struct record {
  uint8_t label, pixels[CHANNELS * SIDE * SIDE];
};

struct reading {
  wa_dataset *set;
  int64_t capacity;
};

static int append(struct reading *self, const char *path, const struct record *record) {
  wa_dataset *set = self->set;
  if (set->count == WA_MAX_DATASET_BYTES / sizeof record->pixels)
    return WA__REFUSE(-EFBIG, "%s takes the images past the limit of %d bytes", path,
                      WA_MAX_DATASET_BYTES);
  if (set->count == self->capacity) {
    self->capacity = (2 * self->capacity) + 64;
    uint8_t *pixels = realloc(set->pixels, self->capacity * sizeof record->pixels);
    set->pixels = pixels ? pixels : set->pixels;
    int32_t *labels = realloc(set->labels, self->capacity * sizeof *labels);
    set->labels = labels ? labels : set->labels;
    if (!pixels || !labels)
      return wa__no_memory(path);
  }
  memcpy(set->pixels + (set->count * sizeof record->pixels), record->pixels, sizeof record->pixels);
  set->labels[set->count++] = record->label;
  return 0;
}

static int read_records(struct reading *self, struct wa__unpacker *file) {
  for (long i = 0;; i++) {
    struct record record;
    int got = wa__unpack(file, &record, sizeof record);
    if (got < 0 || (got == 0 && i > 0))
      return got;
    if (got > 0 && record.label >= CLASSES)
      return WA__REFUSE(-EINVAL,
                        "%s: image %ld has label %d; is this the binary version of CIFAR-10?",
                        file->path, i, record.label);
    if (got < (int)sizeof record)
      return WA__REFUSE(-EINVAL, "%s ends within image %ld; is the download complete?", file->path,
                        i);
    int result = append(self, file->path, &record);
    if (result < 0)
      return result;
  }
}

static int read_file(struct reading *self, const char *path) {
  struct wa__unpacker file;
  int result = wa__unpacker_open(path, &file);
  if (result < 0)
    return result;
  result = read_records(self, &file);
  gzclose(file.file);
  return result;
}

/// Reads data_batch_1.bin and those that follow it, if there are any.
static int read_batches(struct reading *self, const char *folder) {
  int missing = 0, result = 0;
  for (int i = 1; i <= TRAINING_BATCHES && result == 0; i++) {
    char name[32], path[PATH_MAX];
    snprintf(name, sizeof name, "data_batch_%d.bin", i);
    if (!wa__find_data(path, folder, name))
      missing = missing ? missing : i;
    else if (missing)
      result = WA__REFUSE(-ENOENT, "%s has %s, but no data_batch_%d.bin", folder, name, missing);
    else
      result = read_file(self, path);
  }
  return result;
}

/// Sets `name` to the one that fits `pattern`, less any .gz, or leaves it empty.
static int find_only(const char *folder, const char *pattern, char name[NAME_MAX + 1]) {
  DIR *listing = opendir(folder);
  if (!listing)
    return wa__file_error("open", folder);
  int result = 0;
  for (const struct dirent *entry; result == 0 && (entry = readdir(listing));) {
    char plain[NAME_MAX + 1];
    int suffix = fnmatch("*.gz", entry->d_name, 0) ? 0 : 3;
    snprintf(plain, sizeof plain, "%.*s", (int)strlen(entry->d_name) - suffix, entry->d_name);
    if (fnmatch(pattern, plain, 0) != 0)
      continue;
    if (*name && strcmp(name, plain) != 0)
      result =
          WA__REFUSE(-EINVAL, "%s has both %s and %s; want one %s", folder, name, plain, pattern);
    memcpy(name, plain, sizeof plain);
  }
  closedir(listing);
  return result;
}

static int refuse_folder(const char *folder, wa_split split) {
  char path[PATH_MAX];
  if (wa__find_data(path, folder, "cifar-10-binary.tar"))
    return WA__REFUSE(-ENOTSUP, "%s is an archive; unpack it first", path);
  if (wa__find_data(path, folder, "test_batch") ||
      wa__find_data(path, folder, "cifar-10-batches-py/test_batch"))
    return WA__REFUSE(-ENOTSUP, "%s has the Python version of CIFAR-10; want the binary version",
                      folder);
  return WA__REFUSE(-ENOENT, "%s has no %s, gzipped or not", folder,
                    split == WA_SPLIT_TRAIN ? "data_batch_1.bin or train*.bin"
                                            : "test_batch.bin or other test*.bin");
}

static int read_folder(struct reading *self, const char *outer, wa_split split) {
  char inner[PATH_MAX], name[NAME_MAX + 1] = "", path[PATH_MAX];
  bool has_inner = wa__join_path(inner, outer, "cifar-10-batches-bin") == 0 && wa__is_folder(inner);
  const char *folder = has_inner ? inner : outer;
  int result = find_only(folder, split == WA_SPLIT_TRAIN ? "train*.bin" : "test*.bin", name);
  if (result == 0 && split == WA_SPLIT_TRAIN)
    result = read_batches(self, folder);
  if (result < 0 || (self->set->count && !*name))
    return result;
  if (self->set->count)
    return WA__REFUSE(-EINVAL, "%s has both data_batch_1.bin and %s; want one or the other", folder,
                      name);
  return *name && wa__find_data(path, folder, name) ? read_file(self, path)
                                                    : refuse_folder(folder, split);
}

int wa_dataset_read_cifar10(const char *path, wa_split split, wa_dataset *set) {
  int result = wa__begin_dataset(split, set);
  if (result < 0)
    return result;
  *set = (wa_dataset){.channels = CHANNELS, .height = SIDE, .width = SIDE, .classes = CLASSES};
  struct reading reading = {.set = set};
  result = wa__is_folder(path) ? read_folder(&reading, path, split) : read_file(&reading, path);
  if (result < 0)
    wa_dataset_free(set);
  return result;
}
