// Walks a model's nodes, and has each record its work. A tensor is discarded after its last reader,
// so that later ones reuse its memory. Shapes are computed on the device too, and read back.
#include "run.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_LIST = 1 << 16, SCRATCH_BYTES = 16 << 20 };

void wa__onnx_escape(struct run *run, int result) {
  run->result = result;
  longjmp(run->escape, 1);
}

void wa__onnx_fail(struct run *run, int code, const char *format, ...) {
  char message[600];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  wa__onnx_escape(
      run,
      wa_fail(code, "%s: %s: %s", run->model->path,
              run->node ? wa__onnx_node_text(run->model, run->node).text : "its tensors", message));
}

wa_tensor *wa__onnx_checked(struct run *run, wa_tensor *x) {
  int result = wa_pass_status(run->setup);
  if (result < 0 || (result = wa_pass_status(run->main)) < 0)
    wa__onnx_fail(run, result, "%s", wa_last_error());
  return x;
}

void *wa__onnx_scratch(struct run *run, size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (!wa__pass_list(run->setup, &run->scratch, memory)) {
    free(memory);
    wa__onnx_fail(run, -ENOMEM, "out of memory");
  }
  run->scratch_bytes += count * size;
  return memory;
}

static void free_scratch(struct run *run) {
  while (run->scratch.count)
    free(run->scratch.items[--run->scratch.count]);
  run->scratch_bytes = 0;
}

int wa__onnx_finish(const struct model *model, int device, int32_t *faults, wa_op *op) {
  int32_t found[WA__FAULTS] = {};
  wa_op *steps[] = {wa_op_fill(faults, WA__FAULTS, found, sizeof *found), op,
                    wa_op_download(found, faults, sizeof found)};
  int result = wa_run(wa_op_sequence(steps, 3), &(wa_policy){.device = device});
  for (int i = 0; i < WA__FAULTS && result == 0; i++)
    if (found[i])
      result =
          wa_fail(-EINVAL, "%s: %s: %s", model->path,
                  wa__onnx_node_text(model, &model->nodes[found[i] - 1]).text,
                  i == WA__BAD_INDEX ? "an index is out of range" : "an integer is divided by 0");
  return result;
}

void wa__onnx_flush(struct run *run, wa_pass *pass) {
  wa__onnx_checked(run, nullptr);
  if (!pass->ops.count)
    return;
  wa_op *op = wa_op_sequence((wa_op *const *)pass->ops.items, pass->ops.count);
  pass->ops.count = 0;
  int result = wa__onnx_finish(run->model, pass->device, run->faults, op);
  if (result < 0)
    wa__onnx_escape(run, result);
}

static void settle(struct run *run) {
  wa__onnx_flush(run, run->setup);
  free_scratch(run);
}

wa_tensor *wa__onnx_table(struct run *run, wa_dtype type, wa_dims dims, const void *data) {
  wa_tensor *x = wa__onnx_checked(run, wa__onnx_allocate(run->setup, type, dims));
  if (wa__elements(&dims))
    wa_pass_append(run->setup,
                   wa_op_upload(x->data, data, wa__elements(&dims) * wa__item_bytes(type)));
  return x;
}

static wa_array decode(struct run *run, const Onnx__TensorProto *proto) {
  wa_array array;
  int result = wa__onnx_decode(run->model->path, proto, &array, nullptr);
  if (result == 0)
    result =
        wa__onnx_decode(run->model->path, proto, &array, wa__onnx_scratch(run, array.bytes, 1));
  if (result < 0)
    wa__onnx_escape(run, result);
  return array;
}

void wa__onnx_keep_layer(struct run *run, wa_layer *layer) {
  wa__onnx_flush(run, run->setup);
  wa_layer_release(run->node->layer);
  run->node->layer = wa_layer_retain(layer);
  run->model->packings++;
}

static const void *read_back(struct run *run, const struct value *value, wa_dtype type,
                             size_t count) {
  const Onnx__TensorProto *kept = value->initializer;
  if (kept && !kept->data_location && value->tensor->type == type && count * 8 <= WA__KEPT_BYTES)
    return decode(run, kept).data;
  void *items = wa__onnx_scratch(run, count, 8);
  if (!count)
    return items;
  wa_pass *own = run->pass;
  if (value->stage == LIVE) {
    run->reads_data = true;
    if (run->rehearses)
      wa__onnx_escape(run, -EAGAIN);
    wa__onnx_flush(run, run->setup);
  } else {
    run->pass = run->setup;
  }
  wa_pass_append(run->pass,
                 wa_op_download(items, copy_as(run, value->tensor, type)->data, count * 8));
  wa__onnx_flush(run, run->pass);
  run->pass = own;
  return items;
}

