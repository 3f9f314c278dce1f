// Sessions. The first run with some shapes rehearses the model, to plan its memory, and then
// records and runs it. The second records it as a graph, which later ones replay. All the plans
// share one buffer, since each run has ended before the next begins.
#include "session.h"

#include "nn/arena.h"
#include "run.h"

#include <stdlib.h>

enum { PLANS = 8 };

struct plan {
  uint64_t last_used; ///< 0 for an empty one.
  wa_dims *shapes;    ///< Of the inputs.
  bool reads_data;
  struct wa__arena arena; ///< If it is not planned, the tensors come from the pool.
  size_t steps;
  wa_graph *graph;
  struct port {
    wa_tensor view;
    wa_tensor *retained; ///< NULL for an input in the arena, whose memory is to be reused.
  } *ports;              ///< The graph's inputs and outputs.
};

struct wa_onnx {
  struct model model;
  int device;
  wa_buffer *faults, *activations;
  uint64_t runs, recordings;
  struct plan plans[PLANS], *latest;
  wa_array *outputs;
};

static struct run begin(wa_onnx *session) {
  return (struct run){.model = &session->model,
                      .setup = wa_pass_create(session->device),
                      .main = wa_pass_create(session->device),
                      .faults = wa_buffer_data(session->faults)};
}

/// Drops a pass's work, and leaves alone the message of a failure, which names the node.
static void abandon(wa_pass *pass) {
  if (pass)
    pass->status = 0;
  wa_op_release(wa_pass_finish(pass));
}

static int fold_constants(wa_onnx *session) {
  struct run run = begin(session);
  int result = wa__onnx_record(&run, true);
  for (size_t i = 0; i < session->model.value_count; i++) {
    struct value *value = &session->model.values[i];
    value->tensor = result == 0 ? wa_tensor_retain(value->tensor) : nullptr;
  }
  abandon(run.setup);
  abandon(run.main);
  return result;
}

int wa_onnx_open(const char *path, int device, wa_onnx **session) {
  *session = nullptr;
  wa_onnx *opened = calloc(1, sizeof *opened);
  if (!opened)
    return wa__no_memory(path);
  opened->device = device;
  opened->latest = opened->plans;
  int result = wa__onnx_load(path, &opened->model);
  if (result == 0)
    result =
        wa_buffer_create(device, WA_MEMORY_DEVICE, WA__FAULTS * sizeof(int32_t), &opened->faults);
  if (result == 0)
    result = fold_constants(opened);
  if (result == 0)
    *session = opened;
  else
    wa_onnx_release(opened);
  return result;
}

const wa_array *wa_onnx_inputs(const wa_onnx *session, size_t *count) {
  *count = session->model.input_count;
  return session->model.declared;
}

const wa_array *wa_onnx_outputs(const wa_onnx *session, size_t *count) {
  *count = session->model.output_count;
  return session->model.declared + session->model.input_count;
}

static void drop_graph(const struct model *model, struct plan *plan) {
  wa_graph_release(plan->graph);
  for (size_t i = 0; plan->ports && i < model->input_count + model->output_count; i++)
    wa_tensor_release(plan->ports[i].retained);
  free(plan->ports);
  plan->graph = nullptr;
  plan->ports = nullptr;
}

static void drop_plan(const struct model *model, struct plan *plan) {
  drop_graph(model, plan);
  free(plan->shapes);
  free(plan->arena.blocks);
  free(plan->arena.order);
  *plan = (struct plan){};
}

static void free_outputs(const struct model *model, wa_array *outputs) {
  for (size_t i = 0; outputs && i < model->output_count; i++)
    free((void *)outputs[i].data);
  free(outputs);
}

void wa_onnx_release(wa_onnx *session) {
  if (!session)
    return;
  for (int i = 0; i < PLANS; i++)
    drop_plan(&session->model, &session->plans[i]);
  for (size_t i = 0; i < session->model.value_count; i++)
    wa_tensor_release(session->model.values[i].tensor);
  for (size_t i = 0; i < session->model.node_count; i++)
    wa_layer_release(session->model.nodes[i].layer);
  free_outputs(&session->model, session->outputs);
  wa_buffer_release(session->faults);
  wa_buffer_release(session->activations);
  wa__onnx_unload(&session->model);
  free(session);
}

static int check_input(const struct model *model, const wa_array *want, const wa_array *got) {
  size_t bytes;
  if (!wa_dtype_name(got->dtype) || (unsigned)got->rank > WA_MAX_RANK ||
      !wa__array_bytes(got, &bytes) || bytes != got->bytes || (bytes && !got->data))
    return WA__REFUSE(-EINVAL, "%s: the data of the input '%.200s' does not fit its type and shape",
                      model->path, want->name);
  bool has_shape = want->rank >= 0 && model->ports[want - model->declared]->matters;
  bool fits = got->dtype == want->dtype && (!has_shape || want->rank == got->rank);
  for (int axis = 0; fits && has_shape && axis < want->rank; axis++)
    fits = want->shape[axis] < 0 || want->shape[axis] == got->shape[axis];
  if (!fits)
    return WA__REFUSE(-EINVAL, "%s: the input '%.200s' is %s %s; want %s %s", model->path,
                      want->name, wa_dtype_name(got->dtype),
                      wa__shape_text(got->shape, got->rank).text, wa_dtype_name(want->dtype),
                      want->rank < 0 ? "of any shape"
                                     : wa__shape_text(want->shape, want->rank).text);
  return 0;
}

