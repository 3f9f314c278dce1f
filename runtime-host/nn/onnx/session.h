// A look inside a session, for tests and benchmarks.
#ifndef WA_NN_ONNX_SESSION_H
#define WA_NN_ONNX_SESSION_H

#include <warpasync/nn.h>

struct wa__onnx_report {
  size_t packings;   ///< How often weights have been packed.
  size_t recordings; ///< How often the nodes have been walked for a run.

  // Of the latest run. The sizes are 0 if its memory could not be planned.
  size_t steps;      ///< Kernels that depend on the inputs' contents. A split product is one.
  size_t bytes;      ///< Of the buffer that has the inputs, the outputs and all between.
  size_t live_bytes; ///< The most of those that are needed at once.
  bool is_graph;
};

struct wa__onnx_report wa__onnx_report(const wa_onnx *session);

/// The latest run again, which was a graph, without the copies of its outputs to the host. `inputs`
/// are the addresses of their data, in the model's order.
wa_op *wa__onnx_replay(const wa_onnx *session, const void *const *inputs);

#endif
