// Files of one tensor, for wa-onnx. Failures are as in nn_onnx.h.
#ifndef WA_NN_ONNX_TENSORS_H
#define WA_NN_ONNX_TENSORS_H

#include <warpasync/nn_files.h>

/// Reads a file of one TensorProto (*.pb). One free() of `*array` also frees its name and data.
int wa__onnx_read_tensor(const char *path, wa_array **array);

/// Writes such a file, which replaces `path` whole or not at all.
int wa__onnx_write_tensor(const char *path, const wa_array *array);

#endif
