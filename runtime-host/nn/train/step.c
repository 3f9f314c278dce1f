// Captures a training step as a graph, and replays it.
#include "nn/train/trainer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/// The tensors of a step that its update reads. There is a gradient, or NULL, for each entry.
struct results {
  wa_tensor *loss;
  wa_tensor *gradients[];
};

static void record_gradients(wa_pass *pass, const wa_trainer *trainer, wa_tensor *loss,
                             struct results *results) {
  const char *who = "wa_trainer_prepare";
  if (!wa__check_real(pass, who, loss))
    return;
  if (wa__elements(&loss->dims) != 1)
    wa__refuse(pass, "%s: the loss is %s; want one element", who, WA__DESCRIBE(loss));
  for (size_t i = 0; i < trainer->entries.count && trainer->recipe.loss_scale != 1; i++)
    if (wa__has_gradient(pass, wa__entry_at(trainer, i)->tensor))
      wa__refuse(pass, "%s: '%.100s' has a gradient already, which lacks the recipe's loss_scale",
                 who, wa__entry_at(trainer, i)->name);
  wa_pass_track(pass, true);
  loss = results->loss = loss->type == WA_F32 ? loss : wa_nn_cast(pass, loss, WA_F32);
  if (!wa__pass_ok(pass))
    return;
  wa__discard_unsaved(pass, loss);
  wa_nn_backward(pass, loss,
                 wa_nn_wrap(pass, WA_F32, loss->dims, nullptr, trainer->book,
                            offsetof(struct wa__logbook, progress.loss_scale)));
  for (size_t i = 0; i < trainer->entries.count && wa__pass_ok(pass); i++) {
    const struct wa__entry *entry = wa__entry_at(trainer, i);
    if (entry->is_parameter && !wa__has_gradient(pass, entry->tensor))
      wa__refuse(pass, "%s: '%.100s' gets no gradient: no tracked step leads from it to the loss",
                 who, entry->name);
    else if (entry->is_parameter)
      results->gradients[i] = wa_nn_gradient(pass, entry->tensor);
  }
}

static float *element_at(const wa_tensor *x, int64_t index) {
  return x ? (float *)x->data + index : nullptr;
}

/// Gives how many pieces the parameters make, and writes them unless `pieces` is NULL.
static int64_t list_pieces(const wa_trainer *trainer, const struct results *results,
                           struct wa__piece *pieces) {
  int64_t count = 0;
  for (size_t i = 0; i < trainer->entries.count; i++) {
    const struct wa__entry *entry = wa__entry_at(trainer, i);
    int64_t size = entry->is_parameter ? wa__elements(&entry->tensor->dims) : 0;
    for (int64_t at = 0; at < size; at += WA__PIECE_ELEMENTS, count++)
      if (pieces)
        pieces[count] =
            (struct wa__piece){element_at(entry->tensor, at), element_at(results->gradients[i], at),
                               element_at(entry->moments[0], at), element_at(entry->moments[1], at),
                               size - at < WA__PIECE_ELEMENTS ? size - at : WA__PIECE_ELEMENTS};
  }
  return count;
}

/// The table is uploaded at once, as a graph cannot do that. The caller releases it.
static wa_buffer *upload_pieces(wa_pass *pass, const wa_trainer *trainer,
                                const struct results *results) {
  size_t bytes = list_pieces(trainer, results, nullptr) * sizeof(struct wa__piece);
  if (bytes == 0)
    return wa__refuse(pass, "wa_trainer_prepare: the trainer has no parameter");
  struct wa__piece *pieces = malloc(bytes);
  if (!pieces)
    return wa__pass_fail(pass, -ENOMEM, "out of memory");
  list_pieces(trainer, results, pieces);
  wa_buffer *table;
  int result = wa_buffer_create(pass->device, WA_MEMORY_DEVICE, bytes, &table);
  if (result == 0)
    result = wa__trainer_do(trainer, wa_op_upload(wa_buffer_data(table), pieces, bytes));
  if (result < 0)
    wa__pass_fail(pass, result, "%s", wa_last_error());
  free(pieces);
  return table;
}

