#include "data.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void wa_dataset_free(wa_dataset *set) {
  free(set->pixels);
  free(set->labels);
  *set = (wa_dataset){};
}

int wa__begin_dataset(wa_split split, wa_dataset *set) {
  *set = (wa_dataset){};
  return (unsigned)split > WA_SPLIT_TEST ? WA__REFUSE(-EINVAL, "%d is not a wa_split", split) : 0;
}

bool wa__find_data(char path[PATH_MAX], const char *folder, const char *name) {
  for (int gzipped = 0; gzipped < 2; gzipped++) {
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s", name, gzipped ? ".gz" : "");
    if (wa__join_path(path, folder, whole) == 0 && wa__exists(path) && !wa__is_folder(path))
      return true;
  }
  return false;
}

int wa__unpack(struct wa__unpacker *self, void *to, int bytes) {
  int count = gzread(self->file, to, bytes), code;
  gzerror(self->file, &code);
  switch (code) {
  case Z_OK:
    return count;
  case Z_ERRNO:
    return wa__file_error("read", self->path);
  case Z_MEM_ERROR:
    return wa__no_memory(self->path);
  case Z_BUF_ERROR:
    return WA__REFUSE(-EINVAL, "%s ends within its gzip data; is the download complete?",
                      self->path);
  default:
    return WA__REFUSE(-EINVAL, "%s has damaged gzip data; download it again", self->path);
  }
}

static int refuse_archive(struct wa__unpacker *self) {
  enum { TAR_MAGIC_AT = 257 };
  char start[TAR_MAGIC_AT + sizeof "ustar"] = {};
  int result = wa__unpack(self, start, sizeof start);
  if (result < 0)
    return result;
  if (!memcmp(start, "PK\3\4", 4) || !memcmp(start + TAR_MAGIC_AT, "ustar", 5))
    return WA__REFUSE(-ENOTSUP, "%s is an archive; unpack it first", self->path);
  if (!memcmp(start, "\x1f\x8b", 2))
    return WA__REFUSE(-ENOTSUP, "%s is gzipped twice; unpack it once", self->path);
  return gzrewind(self->file) < 0 ? wa__file_error("read", self->path) : 0;
}

int wa__unpacker_open(const char *path, struct wa__unpacker *self) {
  struct wa__bytes file;
  int result = wa__map_file(path, &file); // For its refusals.
  wa__unmap_file(file);
  if (result < 0)
    return result;
  *self = (struct wa__unpacker){path, gzopen(path, "rbe")};
  if (!self->file)
    return wa__file_error("open", path);
  gzbuffer(self->file, 1 << 16);
  result = refuse_archive(self);
  if (result < 0)
    gzclose(self->file);
  return result;
}
