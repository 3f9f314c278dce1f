// Makes a trainer, and the tensors that it keeps.
#include "nn/train/trainer.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ENTRIES = 1 << 14, MOST_NAME_BYTES = 1023 };

static const char optimizer_prefix[] = "optimizer.";

static int complete_recipe(wa_recipe *recipe) {
  if ((unsigned)recipe->optimizer > WA_ADAMW)
    return wa_fail(-EINVAL, "the recipe's optimizer, %d, is not a wa_optimizer", recipe->optimizer);
  if (recipe->batch < 0 || recipe->batch > INT32_MAX)
    return wa_fail(-EINVAL, "the recipe's batch is %" PRId64 "; want 1 to 2^31 - 1", recipe->batch);
  recipe->batch += !recipe->batch;
  const struct {
    const char *name;
    double *value, usual, end;
  } numbers[] = {{"rate", &recipe->rate, 0, INFINITY},
                 {"weight_decay", &recipe->weight_decay, 0, INFINITY},
                 {"momentum", &recipe->momentum, 0, 1},
                 {"beta1", &recipe->beta1, 0.9, 1},
                 {"beta2", &recipe->beta2, 0.999, 1},
                 {"epsilon", &recipe->epsilon, 1e-8, INFINITY},
                 {"loss_scale", &recipe->loss_scale, 1, INFINITY}};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    double *value = numbers[i].value;
    if (!(*value >= 0 && *value < numbers[i].end))
      return wa_fail(-EINVAL, "the recipe's %s is %g; want 0 or more, and below %g",
                     numbers[i].name, *value, numbers[i].end);
    *value = *value == 0 ? numbers[i].usual : *value;
  }
  return 0;
}

static int set_up(wa_trainer *trainer) {
  int result = complete_recipe(&trainer->recipe);
  if (result == 0)
    result = wa__world_join(&trainer->world);
  int *device = &trainer->recipe.device, devices = result < 0 ? result : wa_device_count();
  if (devices < 0)
    return devices;
  if (*device >= 0 && *device < devices)
    *device += trainer->world.local_rank % (devices - *device);
  result = wa_buffer_create(*device, WA_MEMORY_DEVICE, sizeof(struct wa__logbook), &trainer->book);
  return result < 0 ? result : wa__set_steps(trainer, 0);
}

int wa_trainer_create(const wa_recipe *recipe, wa_trainer **trainer) {
  *trainer = calloc(1, sizeof **trainer);
  if (!*trainer)
    return wa_fail(-ENOMEM, "out of memory");
  (*trainer)->recipe = *recipe;
  int result = set_up(*trainer);
  if (result < 0) {
    wa_trainer_release(*trainer);
    *trainer = nullptr;
  }
  return result;
}

void wa_trainer_release(wa_trainer *trainer) {
  if (!trainer)
    return;
  for (size_t i = 0; i < trainer->entries.count; i++) {
    wa_tensor_release(wa__entry_at(trainer, i)->tensor);
    free(trainer->entries.items[i]);
  }
  free(trainer->entries.items);
  wa_graph_release(trainer->graphs[0]);
  wa_graph_release(trainer->graphs[1]);
  wa_buffer_release(trainer->exchange);
  wa_buffer_release(trainer->book);
  free(trainer);
}

wa_trainer_info wa_trainer_describe(const wa_trainer *trainer) {
  return (wa_trainer_info){trainer->recipe.device, trainer->world.rank, trainer->world.ranks,
                           trainer->steps};
}

int wa__set_steps(wa_trainer *trainer, int64_t steps) {
  trainer->steps = steps;
  return wa__trainer_do(trainer,
                        wa_op_upload(&wa__book(trainer)->progress.step, &steps, sizeof steps));
}

static int share_entry(const wa_trainer *trainer, const struct wa__entry *entry) {
  size_t bytes = wa__entry_bytes(entry);
  void *values = malloc(bytes + 1), *data = entry->tensor->data;
  if (!values)
    return wa_fail(-ENOMEM, "out of memory");
  bool sends = trainer->world.rank == 0;
  int result = sends ? wa__trainer_do(trainer, wa_op_download(values, data, bytes)) : 0;
  if (result == 0)
    result = wa__world_share(&trainer->world, values, bytes);
  if (result == 0 && !sends)
    result = wa__trainer_do(trainer, wa_op_upload(data, values, bytes));
  free(values);
  return result;
}