static void record_update(wa_pass *pass, const wa_trainer *trainer, const struct results *results) {
  if (!wa__pass_ok(pass) || !results->loss)
    return;
  const wa_recipe *recipe = &trainer->recipe;
  struct wa__logging logging = {wa__book(trainer), results->loss->data, trainer->world.ranks};
  wa__pass_launch(pass, &wa__nn_steps, "log_loss", wa_shape_1d(1, 1), logging);
  wa_buffer *table = upload_pieces(pass, trainer, results);
  struct wa__update job = {.pieces = wa_buffer_data(table),
                           .progress = &wa__book(trainer)->progress,
                           .gradient_scale = 1 / (recipe->loss_scale * trainer->world.ranks),
                           .decay = recipe->optimizer == WA_ADAMW ? 0 : recipe->weight_decay,
                           .momentum = recipe->momentum,
                           .fresh1 = 1 - recipe->beta1,
                           .beta2 = recipe->beta2,
                           .fresh2 = 1 - recipe->beta2,
                           .epsilon = recipe->epsilon};
  wa_shape shape = wa_shape_1d(wa_buffer_size(table) / sizeof *job.pieces, WA__MAP_THREADS);
  wa_op *update = wa_op_launch(&wa__nn_steps, "update", shape, &job, sizeof job);
  for (size_t i = 0; i < trainer->entries.count; i++)
    if (results->gradients[i])
      update = wa_op_hold(update, ((struct wa__tensor *)results->gradients[i])->storage->buffer);
  wa_pass_append(pass, update);
  wa_buffer_release(table);
}

/// Has `pass` gather the results and send them to the host, and `later` fetch their sums, which
/// then stand for them.
static void record_exchange(wa_pass *pass, wa_pass *later, wa_trainer *trainer,
                            struct results *results) {
  int64_t count = 1;
  for (size_t i = 0; i < trainer->entries.count; i++)
    count += results->gradients[i] ? wa__elements(&results->gradients[i]->dims) : 0;
  size_t bytes = count * sizeof(float);
  wa_tensor *all = wa_nn_empty(later, WA_F32, WA_DIMS(count));
  if (!all || !wa__pass_ok(pass))
    return;
  int result = wa_buffer_create(pass->device, WA_MEMORY_PINNED, bytes, &trainer->exchange);
  if (result < 0)
    wa__pass_fail(pass, result, "%s", wa_last_error());
  int64_t used = 0;
  for (size_t i = 0; i <= trainer->entries.count; i++) {
    wa_tensor **x = i < trainer->entries.count ? &results->gradients[i] : &results->loss;
    if (*x) {
      wa_dims dims = (*x)->dims;
      wa_tensor *part = wa_nn_slice(later, all, 0, used, wa__elements(&dims));
      wa_nn_copy(pass, wa_nn_reshape(later, part, dims), *x);
      used += wa__elements(&dims);
      *x = part;
    }
  }
  wa_pass_append(pass, wa_op_copy(wa_buffer_data(trainer->exchange), all->data, bytes));
  wa_pass_append(later, wa_op_copy(all->data, wa_buffer_data(trainer->exchange), bytes));
}

static void forget_step(wa_trainer *trainer) {
  for (int i = 0; i < 2; i++) {
    wa_graph_release(trainer->graphs[i]);
    trainer->graphs[i] = nullptr;
  }
  wa_buffer_release(trainer->exchange);
  trainer->exchange = nullptr;
}

int wa_trainer_prepare(wa_trainer *trainer, wa_tensor *(*loss)(wa_pass *pass, void *context),
                       void *context) {
  if (!loss)
    return wa_fail(-EINVAL, "%s: the function is NULL", __func__);
  forget_step(trainer);
  int device = trainer->recipe.device;
  wa_pass *pass = wa_pass_create(device);
  wa_pass *later = trainer->world.ranks > 1 ? wa_pass_create(device) : pass;
  wa_pass_track(pass, true);
  size_t count = trainer->entries.count;
  wa_tensor *value = loss(pass, context);
  if (trainer->entries.count != count)
    wa__refuse(pass, "%s: the step makes a parameter or a state; make it beforehand", __func__);
  struct results *results = calloc(1, sizeof *results + (count * sizeof *results->gradients));
  if (!results)
    wa__pass_fail(pass, -ENOMEM, "out of memory");
  else
    record_gradients(pass, trainer, value, results);
  if (results && wa__pass_ok(pass) && later != pass)
    record_exchange(pass, later, trainer, results);
  if (results && wa__pass_ok(pass))
    record_update(later, trainer, results);
  free(results);
  wa_op *rest = later != pass ? wa_pass_finish(later) : nullptr;
  int result = wa_graph_capture(wa_pass_finish(pass), device, &trainer->graphs[0]);
  if (result == 0 && trainer->world.ranks > 1)
    result = wa_graph_capture(rest, device, &trainer->graphs[1]);
  else
    wa_op_release(rest);
  if (result == 0)
    result = wa__share_entries(trainer);
  if (result < 0)
    forget_step(trainer);
  return result;
}