/// Puts the inputs into the model's order.
static int match_inputs(const struct model *model, const wa_array *inputs, size_t count,
                        const wa_array **matched, wa_dims *shapes) {
  for (size_t i = 0; i < count; i++) {
    const char *name = inputs[i].name;
    size_t port = i;
    if (name && (i >= model->input_count || strcmp(name, model->declared[i].name) != 0))
      for (port = 0; port < model->input_count && strcmp(name, model->declared[port].name) != 0;)
        port++;
    if (port >= model->input_count || matched[port])
      return WA__REFUSE(-EINVAL,
                        "%s: input %zu ('%.200s') is not one of the model's %zu, or is repeated",
                        model->path, i, text_or_empty(name), model->input_count);
    int result = check_input(model, &model->declared[port], matched[port] = &inputs[i]);
    if (result < 0)
      return result;
    for (int axis = 0; axis < inputs[i].rank; axis++)
      shapes[port].size[shapes[port].rank++] = inputs[i].shape[axis];
  }
  for (size_t port = 0; port < model->input_count; port++)
    if (!matched[port])
      return WA__REFUSE(-EINVAL, "%s: the input '%.200s' is missing", model->path,
                        model->declared[port].name);
  return 0;
}

/// The plan for these shapes, or else the least recently used one, emptied. Takes `shapes` over.
static struct plan *find_plan(wa_onnx *session, wa_dims *shapes) {
  struct plan *oldest = session->plans;
  for (struct plan *plan = oldest; plan < session->plans + PLANS; plan++) {
    bool is_same = plan->last_used != 0;
    for (size_t i = 0; is_same && i < session->model.input_count; i++)
      is_same = wa__same_dims(&shapes[i], &plan->shapes[i]);
    if (is_same) {
      free(shapes);
      return plan;
    }
    oldest = plan->last_used < oldest->last_used ? plan : oldest;
  }
  drop_plan(&session->model, oldest);
  oldest->shapes = shapes;
  return oldest;
}

static size_t bytes_of(const wa_tensor *x) {
  return wa__elements(&x->dims) * wa__item_bytes(x->type);
}

static void upload(wa_pass *pass, const wa_tensor *to, const void *from) {
  if (bytes_of(to))
    wa_pass_append(pass, wa_op_upload(to->data, from, bytes_of(to)));
}

static int take_outputs(const struct model *model, struct plan *plan) {
  for (size_t i = model->input_count; i < model->input_count + model->output_count; i++) {
    wa_tensor *x = model->ports[i]->tensor;
    plan->ports[i] = (struct port){*x, wa_tensor_retain(x)};
    if (x->type != model->declared[i].dtype)
      return WA__REFUSE(-EINVAL, "%s: the output '%.200s' is %s, but is declared as %s",
                        model->path, model->declared[i].name, WA__DESCRIBE(x),
                        wa_dtype_name(model->declared[i].dtype));
  }
  return 0;
}

/// Fills in the plan's ports, uploads the inputs, and gives the rest of the work. With no `inputs`,
/// it is a rehearsal.
static int record(wa_onnx *session, struct plan *plan, const wa_array *const *inputs,
                  wa_op **work) {
  struct model *model = &session->model;
  if (!(plan->ports = calloc(model->input_count + model->output_count, sizeof *plan->ports)))
    return wa__no_memory(model->path);
  session->recordings++;
  struct run run = begin(session);
  run.rehearses = !inputs;
  plan->arena.buffer = inputs ? session->activations : session->faults;
  plan->arena.taken = 0;
  bool has_arena = run.main && (run.rehearses || plan->arena.is_planned);
  if (has_arena)
    run.main->arena = &plan->arena;
  for (size_t i = 0; i < model->input_count; i++) {
    wa_tensor *x = wa__onnx_allocate(run.main, model->declared[i].dtype, plan->shapes[i]);
    model->ports[i]->tensor = x;
    if (x)
      plan->ports[i] = (struct port){*x, has_arena ? nullptr : wa_tensor_retain(x)};
    if (x && inputs)
      upload(run.setup, x, inputs[i]->data);
  }
  int result = wa__onnx_record(&run, false);
  result = result ? result : take_outputs(model, plan);
  plan->reads_data = run.reads_data;
  plan->steps = run.main ? run.main->ops.count : 0;
  for (size_t i = 0; i < model->value_count; i++)
    if (model->values[i].stage != FIXED)
      model->values[i].tensor = nullptr;
  abandon(run.setup);
  if (result == 0 && inputs)
    *work = wa_pass_finish(run.main);
  else
    abandon(run.main);
  return result;
}