int wa__share_entries(wa_trainer *trainer) {
  if (trainer->world.ranks == 1)
    return 0;
  uint64_t sizes = 0; // A hash of them.
  for (size_t i = 0; i < trainer->entries.count; i++)
    sizes = (sizes * 1000003) + wa__entry_bytes(wa__entry_at(trainer, i)) + 1;
  uint64_t first[] = {trainer->steps, sizes};
  int result = wa__world_share(&trainer->world, first, sizeof first);
  float others = first[1] != sizes;
  if (result == 0)
    result = wa__world_sum(&trainer->world, &others, 1);
  if (result == 0 && others)
    return wa_fail(-EINVAL, "the tensors of %g of the ranks differ in size from the first's",
                   others);
  for (size_t i = 0; i < trainer->entries.count && result == 0; i++)
    result = share_entry(trainer, wa__entry_at(trainer, i));
  return result < 0 ? result : wa__set_steps(trainer, (int64_t)first[0]);
}

// Entries.

static struct wa__entry *add_entry(wa_pass *pass, wa_trainer *trainer, wa_tensor *tensor,
                                   const char *prefix, const char *name, const char *suffix) {
  if (!wa__pass_ok(pass))
    return nullptr;
  if (trainer->entries.count == MOST_ENTRIES)
    return wa__pass_fail(pass, -EFBIG, "a trainer has at most %d tensors, the optimiser's included",
                         MOST_ENTRIES);
  size_t bytes = strlen(prefix) + strlen(name) + strlen(suffix) + 1;
  struct wa__entry *entry = calloc(1, sizeof *entry + bytes);
  if (!wa__pass_list(pass, &trainer->entries, entry)) {
    free(entry);
    return nullptr;
  }
  entry->tensor = wa_tensor_retain(tensor);
  snprintf(entry->name, bytes, "%s%s%s", prefix, name, suffix);
  return entry;
}

static bool check_new(wa_pass *pass, const char *who, const wa_trainer *trainer,
                      const wa_tensor *initial, const char *name) {
  if (!wa__check_real(pass, who, initial))
    return false;
  if (!trainer || trainer->recipe.device != pass->device || trainer->graphs[0]) {
    wa__refuse(pass, "%s: the trainer is NULL, on another device, or already prepared", who);
    return false;
  }
  if (strlen(name) > MOST_NAME_BYTES || !strncmp(name, optimizer_prefix, strlen(optimizer_prefix)))
    wa__refuse(pass, "%s: the name '%.100s' has more than %d bytes, or starts with '%s'", who, name,
               MOST_NAME_BYTES, optimizer_prefix);
  if (wa__elements(&initial->dims) == 0)
    wa__refuse(pass, "%s: '%.100s' is %s; want an element", who, name, WA__DESCRIBE(initial));
  for (size_t i = 0; i < trainer->entries.count; i++)
    if (strcmp(wa__entry_at(trainer, i)->name, name) == 0)
      wa__refuse(pass, "%s: two tensors are named '%.100s'", who, name);
  return wa__pass_ok(pass);
}

/// The moments have the names that PyTorch gives them.
static void add_moments(wa_pass *pass, wa_trainer *trainer, struct wa__entry *entry) {
  const char *names[] = {".exp_avg", ".exp_avg_sq"};
  if (trainer->recipe.optimizer == WA_SGD) {
    names[0] = trainer->recipe.momentum ? ".momentum_buffer" : nullptr;
    names[1] = nullptr;
  }
  for (int i = 0; i < 2 && names[i]; i++) {
    wa_tensor *moment = wa_nn_full(pass, WA_F32, entry->tensor->dims, 0);
    if (add_entry(pass, trainer, moment, optimizer_prefix, entry->name, names[i]))
      entry->moments[i] = moment;
  }
}

static wa_tensor *keep(wa_pass *pass, wa_trainer *trainer, wa_tensor *initial, bool is_parameter,
                       const char *format, va_list arguments) {
  char name[MOST_NAME_BYTES + 2];
  vsnprintf(name, sizeof name, format, arguments);
  const char *who = is_parameter ? "wa_trainer_parameter" : "wa_trainer_state";
  wa_tensor *x = check_new(pass, who, trainer, initial, name)
                     ? wa_nn_empty(pass, WA_F32, initial->dims)
                     : nullptr;
  struct wa__entry *entry = x ? add_entry(pass, trainer, x, "", name, "") : nullptr;
  if (!entry)
    return nullptr;
  wa__copy(pass, x, initial);
  ((struct wa__tensor *)x)->storage->is_variable = entry->is_parameter = is_parameter;
  if (is_parameter)
    add_moments(pass, trainer, entry);
  return wa__pass_ok(pass) ? x : nullptr;
}

wa_tensor *wa_trainer_parameter(wa_pass *pass, wa_trainer *trainer, wa_tensor *initial,
                                const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  wa_tensor *x = keep(pass, trainer, initial, true, format, arguments);
  va_end(arguments);
  return x;
}

wa_tensor *wa_trainer_state(wa_pass *pass, wa_trainer *trainer, wa_tensor *initial,
                            const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  wa_tensor *x = keep(pass, trainer, initial, false, format, arguments);
  va_end(arguments);
  return x;
}
