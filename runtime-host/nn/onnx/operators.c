// Checks a node against its operator's row, so that nothing in it is ignored.
//
// A row's attributes are words such as `axis:int`, `mode:string=a|b`, `axes:ints<13` for one that
// opset 13 dropped, and `axes:ints>17` for one that opset 18 added.
#include "model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// The row of that name, or with none the one at `index`.
static const struct wa__onnx_operator *find_row(const char *name, size_t index) {
  static const struct operator_row *const families[] = {
      wa__onnx_math,    wa__onnx_shapes, wa__onnx_indexing, wa__onnx_reductions, wa__onnx_products,
      wa__onnx_windows, wa__onnx_norms,  wa__onnx_resizing, wa__onnx_attention};
  for (size_t i = 0; i < sizeof families / sizeof *families; i++)
    for (const struct operator_row *row = families[i]; row->record; row++)
      if (name ? strcmp(row->about.name, name) == 0 : index-- == 0)
        return &row->about;
  return nullptr;
}

const struct wa__onnx_operator *wa__onnx_operator_at(size_t index) {
  return find_row(nullptr, index);
}

struct wa__excerpt wa__onnx_node_text(const struct model *model, const struct node *node) {
  struct wa__excerpt excerpt;
  const char *name = text_or_empty(node->proto->name);
  snprintf(excerpt.text, sizeof excerpt.text, "node %d (%.28s%s%.45s%s)",
           (int)(node - model->nodes), text_or_empty(node->proto->op_type), *name ? " '" : "", name,
           *name ? "'" : "");
  return excerpt;
}

const Onnx__AttributeProto *wa__onnx_attribute(const struct node *node, const char *name) {
  for (size_t i = 0; i < node->proto->n_attribute; i++)
    if (strcmp(text_or_empty(node->proto->attribute[i]->name), name) == 0)
      return node->proto->attribute[i];
  return nullptr;
}

/// What follows `word` and one of `marks`, in a list that is divided by `divider` and ends at any
/// of `ends`; or NULL.
static const char *after_word(const char *list, char divider, const char *ends, const char *word,
                              const char *marks) {
  size_t length = strlen(word);
  for (const char *at = list; length && !strchr(word, divider) && !strchr(ends, *at); at++)
    if ((at == list || at[-1] == divider) && strncmp(at, word, length) == 0 &&
        strchr(marks, at[length]))
      return at + length;
  return nullptr;
}

#define REFUSE(code, format, ...)                                                                  \
  WA__REFUSE(code, "%s: %s: " format, model->path,                                                 \
             wa__onnx_node_text(model, node).text __VA_OPT__(, ) __VA_ARGS__)

static int check_attribute(const struct model *model, const struct node *node,
                           const Onnx__AttributeProto *attribute) {
  static const struct {
    const char *name;
    unsigned code;
  } kinds[] = {{"float", 1},  {"int", 2},    {"type", 2}, {"string", 3},
               {"tensor", 4}, {"floats", 6}, {"ints", 7}};
  const char *name = text_or_empty(attribute->name);
  const char *rule =
      strchr(name, ':') ? nullptr : after_word(node->row->about.attributes, ' ', "", name, ":");
  const char *bound = rule ? rule + strcspn(rule, " <>") : "";
  if (!rule || !*rule || (*bound == '<' && model->opset >= strtol(bound + 1, nullptr, 10)) ||
      (*bound == '>' && model->opset <= strtol(bound + 1, nullptr, 10)))
    return REFUSE(-ENOTSUP, "the attribute '%.100s' is not supported in opset %d", name,
                  model->opset);
  if (wa__onnx_attribute(node, name) != attribute || attribute->ref_attr_name)
    return REFUSE(-EINVAL, "the attribute '%s' is repeated, or is a reference", name);
  size_t length = strcspn(++rule, " <>="), kind = 0;
  while (strlen(kinds[kind].name) != length || strncmp(kinds[kind].name, rule, length) != 0)
    kind++;
  if ((unsigned)attribute->type != kinds[kind].code ||
      (*rule == 't' && rule[1] == 'e' && !attribute->t))
    return REFUSE(-EINVAL, "the attribute '%s' should be of the kind %s", name, kinds[kind].name);
  wa_array array;
  int result = 0;
  if (strcmp(kinds[kind].name, "tensor") == 0)
    result = wa__onnx_decode(model->path, attribute->t, &array, nullptr);
  else if (strcmp(kinds[kind].name, "type") == 0)
    result = wa__onnx_type(model->path, name, attribute->i, &array.dtype);
  if (result < 0)
    return REFUSE(result, "the attribute '%s': %s", name, wa_last_error());
  if (rule[length] != '=')
    return 0;
  char value[64];
  if (*rule == 's')
    snprintf(value, sizeof value, "%.*s", (int)attribute->s.len,
             text_or_empty((const char *)attribute->s.data));
  else
    snprintf(value, sizeof value, "%" PRId64, attribute->i);
  if ((*rule == 's' && strlen(value) != attribute->s.len) || strpbrk(value, " <>") ||
      !after_word(rule + length + 1, '|', " <>", value, "| <>"))
    return REFUSE(-ENOTSUP, "the attribute '%s' is %s; only %.*s is supported", name, value,
                  (int)(bound - rule - length - 1), rule + length + 1);
  return 0;
}

int wa__onnx_check_node(const struct model *model, struct node *node) {
  const Onnx__NodeProto *proto = node->proto;
  const char *domain = text_or_empty(proto->domain), *type = text_or_empty(proto->op_type);
  if (*domain && strcmp(domain, "ai.onnx") != 0)
    return REFUSE(-ENOTSUP, "operators of the domain '%.100s' are not supported", domain);
  const struct wa__onnx_operator *about = find_row(type, 0);
  if (!about)
    return REFUSE(-ENOTSUP, "the operator is not supported");
  if (model->opset < about->since)
    return REFUSE(model->opset ? -ENOTSUP : -EINVAL,
                  "the operator is supported from opset %d, and the model has %d", about->since,
                  model->opset);
  node->row = (const struct operator_row *)about;
  for (size_t i = 0; i < proto->n_attribute; i++) {
    int result = check_attribute(model, node, proto->attribute[i]);
    if (result < 0)
      return result;
  }
  for (size_t i = 0; i < (size_t)about->least_inputs; i++)
    if (i >= proto->n_input || !*proto->input[i])
      return REFUSE(-EINVAL, "input %zu is missing", i);
  for (size_t i = about->most_inputs; i < proto->n_input; i++)
    if (*proto->input[i])
      return REFUSE(-ENOTSUP, "input %zu is not supported", i);
  for (size_t i = about->most_outputs; i < proto->n_output; i++)
    if (*proto->output[i])
      return REFUSE(-ENOTSUP, "output %zu is not supported", i);
  return proto->n_output ? 0 : REFUSE(-EINVAL, "it has no output");
}
