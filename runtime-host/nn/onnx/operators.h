// The operators that models may use, for the loader and for the table that wa-onnx prints.
#ifndef WA_NN_ONNX_OPERATORS_H
#define WA_NN_ONNX_OPERATORS_H

#include <stddef.h>

struct wa__onnx_operator {
  const char *name;
  int since; ///< The first opset.
  int least_inputs, most_inputs, most_outputs;
  const char *attributes; ///< In the notation that operators.c explains.
};

/// Each in turn from index 0, and then NULL.
const struct wa__onnx_operator *wa__onnx_operator_at(size_t index);

#endif
