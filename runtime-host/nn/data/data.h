// What the readers of data sets share. Results are as in nn/files/files.h.
#ifndef WA_NN_DATA_DATA_H
#define WA_NN_DATA_DATA_H

#include "nn/files/files.h"

#include <inttypes.h>
#include <warpasync/nn_data.h>
#include <zlib.h>

/// A file's bytes, unpacked if they are gzipped.
struct wa__unpacker {
  const char *path;
  gzFile file;
};

/// Refuses an archive of several files. After a success, `self->file` needs gzclose().
int wa__unpacker_open(const char *path, struct wa__unpacker *self);

/// Gives how many bytes it read, which is fewer only at the end.
int wa__unpack(struct wa__unpacker *self, void *to, int bytes);

/// Whether `path` now names a file in `folder`: `name`, or else `name`.gz.
bool wa__find_data(char path[PATH_MAX], const char *folder, const char *name);

/// Empties `set`, and checks the split.
int wa__begin_dataset(wa_split split, wa_dataset *set);

#endif
