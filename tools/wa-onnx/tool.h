// What the parts of wa-onnx share. An int is 0, or a negative errno code with wa_last_error() set.
#ifndef WA_ONNX_TOOL_H
#define WA_ONNX_TOOL_H

#include "nn/onnx/tensors.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/nn.h>

/// One free() of `*array` also frees its data.
int read_npy(const char *path, wa_array **array);
int write_npy(const char *path, const wa_array *array);

/// Returns the exit status.
int test_folders(char *const *folders, int count, double relative, double absolute);

#endif
