// Finds the activation functions, which exporters often spell out in several nodes. The last of
// those then stands for them all, so that they are one kernel, or part of an earlier one.
#include "model.h"

#include <math.h>
#include <string.h>

enum { MOST_NODES = 12 };

// In prefix notation. The operands of Add and Mul may be in either order. Each pattern starts with
// the operand that leaves no doubt about which value is x.
#define GELU(twice_odds, how)                                                                      \
  {"Mul Mul " twice_odds " x 0.5", how}, {"Mul Mul " twice_odds " 0.5 x", how}, {                  \
    "Mul " twice_odds " Mul x 0.5", how                                                            \
  }
#define BY_TANH(cube) "Add Tanh Mul Add Mul " cube " 0.044715 x 0.79788456 1"

static const struct {
  const char *text;
  wa_activation how;
} patterns[] = {{"Relu x", WA_RELU},
                {"Sigmoid x", WA_SIGMOID},
                {"Tanh x", WA_TANH},
                {"Gelu x", WA_GELU},
                {"Mul Sigmoid x x", WA_SILU},
                GELU("Add Erf Div x 1.41421356 1", WA_GELU),
                GELU("Add Erf Mul x 0.70710678 1", WA_GELU),
                GELU(BY_TANH("Pow x 3"), WA_GELU_TANH),
                GELU(BY_TANH("Mul Mul x x x"), WA_GELU_TANH)};

struct match {
  const struct model *model;
  const char *rest; ///< Of the pattern.
  struct value *x;
  int count;
  struct node *nodes[MOST_NODES];
};

/// Whether the value is a constant scalar, which is `want` as nearly as its type allows.
static bool is_number(const struct model *model, const struct value *value, double want) {
  const Onnx__TensorProto *proto = value->initializer;
  wa_array array;
  union {
    int64_t whole;
    uint16_t half;
    float single;
  } got = {}, rounded = {};
  if (!proto || proto->n_dims || wa__onnx_decode(model->path, proto, &array, &got) < 0)
    return false;
  if (array.dtype == WA_F16 || array.dtype == WA_BF16)
    return wa_convert(&rounded, array.dtype, &(float){(float)want}, WA_F32, 1) == 0 &&
           got.half == rounded.half;
  return array.dtype == WA_F32 ? fabs(got.single - want) <= 2e-7 * want
                               : array.dtype == WA_I64 && want == 3 && got.whole == 3;
}

static bool matches(struct match *match, struct value *value) {
  const char *word = match->rest;
  size_t length = strcspn(word, " ");
  match->rest += length + (word[length] == ' ');
  if (*word == 'x')
    return value == (match->x = match->x ? match->x : value);
  if (*word <= '9') { // Not by strtod(), which follows the locale.
    double number = 0, scale = 0;
    for (size_t i = 0; i < length; i++) {
      number = word[i] == '.' ? number : (10 * number) + (word[i] - '0');
      scale = word[i] == '.' ? 1 : 10 * scale;
    }
    return is_number(match->model, value, number / fmax(scale, 1));
  }
  struct node *node = value->maker;
  if (!node || node->is_replaced || (match->count && (value->uses != 1 || value->is_output)) ||
      strlen(node->proto->op_type) != length || strncmp(node->proto->op_type, word, length) != 0 ||
      (node->row->about.most_inputs == 2 && !node->inputs[1]))
    return false;
  match->nodes[match->count++] = node;
  if (node->row->about.most_inputs == 1)
    return matches(match, node->inputs[0]);
  struct match before = *match;
  for (int first = 0; first <= (*word == 'A' || *word == 'M'); first++) {
    *match = before;
    if (matches(match, node->inputs[first]) && matches(match, node->inputs[!first]))
      return true;
  }
  return false;
}

static void replace(const struct match *match, wa_activation how) {
  struct node *last = match->nodes[0];
  for (int i = 0; i < match->count; i++) {
    struct node *node = match->nodes[i];
    for (size_t j = 0; j < node->proto->n_input; j++) {
      match->x->uses -= node->inputs[j] == match->x;
      node->inputs[j] = nullptr;
    }
    node->is_replaced = node != last;
  }
  last->inputs[0] = match->x;
  last->activation = node_attribute_is(last, "approximate", "tanh") ? WA_GELU_TANH : how;
  match->x->uses++;
  if (match->x->last_reader < last)
    match->x->last_reader = last;
}

void wa__onnx_find_activations(struct model *model) {
  for (struct node *node = model->nodes; node < model->nodes + model->node_count; node++) {
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns && node->outputs[0]; i++) {
      struct match match = {.model = model, .rest = patterns[i].text};
      if (matches(&match, node->outputs[0]) && (match.count == 1 || node->stage == LIVE)) {
        replace(&match, patterns[i].how);
        break;
      }
    }
  }
}