// Running.

/// For the step that follows `taken` others.
static struct wa__pace pace_of(const wa_recipe *recipe, int64_t taken, double rate) {
  if (recipe->optimizer == WA_SGD)
    return (struct wa__pace){rate, 1, 1};
  double step = (double)taken + 1;
  return (struct wa__pace){rate / (1 - pow(recipe->beta1, step)),
                           sqrt(1 - pow(recipe->beta2, step)),
                           recipe->optimizer == WA_ADAMW ? 1 - (rate * recipe->weight_decay) : 1};
}

/// Runs up to the update of each step, with the gradients of all ranks added up before it.
static int exchange_gradients(const wa_trainer *trainer, wa_op **pending, int count) {
  int result = 0;
  for (int i = 0; i < count && result == 0; i++) {
    wa_op *both[] = {*pending, wa_op_replay(trainer->graphs[0])};
    result = wa__trainer_do(trainer, wa_op_sequence(both, 2));
    if (result == 0)
      result = wa__world_sum(&trainer->world, wa_buffer_data(trainer->exchange),
                             wa_buffer_size(trainer->exchange) / sizeof(float));
    *pending = result == 0 ? wa_op_replay(trainer->graphs[1]) : nullptr;
  }
  return result;
}

static int run_logged(wa_trainer *trainer, int count, const double *rates, float *losses) {
  struct wa__logbook book, *on_device = wa__book(trainer);
  book.progress = (struct wa__progress){trainer->steps, .loss_scale = trainer->recipe.loss_scale};
  for (int i = 0; i < count; i++)
    book.paces[i] =
        pace_of(&trainer->recipe, trainer->steps + i, rates ? rates[i] : trainer->recipe.rate);
  wa_op *ops[WA__LOGGED_STEPS + 3], **end = ops;
  *end++ = wa_op_upload(on_device, &book,
                        offsetof(struct wa__logbook, paces) + (count * sizeof *book.paces));
  int result = trainer->exchange ? exchange_gradients(trainer, ops, count) : 0;
  if (result < 0)
    return result;
  for (int i = 0; i < count && !trainer->exchange; i++)
    *end++ = wa_op_replay(trainer->graphs[0]);
  *end++ = wa_op_download(&book.progress, &on_device->progress, sizeof book.progress);
  *end++ = wa_op_download(book.losses, on_device->losses, count * sizeof(float));
  result = wa__trainer_do(trainer, wa_op_sequence(ops, end - ops));
  if (result < 0)
    return result;
  trainer->steps = book.progress.step;
  if (losses)
    memcpy(losses, book.losses, (book.progress.taken + book.progress.stopped) * sizeof *losses);
  if (book.progress.stopped)
    return wa_fail(-EDOM, "the loss of step %" PRId64 " is %s", trainer->steps + 1,
                   isnan(book.losses[book.progress.taken]) ? "NaN" : "infinite");
  return 0;
}

int wa_trainer_run(wa_trainer *trainer, int64_t steps, const double *rates, float *losses) {
  if (!trainer->graphs[0] || steps < 0)
    return wa_fail(-EINVAL, "%s: the trainer is not prepared, or the steps are negative", __func__);
  for (int64_t i = 0; rates && i < steps; i++)
    if (!(rates[i] >= 0 && isfinite(rates[i])))
      return wa_fail(-EINVAL, "%s: rate %" PRId64 " is %g; want 0 or more", __func__, i, rates[i]);
  int result = 0;
  for (int64_t done = 0; done < steps && result == 0; done += WA__LOGGED_STEPS)
    result = run_logged(trainer, steps - done < WA__LOGGED_STEPS ? steps - done : WA__LOGGED_STEPS,
                        rates ? rates + done : nullptr, losses ? losses + done : nullptr);
  return result;
}