struct list wa__onnx_list(struct run *run, const char *name, size_t index, wa_dtype type) {
  const Onnx__AttributeProto *attribute = name ? wa__onnx_attribute(run->node, name) : nullptr;
  const wa_tensor *x = optional(run, index);
  REQUIRE(!attribute || !x, "'%s' is both an attribute and an input", name);
  if (attribute && type == WA_I64)
    return (struct list){true, (int64_t)attribute->n_ints, attribute->ints, nullptr};
  if (attribute) {
    double *reals = wa__onnx_scratch(run, attribute->n_floats, sizeof *reals);
    for (size_t i = 0; i < attribute->n_floats; i++)
      reals[i] = attribute->floats[i];
    return (struct list){true, (int64_t)attribute->n_floats, nullptr, reals};
  }
  if (!x)
    return (struct list){};
  int64_t count = wa__elements(&x->dims);
  REQUIRE(count <= MAX_LIST && x->dims.rank <= 1, "input %zu is %s; want a short list", index,
          WA__DESCRIBE(x));
  const void *items = read_back(run, run->node->inputs[index], type, count);
  return (struct list){true, count, items, items};
}

void wa__onnx_give(struct run *run, const struct node *node, size_t index, wa_tensor *base,
                   const wa_tensor *x) {
  if (index < node->proto->n_output && node->outputs[index])
    node->outputs[index]->tensor = wa__onnx_checked(run, wa__view(run->pass, base, x));
}

struct node *wa__onnx_follower(const struct node *node, const char *type) {
  const struct value *result = node->outputs[0];
  struct node *next =
      result && result->uses == 1 && !result->is_output ? result->last_reader : nullptr;
  return next && node->stage == LIVE && next->stage == LIVE && next->outputs[0] &&
                 !next->is_absorbed && (!type || strcmp(next->proto->op_type, type) == 0)
             ? next
             : nullptr;
}

wa_tensor *wa__onnx_addend(const struct node *node, struct node **add) {
  *add = wa__onnx_follower(node, "Add");
  return *add ? (*add)->inputs[(*add)->inputs[0] == node->outputs[0]]->tensor : nullptr;
}

static void drop(struct run *run, struct value *value) {
  if (value->escapes)
    return;
  wa_pass_discard(value->stage == LIVE ? run->main : run->setup, value->tensor);
  value->tensor = nullptr;
}

static void record_node(struct run *run, struct node *node) {
  run->node = node;
  wa_pass *pass = run->pass = node->stage == LIVE ? run->main : run->setup;
  if (node->is_replaced)
    return;
  if (!node->is_absorbed) {
    size_t first = pass->tensors.count;
    if (node->activation)
      give(run, 0, wa__onnx_activate(run, node->activation, input(run, 0)));
    else
      node->row->record(run);
    wa__onnx_checked(run, nullptr);
    // What is left with a value is kept; the rest were steps on the way.
    struct node *last = node;
    while (last->outputs[0] && !last->outputs[0]->tensor && last->outputs[0]->last_reader)
      last = last->outputs[0]->last_reader;
    size_t count = pass->tensors.count - first;
    bool *is_kept = wa__onnx_scratch(run, count, sizeof *is_kept);
    for (size_t i = 0; i < last->proto->n_output; i++)
      if (last->outputs[i] && last->outputs[i]->tensor)
        is_kept[((struct wa__tensor *)last->outputs[i]->tensor)->slot - first] = true;
    for (size_t i = 0; i < count; i++)
      if (!is_kept[i])
        wa_pass_discard(pass, pass->tensors.items[first + i]);
  }
  for (size_t i = 0; i < node->proto->n_input; i++)
    if (node->inputs[i] && node->inputs[i]->last_reader == node)
      drop(run, node->inputs[i]);
  for (size_t i = 0; i < node->proto->n_output; i++) {
    if (node->outputs[i] && !node->outputs[i]->uses)
      drop(run, node->outputs[i]);
    else if (node->outputs[i])
      wa__onnx_pack(run, node->outputs[i]);
  }
}

static void record_all(struct run *run, bool is_fixed) {
  struct model *model = run->model;
  run->pass = run->setup;
  wa__onnx_checked(run, nullptr);
  for (struct value *value = model->values; value < model->values + model->value_count; value++) {
    if (is_fixed && value->initializer && !value->maker && (value->uses || value->is_output)) {
      value->tensor = wa__onnx_constant(run, value->initializer, value);
      wa__onnx_pack(run, value);
    }
  }
  for (size_t i = 0; i < model->node_count; i++)
    model->nodes[i].is_absorbed = false;
  for (struct node *node = model->nodes; node < model->nodes + model->node_count; node++) {
    if ((node->stage == FIXED) == is_fixed)
      record_node(run, node);
    if (run->scratch_bytes > SCRATCH_BYTES)
      settle(run);
  }
  run->node = nullptr;
  run->pass = is_fixed ? run->setup : run->main;
  for (size_t i = 0; i < model->output_count && !is_fixed; i++) {
    struct value *value = model->ports[model->input_count + i];
    if (value->stage != FIXED && !wa__is_dense(value->tensor))
      value->tensor = copy_as(run, value->tensor, value->tensor->type);
  }
  for (struct value *value = model->values; value < model->values + model->value_count; value++)
    if (is_fixed && value->stage == FIXED && value->is_output && !wa__is_dense(value->tensor))
      value->tensor = copy_as(run, value->tensor, value->tensor->type);
  settle(run);
}

int wa__onnx_record(struct run *run, bool is_fixed) {
  if (setjmp(run->escape) == 0)
    record_all(run, is_fixed);
  free_scratch(run);
  free(run->scratch.items);
  wa_buffer_release(run->staging);
  return run->result;
}
