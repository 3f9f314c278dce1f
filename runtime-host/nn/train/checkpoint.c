// A trainer's entries as a safetensors file, which only the first rank writes or reads.
#include "nn/files/files.h"
#include "nn/train/trainer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char version_key[] = "warpasync.checkpoint", version[] = "1", steps_key[] = "steps";

enum { OPTIMIZER, BATCH, ORDER, FACTS };

static const char *const fact_keys[FACTS] = {"optimizer", "batch", "order"};

/// What must be the same for a resumed run to follow the one that was interrupted.
static struct facts {
  char text[FACTS][40];
} facts_of(const wa_trainer *trainer) {
  static const char *const optimizers[] = {"SGD", "Adam", "AdamW"};
  const wa_recipe *recipe = &trainer->recipe;
  struct facts facts = {{[ORDER] = "in order"}};
  snprintf(facts.text[OPTIMIZER], sizeof *facts.text, "%s", optimizers[recipe->optimizer]);
  snprintf(facts.text[BATCH], sizeof *facts.text, "%" PRId64, recipe->batch * trainer->world.ranks);
  if (!recipe->in_order)
    snprintf(facts.text[ORDER], sizeof *facts.text, "seed %" PRIu64, recipe->seed);
  return facts;
}

/// The array is WA_F32, and perhaps not aligned.
static bool is_finite(const wa_array *array) {
  for (size_t at = 0; at < array->bytes; at += sizeof(float)) {
    float value;
    memcpy(&value, (const char *)array->data + at, sizeof value);
    if (!isfinite(value))
      return false;
  }
  return true;
}

/// Describes the entries, and has their values follow each other in `values`.
static int download(const wa_trainer *trainer, const char *path, wa_array *arrays, float *values) {
  wa_pass *pass = wa_pass_create(trainer->recipe.device);
  for (size_t i = 0; i < trainer->entries.count; i++) {
    const struct wa__entry *entry = wa__entry_at(trainer, i);
    const wa_dims *dims = &entry->tensor->dims;
    arrays[i] = (wa_array){entry->name, WA_F32, dims->rank, {}, values, wa__entry_bytes(entry)};
    memcpy(arrays[i].shape, dims->size, sizeof dims->size);
    wa_nn_download(pass, values, entry->tensor);
    values += wa__elements(dims);
  }
  int result = wa__trainer_do(trainer, wa_pass_finish(pass));
  for (size_t i = 0; i < trainer->entries.count && result == 0; i++)
    if (!is_finite(&arrays[i]))
      return wa_fail(-EDOM, "%s is not written: after step %" PRId64 ", '%.100s' is not finite",
                     path, trainer->steps, arrays[i].name);
  return result;
}

static int save(const wa_trainer *trainer, const char *path) {
  size_t count = trainer->entries.count, bytes = 0;
  for (size_t i = 0; i < count; i++)
    bytes += wa__entry_bytes(wa__entry_at(trainer, i));
  wa_array *arrays = calloc(count + 1, sizeof *arrays);
  float *values = calloc(bytes + sizeof *values, 1);
  int result = arrays && values ? download(trainer, path, arrays, values)
                                : wa_fail(-ENOMEM, "%s: out of memory", path);
  char steps[24];
  snprintf(steps, sizeof steps, "%" PRId64, trainer->steps);
  struct facts facts = facts_of(trainer);
  const char *metadata[7 + (2 * FACTS)] = {"format", "pt", version_key, version, steps_key, steps};
  for (int i = 0; i < FACTS; i++) {
    metadata[6 + (2 * i)] = fact_keys[i];
    metadata[7 + (2 * i)] = facts.text[i];
  }
  if (result == 0)
    result = wa_safetensors_save(path, arrays, count, metadata);
  free(values);
  free(arrays);
  return result;
}

int wa_trainer_save(wa_trainer *trainer, const char *path) {
  return wa__world_agree(&trainer->world, trainer->world.rank ? 0 : save(trainer, path));
}

static int check_metadata(const wa_trainer *trainer, const char *path, const wa_safetensors *file,
                          int64_t *steps) {
  int has_version = wa__check_version(file, path, version_key, "a checkpoint");
  if (has_version < 0)
    return has_version;
  if (!has_version)
    return wa_fail(-EINVAL, "%s is not a checkpoint: its metadata has no %s", path, version_key);
  struct facts facts = facts_of(trainer);
  for (int i = 0; i < FACTS; i++) {
    const char *found = wa_safetensors_metadata(file, fact_keys[i]);
    if (!found || strcmp(found, facts.text[i]) != 0)
      return wa_fail(-EINVAL, "%s: its %s is '%.40s', but this run's is '%s'", path, fact_keys[i],
                     found ? found : "", facts.text[i]);
  }
  const char *found = wa_safetensors_metadata(file, steps_key);
  size_t digits = found ? strspn(found, "0123456789") : 0;
  if (digits == 0 || digits > 18 || found[digits])
    return wa_fail(-EINVAL, "%s: its %s are '%.40s'; want a count", path, steps_key,
                   found ? found : "");
  *steps = strtoll(found, nullptr, 10);
  return 0;
}

static int upload(const wa_trainer *trainer, const char *path, const wa_safetensors *file) {
  wa_pass *pass = wa_pass_create(trainer->recipe.device);
  for (size_t i = 0; i < trainer->entries.count && wa__pass_ok(pass); i++) {
    const struct wa__entry *entry = wa__entry_at(trainer, i);
    const wa_array *array = wa_safetensors_find(file, entry->name);
    if (!array) {
      wa__refuse(pass, "%s has no tensor '%.100s'; is it of another model?", path, entry->name);
      break;
    }
    wa_dims dims = {.rank = array->rank};
    memcpy(dims.size, array->shape, array->rank * sizeof *dims.size);
    if (array->dtype != WA_F32 || !wa__same_dims(&dims, &entry->tensor->dims))
      wa__refuse(pass, "%s: '%.100s' is %s; want %s", path, entry->name,
                 wa__describe(array->dtype, &dims).text, WA__DESCRIBE(entry->tensor));
    else if (!is_finite(array))
      wa__refuse(pass, "%s: '%.100s' is not finite; is the file damaged?", path, entry->name);
    else
      wa_pass_append(pass, wa_op_upload(entry->tensor->data, array->data, array->bytes));
  }
  size_t count;
  wa_safetensors_arrays(file, &count);
  if (count != trainer->entries.count)
    wa__refuse(pass, "%s has %zu tensors; want %zu. Is it of another model?", path, count,
               trainer->entries.count);
  return wa__trainer_do(trainer, wa_pass_finish(pass));
}

static int load(wa_trainer *trainer, const char *path) {
  wa_safetensors *file;
  int result = wa_safetensors_open(path, &file);
  if (result < 0)
    return result;
  int64_t steps = 0;
  result = check_metadata(trainer, path, file, &steps);
  if (result == 0)
    result = upload(trainer, path, file);
  wa_safetensors_release(file);
  return result < 0 ? result : wa__set_steps(trainer, steps);
}

int wa_trainer_load(wa_trainer *trainer, const char *path) {
  int result = wa__world_agree(&trainer->world, trainer->world.rank ? 0 : load(trainer, path));
  return result < 0 ? result : wa__share_entries(trainer);
}
