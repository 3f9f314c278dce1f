// Turns a ModelProto into nodes and values, and works out when each can be computed.
#include "model.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int by_name(const void *a, const void *b) {
  return strcmp(((const struct value *)a)->name, ((const struct value *)b)->name);
}

static struct value *find(const struct model *model, const char *name) {
  struct value **found =
      tfind(&(struct value){.name = text_or_empty(name)}, &model->names, by_name);
  return found ? *found : nullptr;
}

static int define(struct model *model, const char *name, enum stage stage, struct value **value) {
  *value = &model->values[model->value_count++];
  **value = (struct value){.name = text_or_empty(name), .stage = stage};
  struct value **found = tsearch(*value, &model->names, by_name);
  if (!found)
    return wa__no_memory(model->path);
  if (*found != *value)
    return WA__REFUSE(-EINVAL, "%s: '%.200s' is defined twice", model->path, name);
  return 0;
}

static int read_opset(struct model *model) {
  for (size_t i = 0; i < model->proto->n_opset_import; i++) {
    const Onnx__OperatorSetIdProto *import = model->proto->opset_import[i];
    if (*text_or_empty(import->domain) && strcmp(import->domain, "ai.onnx") != 0)
      continue;
    if (import->version < 1 || import->version > WA__NEWEST_OPSET)
      return WA__REFUSE(-ENOTSUP, "%s has opset %" PRId64 "; 1 to %d are supported", model->path,
                        import->version, WA__NEWEST_OPSET);
    if (model->opset && model->opset != import->version)
      return WA__REFUSE(-EINVAL, "%s imports two opsets", model->path);
    model->opset = (int)import->version;
  }
  return 0;
}

