/// Sets of labelled images in host memory, from the files of MNIST, Fashion-MNIST and CIFAR-10.
/// This header is plain C11; docs/datasets.md is its manual.
///
/// Any file may be gzipped, whatever its name. A reader gives 0, or a negative errno code with the
/// file and the cause in wa_last_error(): -ENOENT, -EINVAL for a damaged file or an ambiguous
/// folder, -ENOTSUP for another format, -EFBIG past the limit, -ENOMEM, or the system's code. The
/// set is then all zeros.
#ifndef WARPASYNC_NN_DATA_H
#define WARPASYNC_NN_DATA_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WA_MAX_DATASET_BYTES = 1 << 30 };

typedef struct wa_dataset {
  int64_t count; ///< At least 1.
  int channels, height, width;
  int classes;     ///< 10 for CIFAR-10. For IDX, one more than the largest label.
  uint8_t *pixels; ///< [count][channels][height][width].
  int32_t *labels; ///< [count].
} wa_dataset;

typedef enum wa_split { WA_SPLIT_TRAIN, WA_SPLIT_TEST } wa_split;

/// Reads `folder`'s train-images-idx3-ubyte and train-labels-idx1-ubyte, or those named t10k.
int wa_dataset_read_idx(const char *folder, wa_split split, wa_dataset *set);

/// Reads CIFAR-10's binary version. `path` is a folder, or one file, which is then either split.
int wa_dataset_read_cifar10(const char *path, wa_split split, wa_dataset *set);

/// Frees the pixels and labels, and leaves zeros.
void wa_dataset_free(wa_dataset *set);

#ifdef __cplusplus
}
#endif

#endif
