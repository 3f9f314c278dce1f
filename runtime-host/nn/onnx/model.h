// A model that has been read and checked. Nothing here uses a device. Each function that returns an
// int gives 0, or a negative errno code with a message that names the file.
#ifndef WA_NN_ONNX_MODEL_H
#define WA_NN_ONNX_MODEL_H

#include "nn/files/files.h"
#include "onnx.pb-c.h"
#include "operators.h"

#include <string.h>
#include <warpasync/nn.h>

enum { WA__NEWEST_OPSET = 26, WA__ANY_NUMBER = 1 << 16 };

/// What a value depends on: constants alone, the inputs' shapes too, or their contents too.
enum stage { FIXED, SHAPED, LIVE };

struct value {
  const char *name;
  enum stage stage;
  Onnx__TensorProto *initializer; ///< Or the value of its Constant node.
  struct node *maker;
  bool is_output;
  bool escapes;    ///< It is an output, or a later stage reads it.
  bool matters;    ///< For more than its type.
  bool is_factor;  ///< It is FIXED, and on the right of a product that is not.
  int summed_axis; ///< Of that product, if it is a matrix.
  size_t uses;
  struct node *last_reader;
  wa_tensor *tensor; ///< While it has one. The session retains those of FIXED values that escape.
};

struct run;

struct operator_row {
  struct wa__onnx_operator about;
  void (*record)(struct run *run);
  int how; ///< For `record`.
};

struct node {
  const Onnx__NodeProto *proto;
  const struct operator_row *row;
  enum stage stage;
  struct value **inputs, **outputs; ///< NULL for one that is left out.
  wa_activation activation;         ///< If it computes one, of input 0, in place of its row.
  bool is_replaced;                 ///< By a later node's activation.
  bool is_absorbed;                 ///< An earlier node of this recording has done its work.
  wa_layer *layer;                  ///< Packed weights, which the session retains.
  wa_window window;                 ///< That they were packed for.
};

struct model {
  char *path;
  Onnx__ModelProto *proto;
  int opset;
  size_t node_count, value_count, input_count, output_count;
  struct node *nodes;
  struct value *values, **edges;
  struct value **ports; ///< The inputs, and then the outputs.
  wa_array *declared;   ///< The same.
  void *names;          ///< The values, for tsearch().
  size_t packings;
};

/// Release `model` whether or not this succeeds.
int wa__onnx_load(const char *path, struct model *model);
void wa__onnx_unload(struct model *model);

/// Reads a file of one message, to be freed with protobuf-c's own allocator.
int wa__onnx_unpack(const char *path, const ProtobufCMessageDescriptor *kind, void *message);

/// Translates a TensorProto.DataType. `name` is its tensor's.
int wa__onnx_type(const char *path, const char *name, int64_t code, wa_dtype *type);

/// Checks a tensor of the file `path`, and describes it in `array`. Copies its data to `to`, unless
/// that is NULL.
int wa__onnx_decode(const char *path, const Onnx__TensorProto *proto, wa_array *array, void *to);

/// Copies `bytes` of that data, from byte `first`. Both are whole elements, within the tensor.
int wa__onnx_decode_part(const char *path, const Onnx__TensorProto *proto, size_t first,
                         size_t bytes, void *to);

void wa__onnx_find_activations(struct model *model);

/// Finds the node's operator, and checks its attributes and its numbers of inputs and outputs.
int wa__onnx_check_node(const struct model *model, struct node *node);
const Onnx__AttributeProto *wa__onnx_attribute(const struct node *node, const char *name);

/// Such as "node 3 (Conv 'stem')".
struct wa__excerpt wa__onnx_node_text(const struct model *model, const struct node *node);

/// Each ends with a row of zeros.
extern const struct operator_row wa__onnx_math[], wa__onnx_shapes[], wa__onnx_indexing[],
    wa__onnx_reductions[], wa__onnx_products[], wa__onnx_windows[], wa__onnx_norms[],
    wa__onnx_resizing[], wa__onnx_attention[];

static inline const char *text_or_empty(const char *text) { return text ? text : ""; }

static inline bool node_attribute_is(const struct node *node, const char *name, const char *text) {
  const Onnx__AttributeProto *attribute = wa__onnx_attribute(node, name);
  return attribute && attribute->s.len == strlen(text) &&
         memcmp(attribute->s.data, text, attribute->s.len) == 0;
}

#endif