static int declare(const struct model *model, const Onnx__ValueInfoProto *info, wa_array *array) {
  *array = (wa_array){.name = text_or_empty(info->name), .rank = -1};
  if (!info->type || info->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
    return WA__REFUSE(-ENOTSUP, "%s: '%.200s' is not declared as a dense tensor", model->path,
                      array->name);
  const Onnx__TensorShapeProto *shape = info->type->tensor_type->shape;
  if (shape && shape->n_dim > WA_MAX_RANK)
    return WA__REFUSE(-ENOTSUP, "%s: '%.200s' has more than %d axes", model->path, array->name,
                      WA_MAX_RANK);
  array->rank = shape ? (int)shape->n_dim : -1;
  for (int axis = 0; axis < array->rank; axis++) {
    const Onnx__TensorShapeProto__Dimension *dim = shape->dim[axis];
    bool is_known = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    array->shape[axis] = is_known && dim->dim_value >= 0 ? dim->dim_value : -1;
  }
  return wa__onnx_type(model->path, array->name, info->type->tensor_type->elem_type, &array->dtype);
}

static int add_sources(struct model *model, const Onnx__GraphProto *graph) {
  int result = 0;
  struct value *value;
  for (size_t i = 0; i < graph->n_initializer && result == 0; i++) {
    wa_array array;
    result = define(model, text_or_empty(graph->initializer[i]->name), FIXED, &value);
    value->initializer = graph->initializer[i];
    result = result ? result : wa__onnx_decode(model->path, value->initializer, &array, nullptr);
  }
  for (size_t i = 0; i < graph->n_input && result == 0; i++) {
    value = find(model, graph->input[i]->name);
    if (value && value->initializer)
      continue;
    size_t port = model->input_count++;
    result = declare(model, graph->input[i], &model->declared[port]);
    result = result ? result : define(model, model->declared[port].name, LIVE, &model->ports[port]);
  }
  return result;
}

static void note_constants(struct node *node) {
  const char *type = node->proto->op_type;
  const Onnx__AttributeProto *value = wa__onnx_attribute(node, "value");
  const Onnx__AttributeProto *transposes = wa__onnx_attribute(node, "transB");
  if (!strcmp(type, "Constant") && value && node->outputs[0])
    node->outputs[0]->initializer = value->t;
  if ((!strcmp(type, "MatMul") || !strcmp(type, "Gemm")) && node->stage != FIXED &&
      node->inputs[1]->stage == FIXED && !node->inputs[1]->is_factor) {
    node->inputs[1]->is_factor = true;
    node->inputs[1]->summed_axis = transposes && transposes->i;
  }
}

static int add_node(struct model *model, struct node *node) {
  const Onnx__NodeProto *proto = node->proto;
  int result = wa__onnx_check_node(model, node);
  if (result < 0)
    return result;
  for (size_t i = 0; i < proto->n_input; i++) {
    if (!*proto->input[i])
      continue;
    struct value *value = node->inputs[i] = find(model, proto->input[i]);
    if (!value)
      return WA__REFUSE(-EINVAL, "%s: %s reads '%.200s', which nothing before it defines",
                        model->path, wa__onnx_node_text(model, node).text, proto->input[i]);
    node->stage = value->stage > node->stage ? value->stage : node->stage;
    value->uses++;
    value->matters |= i == 0 || strcmp(proto->op_type, "CastLike") != 0;
    value->last_reader = node;
  }
  if (node->stage == LIVE && (!strcmp(proto->op_type, "Shape") || !strcmp(proto->op_type, "Size")))
    node->stage = SHAPED;
  // The standard's tests for these opsets want other results than runtimes and later tests do.
  if (model->opset < 18 && proto->n_input > 2 && node->inputs[2] &&
      node->inputs[2]->stage == LIVE &&
      node_attribute_is(node, "coordinate_transformation_mode", "align_corners"))
    return WA__REFUSE(-ENOTSUP,
                      "%s: %s: before opset 18, the 'coordinate_transformation_mode' align_corners "
                      "is not supported with scales that depend on the inputs",
                      model->path, wa__onnx_node_text(model, node).text);
  for (size_t i = 0; i < proto->n_input; i++)
    if (node->inputs[i])
      node->inputs[i]->escapes |= node->inputs[i]->stage < node->stage;
  for (size_t i = 0; i < proto->n_output && result == 0; i++)
    if (*proto->output[i]) {
      result = define(model, proto->output[i], node->stage, &node->outputs[i]);
      node->outputs[i]->maker = node;
    }
  note_constants(node);
  return result;
}

static int add_output(struct model *model, const Onnx__ValueInfoProto *info) {
  size_t port = model->input_count + model->output_count++;
  struct value *value = model->ports[port] = find(model, info->name);
  if (!value)
    return WA__REFUSE(-EINVAL, "%s: nothing defines the output '%.200s'", model->path,
                      text_or_empty(info->name));
  value->is_output = value->escapes = value->matters = true;
  return declare(model, info, &model->declared[port]);
}

static int build(struct model *model, const Onnx__GraphProto *graph) {
  size_t edges = 0, ports = graph->n_input + graph->n_output;
  size_t values = graph->n_input + graph->n_initializer;
  for (size_t i = 0; i < graph->n_node; i++) {
    edges += graph->node[i]->n_input + graph->node[i]->n_output;
    values += graph->node[i]->n_output;
  }
  model->nodes = calloc(graph->n_node + 1, sizeof *model->nodes);
  model->values = calloc(values + 1, sizeof *model->values);
  model->edges = calloc(edges + 1, sizeof(void *));
  model->ports = calloc(ports + 1, sizeof(void *));
  model->declared = calloc(ports + 1, sizeof *model->declared);
  if (!model->nodes || !model->values || !model->edges || !model->ports || !model->declared)
    return wa__no_memory(model->path);
  int result = add_sources(model, graph);
  struct value **edge = model->edges;
  for (size_t i = 0; i < graph->n_node && result == 0; i++) {
    const Onnx__NodeProto *proto = graph->node[i];
    struct node *node = &model->nodes[model->node_count++];
    *node = (struct node){.proto = proto, .inputs = edge, .outputs = edge + proto->n_input};
    edge += proto->n_input + proto->n_output;
    result = add_node(model, node);
  }
  for (size_t i = 0; i < graph->n_output && result == 0; i++)
    result = add_output(model, graph->output[i]);
  if (result == 0)
    wa__onnx_find_activations(model);
  return result;
}

int wa__onnx_load(const char *path, struct model *model) {
  *model = (struct model){.path = strdup(path)};
  if (!model->path)
    return wa__no_memory(path);
  int result = wa__onnx_unpack(path, &onnx__model_proto__descriptor, &model->proto);
  if (result < 0 || (result = read_opset(model)) < 0)
    return result;
  const Onnx__GraphProto *graph = model->proto->graph;
  if (!graph || !graph->n_output)
    return WA__REFUSE(-EINVAL, "%s has no graph with outputs; is it an ONNX model?", path);
  if (graph->n_sparse_initializer)
    return WA__REFUSE(-ENOTSUP, "%s: sparse initialisers are not supported", path);
  return build(model, graph);
}

static void keep(void *) {}

void wa__onnx_unload(struct model *model) {
  tdestroy(model->names, keep);
  onnx__model_proto__free_unpacked(model->proto, nullptr);
  free(model->path);
  free(model->nodes);
  free(model->values);
  free(model->edges);
  free(model->ports);
  free(model->declared);
}