/// The graphs that use the old buffer are recorded anew when they are next needed.
static int make_room(wa_onnx *session, size_t bytes) {
  size_t old = wa_buffer_size(session->activations), step = old + (old / 6);
  if (bytes <= old)
    return 0;
  wa_buffer *larger;
  // The pool keeps each outgrown buffer, so shapes that creep up should not leave many.
  int result =
      wa_buffer_create(session->device, WA_MEMORY_DEVICE, bytes < step ? step : bytes, &larger);
  if (result < 0)
    return WA__REFUSE(result, "%s: its activations: %s", session->model.path, wa_last_error());
  for (int i = 0; i < PLANS; i++)
    drop_graph(&session->model, &session->plans[i]);
  wa_buffer_release(session->activations);
  session->activations = larger;
  return 0;
}

static int plan_memory(wa_onnx *session, struct plan *plan) {
  int result = record(session, plan, nullptr, nullptr);
  drop_graph(&session->model, plan);
  if (result == 0 && wa__arena_plan(&plan->arena))
    return make_room(session, plan->arena.bytes);
  return plan->reads_data ? 0 : result;
}

static int execute(wa_onnx *session, struct plan *plan, const wa_array *const *inputs,
                   wa_array *outputs) {
  const struct model *model = &session->model;
  wa_pass *pass = wa_pass_create(session->device);
  wa_op *work = nullptr;
  int result = 0;
  if (plan->graph) {
    for (size_t i = 0; i < model->input_count && inputs[i]; i++)
      upload(pass, &plan->ports[i].view, inputs[i]->data);
  } else {
    result = plan->last_used ? 0 : plan_memory(session, plan);
    result = result ? result : record(session, plan, inputs, &work);
    if (result == 0 && plan->last_used && !plan->reads_data) {
      result = wa_graph_capture(work, session->device, &plan->graph);
      work = nullptr;
    }
  }
  if (result == 0)
    wa_pass_append(pass, plan->graph ? wa_op_replay(plan->graph) : work);
  for (size_t i = 0; i < model->output_count && result == 0; i++) {
    const wa_tensor *x = &plan->ports[model->input_count + i].view;
    size_t bytes = bytes_of(x);
    void *data = malloc(bytes + 1);
    outputs[i] = (wa_array){
        model->declared[model->input_count + i].name, x->type, x->dims.rank, {}, data, bytes};
    memcpy(outputs[i].shape, x->dims.size, x->dims.rank * sizeof(int64_t));
    if (!data)
      result = wa__no_memory(model->path);
    else if (bytes)
      wa_pass_append(pass, wa_op_download(data, x->data, bytes));
  }
  if (result == 0)
    result = wa__onnx_finish(model, session->device, wa_buffer_data(session->faults),
                             wa_pass_finish(pass));
  else
    abandon(pass);
  if (result == 0)
    (session->latest = plan)->last_used = ++session->runs;
  if (!plan->graph)
    drop_graph(model, plan);
  return result;
}

int wa_onnx_run(wa_onnx *session, const wa_array *inputs, size_t count, const wa_array **outputs) {
  const struct model *model = &session->model;
  const wa_array **matched = calloc(model->input_count + 1, sizeof(void *));
  wa_dims *shapes = calloc(model->input_count + 1, sizeof *shapes);
  wa_array *results = calloc(model->output_count, sizeof *results);
  int result = matched && shapes && results ? match_inputs(model, inputs, count, matched, shapes)
                                            : wa__no_memory(model->path);
  if (result == 0)
    result = execute(session, find_plan(session, shapes), matched, results);
  else
    free(shapes);
  free(matched);
  free_outputs(model, result == 0 ? session->outputs : results);
  if (result == 0)
    session->outputs = results;
  *outputs = result == 0 ? results : nullptr;
  return result;
}

struct wa__onnx_report wa__onnx_report(const wa_onnx *session) {
  const struct plan *plan = session->latest;
  return (struct wa__onnx_report){
      .packings = session->model.packings,
      .recordings = session->recordings,
      .steps = plan->steps,
      .bytes = plan->arena.is_planned ? wa_buffer_size(session->activations) : 0,
      .live_bytes = plan->arena.live_bytes,
      .is_graph = plan->graph != nullptr};
}

wa_op *wa__onnx_replay(const wa_onnx *session, const void *const *inputs) {
  const struct plan *plan = session->latest;
  wa_pass *pass = wa_pass_create(session->device);
  for (size_t i = 0; plan->graph && i < session->model.input_count; i++)
    upload(pass, &plan->ports[i].view, inputs[i]);
  wa_pass_append(pass, wa_op_replay(plan->graph));
  return wa_pass_finish(pass);
}
