/// Runs ONNX models. This is a part of <warpasync/nn.h>; docs/onnx.md is its manual.
///
/// A function that returns an int gives 0, or a negative errno code with the cause in
/// wa_last_error(): -ENOTSUP for a sound model that needs something unsupported, -EINVAL for a
/// damaged one or for inputs that do not suit it, -EFBIG past a limit, -ENOMEM, or the system's
/// code. One thread at a time uses a session.
#ifndef WARPASYNC_NN_ONNX_H
#define WARPASYNC_NN_ONNX_H

#include <warpasync/nn_files.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wa_onnx wa_onnx;

/// Reads and checks a model, uploads its weights to `device`, and works out its constants. The
/// files are not needed afterwards.
int wa_onnx_open(const char *path, int device, wa_onnx **session);

/// What the model declares, until the release. These arrays have no data. A size of -1 is a dynamic
/// axis, and a rank of -1 is any shape. An input that has an initialiser is a constant, and is left
/// out.
const wa_array *wa_onnx_inputs(const wa_onnx *session, size_t *count);
const wa_array *wa_onnx_outputs(const wa_onnx *session, size_t *count);

/// Runs the model, and waits. Each of `inputs` is matched by its name, or if that is NULL by its
/// place. `*outputs` is in the order of wa_onnx_outputs(). It lasts until the next run has
/// succeeded, so it can supply that one's inputs. A failed run leaves the session usable, unless
/// the device has faulted.
int wa_onnx_run(wa_onnx *session, const wa_array *inputs, size_t count, const wa_array **outputs);

/// Accepts NULL.
void wa_onnx_release(wa_onnx *session);

#ifdef __cplusplus
}
#endif

#endif
