// Trainers: optimisers, batches, checkpoints, a loss that is not finite, and memory.
// USES: nn
// FLAGS: -Wl,--wrap=wa_nn_empty
#include "host/tensors.h"

#include <errno.h>
#include <unistd.h>
#include <warpasync/nn_train.h>

#define SUCCEEDS(...)                                                                              \
  ((__VA_ARGS__) == 0 ? (void)0 : fail("line %d: %s", __LINE__, wa_last_error()))

enum { MOST_PARAMETERS = 5 };

static struct {
  wa_trainer *trainer;
  int count, depth;
  wa_tensor *parameters[MOST_PARAMETERS], *data, *state;
} model;

static void end_model(void) {
  wa_trainer_release(model.trainer);
  wa_tensor_release(model.data);
  model = (typeof(model)){};
}

static void begin_model(wa_recipe recipe) {
  end_model();
  has_guards = false;
  if (wa_trainer_create(&recipe, &model.trainer) < 0)
    abort();
}

static wa_tensor *add_parameter(wa_tensor *initial) {
  wa_tensor *x = wa_trainer_parameter(pass, model.trainer, initial, "p%d", model.count);
  return model.parameters[model.count++] = x;
}

static double *values_of(wa_tensor *x) { return result_of(x, x->type, x->dims); }
static int64_t steps(void) { return wa_trainer_describe(model.trainer).steps; }

/// Of each parameter's square against the data.
static wa_tensor *quartic_loss(wa_pass *owner, void *) {
  wa_tensor *sum = nullptr;
  for (int i = 0; i < model.count; i++) {
    wa_tensor *x = model.parameters[i];
    wa_tensor *loss = wa_nn_mse(owner, wa_nn_binary(owner, WA_MULTIPLY, x, x), model.data);
    sum = sum ? wa_nn_binary(owner, WA_ADD, sum, loss) : loss;
  }
  return sum;
}

/// The results are those of torch.optim, in double precision.
static void optimizers(void) {
  static const double rates[] = {0.1, 0.3, 0.05, 0.2};
  static const struct {
    wa_recipe recipe;
    double want[3];
  } cases[] = {
      {{WA_SGD, .rate = 0.1}, {1.41351007, -0.99750625, 0.11085115}},
      {{WA_SGD, 0.1, 0.05, .momentum = 0.9, .loss_scale = 1024},
       {0.86797858, 0.55344896, -0.33047393}},
      {{WA_ADAM, .rate = 0.1}, {1.57260685, -1.22249634, -0.17666669}},
      {{WA_ADAM, 0.1, 0.5, .beta1 = 0.8, 0.9, 0.01}, {1.30112476, -1.21844532, -0.14945336}},
      {{WA_ADAMW, 0.1, .weight_decay = 0.5}, {1.33469077, -0.72115480, -0.18663950}},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    CONTEXT("recipe %zu", i);
    begin_model(cases[i].recipe);
    while (model.count < (i == 2 ? MOST_PARAMETERS : 1))
      add_parameter(input_of(WA_F16, WA_DIMS(3), SHIFTED, (double[]){1, -2, 0.5}).tensor);
    model.data = wa_tensor_retain(input_of(WA_F32, WA_DIMS(3), DENSE, (double[]){2, 1, -1}).tensor);
    run();
    SUCCEEDS(wa_trainer_prepare(model.trainer, quartic_loss, nullptr));
    float losses[4];
    SUCCEEDS(wa_trainer_run(model.trainer, 4, rates, losses));
    SUCCEEDS(wa_trainer_run(model.trainer, 2, nullptr, nullptr));
    CHECK(steps() == 6);
    check_value(0, losses[0] / model.count, (1 + 9 + 1.5625) / 3, WA_F32, 1e-5);
    for (int p = 0; p < model.count; p++) {
      double *got = values_of(model.parameters[p]);
      for (int k = 0; k < 3; k++)
        check_value(k, got[k], cases[i].want[k], WA_F32, 5e-6);
    }
  }
}

static wa_tensor *square_loss(wa_pass *owner, void *) {
  wa_tensor *sum = wa_nn_full(owner, WA_F32, (wa_dims){}, 0);
  for (int i = 0; i < model.count; i++) {
    wa_tensor *x = model.parameters[i];
    sum = wa_nn_binary(owner, WA_ADD, sum,
                       wa_nn_mse(owner, x, wa_nn_full(owner, WA_F32, x->dims, 0)));
  }
  return sum;
}

static void updates_every_element(void) {
  static const int sizes[] = {1025, 1, 1024, 4099, 257};
  double *before[COUNT(sizes)];
  begin_model((wa_recipe){WA_SGD, 100, .momentum = 0.5});
  for (size_t i = 0; i < COUNT(sizes); i++)
    before[i] = values_of(add_parameter(wa_nn_uniform(pass, WA_DIMS(sizes[i]), 1, 2, i)));
  SUCCEEDS(wa_trainer_prepare(model.trainer, square_loss, nullptr));
  SUCCEEDS(wa_trainer_run(model.trainer, 1, nullptr, nullptr));
  for (size_t i = 0; i < COUNT(sizes); i++) {
    double *got = values_of(model.parameters[i]), factor = 1 - (200.0 / sizes[i]);
    for (int k = 0; k < sizes[i]; k++)
      check_value(k, got[k], before[i][k] * factor, WA_F32, 1e-6 * (1 + fabs(factor)));
  }
}

static void uniform(void) {
  enum { DRAWS = 4099 };
  double *x = values_of(wa_nn_uniform(pass, WA_DIMS(DRAWS), -1, 3, 7));
  double *same = values_of(wa_nn_uniform(pass, WA_DIMS(DRAWS - 1), -1, 3, 7));
  double *other = values_of(wa_nn_uniform(pass, WA_DIMS(DRAWS), -1, 3, 8));
  int counts[4] = {};
  double likeness = 0;
  for (int i = 0; i < DRAWS - 1; i++) {
    CHECK(x[i] >= -1 && x[i] < 3 && x[i] == same[i]);
    counts[(int)(x[i] + 1) % 4]++;
    likeness += (x[i] - 1) * (other[i] + other[i + 1] + x[i + 1] - 3) / DRAWS;
  }
  for (int i = 0; i < 4; i++)
    CHECK(abs(counts[i] - (DRAWS / 4)) < 120); // Four deviations, as is the next.
  CHECK(fabs(likeness) < 0.15);
}

// A model whose batches matter, and which keeps the last in its state.

static wa_tensor *batch_loss(wa_pass *owner, void *) {
  wa_tensor *batch = wa_nn_cast(owner, wa_trainer_batch(owner, model.trainer, model.data), WA_F32);
  wa_nn_copy(owner, model.state, batch);
  return wa_nn_mse(owner, model.parameters[0], batch);
}

static void begin_batch_model(wa_recipe recipe, wa_dtype type, wa_dims dims, const double *data) {
  begin_model(recipe);
  model.data = wa_tensor_retain(input_of(type, dims, draw(LAYOUTS), data).tensor);
  dims.size[0] = recipe.batch;
  add_parameter(zeros(WA_F32, dims));
  model.state = wa_trainer_state(pass, model.trainer, zeros(WA_F32, dims), "last batch");
  run();
  SUCCEEDS(wa_trainer_prepare(model.trainer, batch_loss, nullptr));
}

/// Element k of example i is (i + k) % 128.
static double *numbered(int count, int width) {
  double *data = scratch(count * width * sizeof *data);
  for (int i = 0; i < count * width; i++)
    data[i] = ((i / width) + (i % width)) % 128;
  return data;
}

/// Takes an epoch's steps, and checks that no example comes twice.
static int *take_epoch(int count, int batch, int width) {
  int *order = scratch(count * sizeof *order), *uses = scratch(128 * sizeof *uses);
  for (int first = 0; first + batch <= count; first += batch) {
    SUCCEEDS(wa_trainer_run(model.trainer, 1, nullptr, nullptr));
    double *got = values_of(model.state);
    for (int i = 0; i < batch; i++) {
      int example = order[first + i] = (int)got[i * width] & 127;
      CHECK(example < count && uses[example]++ == 0);
      for (int k = 0; k < width; k++)
        CHECK(got[(i * width) + k] == (example + k) % 128);
    }
  }
  return order;
}

static void batches(void) {
  static const wa_dtype types[] = {WA_U8, WA_F16, WA_F32, WA_I64};
  static const int shapes[][3] = {{1, 1, 1},   {2, 1, 3},     {16, 4, 1},  {17, 5, 300},
                                  {65, 13, 2}, {127, 32, 33}, {64, 64, 5}, {40, 8, 1}};
  for (size_t i = 0; i < COUNT(shapes); i++) {
    CONTEXT("shape %zu", i);
    int count = shapes[i][0], batch = shapes[i][1], width = shapes[i][2];
    bool in_order = i == COUNT(shapes) - 1;
    begin_batch_model((wa_recipe){.batch = batch, .seed = i, .in_order = in_order}, types[i % 4],
                      WA_DIMS(count, 1, width), numbered(count, width));
    int *first = take_epoch(count, batch, width), *second = take_epoch(count, batch, width);
    int fixed = 0, repeated = 0;
    for (int k = 0; k < count; k++) {
      fixed += first[k] == k;
      repeated += first[k] == second[k];
    }
    CHECK(in_order ? fixed == count && repeated == count
                   : fixed < 6 && repeated < 6 + (count % batch));
  }
}

static const wa_recipe saved_recipe = {WA_ADAMW, 0.1, 0.1, .batch = 3, .seed = 5};

static void begin_saved_model(wa_recipe recipe, int width) {
  begin_batch_model(recipe, WA_F32, WA_DIMS(11, width), numbered(11, width));
}

static void resumes(void) {
  enum { BEFORE = 4, AFTER = 1030 }; // More than the device logs at once.
  static float whole[BEFORE + AFTER], rest[AFTER];
  int after = on_gpu ? AFTER : 9;
  begin_saved_model(saved_recipe, 2);
  SUCCEEDS(wa_trainer_run(model.trainer, BEFORE, nullptr, whole));
  SUCCEEDS(wa_trainer_save(model.trainer, "saved"));
  double *state = values_of(model.state);
  SUCCEEDS(wa_trainer_run(model.trainer, after, nullptr, whole + BEFORE));
  begin_saved_model(saved_recipe, 2);
  SUCCEEDS(wa_trainer_load(model.trainer, "saved"));
  CHECK(steps() == BEFORE && values_of(model.state)[5] == state[5] && state[5] != 0);
  for (int done = 0; done < after; done += 3)
    SUCCEEDS(
        wa_trainer_run(model.trainer, after - done < 3 ? after - done : 3, nullptr, rest + done));
  for (int i = 0; i < after; i++)
    CHECK(rest[i] == whole[BEFORE + i] && rest[i] > 0);
  unlink("saved");
}

/// Writes "saved" again as "changed", with one value of its metadata replaced.
static void change_metadata(const char *key, const char *value) {
  const char *metadata[11] = {"warpasync.checkpoint", [2] = "steps", [4] = "optimizer",
                              [6] = "batch", [8] = "order"};
  wa_safetensors *file;
  size_t count;
  if (wa_safetensors_open("saved", &file) < 0)
    abort();
  for (const char **pair = metadata; *pair; pair += 2) {
    pair[1] = strcmp(*pair, key) == 0 ? value : wa_safetensors_metadata(file, *pair);
    pair[0] = pair[1] ? pair[0] : "other";
    pair[1] = pair[1] ? pair[1] : "";
  }
  const wa_array *arrays = wa_safetensors_arrays(file, &count);
  SUCCEEDS(wa_safetensors_save("changed", arrays, count, metadata));
  wa_safetensors_release(file);
}

static void refuses_checkpoints(void) {
  begin_saved_model(saved_recipe, 2);
  SUCCEEDS(wa_trainer_run(model.trainer, 1, nullptr, nullptr));
  SUCCEEDS(wa_trainer_save(model.trainer, "saved"));
  refused(wa_trainer_save(model.trainer, "no/folder"), -ENOENT, "no/folder");
  static const struct {
    const char *key, *value, *text;
    int code;
  } cases[] = {{"warpasync.checkpoint", "2", "format version 2; this release reads 1", -ENOTSUP},
               {"warpasync.checkpoint", nullptr, "is not a checkpoint", -EINVAL},
               {"steps", "-1", "want a count", -EINVAL},
               {"steps", "9223372036854775807", "want a count", -EINVAL},
               {"optimizer", "SGD", "is 'SGD', but this run's is 'AdamW'", -EINVAL},
               {"batch", "%s", "its batch is '%s'", -EINVAL},
               {"order", nullptr, "this run's is 'seed 5'", -EINVAL}};
  begin_saved_model(saved_recipe, 2);
  for (size_t i = 0; i < COUNT(cases); i++) {
    change_metadata(cases[i].key, cases[i].value);
    refused(wa_trainer_load(model.trainer, "changed"), cases[i].code, cases[i].text);
  }
  change_metadata("steps", "1");
  FILE *file = fopen("changed", "r+");
  if (!file || fseek(file, -4, SEEK_END) || !fwrite(&(float){NAN}, 4, 1, file) || fclose(file))
    abort();
  refused(wa_trainer_load(model.trainer, "changed"), -EINVAL,
          "is not finite; is the file damaged?");
  begin_saved_model(saved_recipe, 3);
  refused(wa_trainer_load(model.trainer, "saved"), -EINVAL, "'p0' is f32 [3, 2]; want f32 [3, 3]");
  begin_model(saved_recipe);
  values_of(add_parameter(zeros(WA_F32, WA_DIMS(3, 2))));
  refused(wa_trainer_load(model.trainer, "saved"), -EINVAL, "has 4 tensors; want 3");
  values_of(add_parameter(zeros(WA_F32, WA_DIMS(1))));
  refused(wa_trainer_load(model.trainer, "saved"), -EINVAL, "has no tensor 'p1'");
  CHECK(steps() == 0 && values_of(model.parameters[0])[5] == 0);
  unlink("saved");
  unlink("changed");
}

static void stops_at_nan(void) {
  begin_batch_model((wa_recipe){WA_SGD, 0.25, .batch = 1, .in_order = true}, WA_F32, WA_DIMS(4),
                    (double[]){2, 3, NAN, 4});
  float losses[5] = {};
  refused(wa_trainer_run(model.trainer, 5, nullptr, losses), -EDOM, "the loss of step 3 is NaN");
  CHECK(steps() == 2 && losses[0] == 4 && losses[1] == 4 && isnan(losses[2]) && losses[3] == 0);
  CHECK(*values_of(model.parameters[0]) == 2);
  refused(wa_trainer_save(model.trainer, "spoilt"), -EDOM, "'last batch' is not finite");
  CHECK(access("spoilt", F_OK) != 0);
}

static wa_tensor *deep_loss(wa_pass *owner, void *) {
  wa_layer *layers[] = {wa_linear(owner, model.parameters[0], nullptr),
                        wa_activation_layer(owner, WA_RELU)};
  wa_layer *block = wa_sequential(owner, layers, 2);
  wa_tensor *x = model.data;
  for (int i = 0; i < model.depth; i++)
    x = wa_nn_forward(owner, block, x);
  return wa_nn_mse(owner, x, model.data);
}

/// A step keeps one result for each layer, and the way back reuses those.
static void memory(void) {
  enum { ROWS = 256, WIDTH = 16, BYTES = ROWS * WIDTH * sizeof(float) };
  begin_model((wa_recipe){WA_ADAM, .rate = 0.01});
  add_parameter(wa_nn_uniform(pass, WA_DIMS(WIDTH, WIDTH), -0.5, 0.5, 1));
  model.data = wa_tensor_retain(wa_nn_uniform(pass, WA_DIMS(ROWS, WIDTH), 0, 1, 2));
  model.depth = 20;
  run();
  uint64_t before = bytes_in_use();
  SUCCEEDS(wa_trainer_prepare(model.trainer, deep_loss, nullptr));
  SUCCEEDS(wa_trainer_run(model.trainer, 1, nullptr, nullptr));
  uint64_t during = bytes_in_use();
  CHECK(during - before >= (uint64_t)model.depth * BYTES);
  CHECK(during - before <= (model.depth + 4UL) * BYTES);
  SUCCEEDS(wa_trainer_run(model.trainer, 3, nullptr, nullptr));
  CHECK(bytes_in_use() == during);
  end_model();
  CHECK(bytes_in_use() < before);
}

static wa_tensor *wrong_loss(wa_pass *owner, void *how) {
  wa_tensor *x = model.parameters[0];
  switch (*(int *)how) {
  case 0:
    return x;
  case 1:
    return wa_nn_mse(owner, x, x);
  case 2:
    return wa_trainer_batch(owner, model.trainer, wa_nn_full(owner, WA_F32, WA_DIMS(3), 0));
  case 3:
    return wa_trainer_parameter(owner, model.trainer, x, "late");
  case 4:
    wa_nn_backward(owner, x, x);
    wa_pass_track(owner, true);
    return wa_nn_mse(owner, x, model.parameters[1]);
  default:
    return wa_nn_mse(owner, wa_nn_binary(owner, WA_ADD, x, model.parameters[1]),
                     wa_nn_upload(owner, WA_F32, WA_DIMS(2), "12345678"));
  }
}

static void mistakes(void) {
  wa_trainer *trainer;
  refused(wa_trainer_create(&(wa_recipe){.rate = NAN}, &trainer), -EINVAL, "rate is nan");
  refused(wa_trainer_create(&(wa_recipe){.beta2 = 1}, &trainer), -EINVAL, "beta2 is 1");
  refused(wa_trainer_create(&(wa_recipe){.batch = -1}, &trainer), -EINVAL, "batch is -1");
  refused(wa_trainer_create(&(wa_recipe){.device = 99}, &trainer), -ENODEV, "99");
  static const char *const texts[] = {
      "the loss is f32 [2]; want one element", "'p1' gets no gradient",
      "too few examples for a batch of 4",     "the step makes a parameter",
      "'p0' has a gradient already",           "ordinary"};
  for (int how = 0; how < (int)COUNT(texts); how++) {
    begin_model((wa_recipe){.loss_scale = 2, .batch = 4});
    add_parameter(zeros(WA_F32, WA_DIMS(2)));
    values_of(add_parameter(zeros(WA_F32, WA_DIMS(2))));
    refused(wa_trainer_prepare(model.trainer, wrong_loss, &how), how < 5 ? -EINVAL : -ENOTSUP,
            texts[how]);
    refused(wa_trainer_run(model.trainer, 1, nullptr, nullptr), -EINVAL, "not prepared");
  }
  wa_trainer_state(pass, model.trainer, zeros(WA_F32, WA_DIMS(2)), "p1");
  run_refused(-EINVAL, "two tensors are named 'p1'");
  wa_trainer_parameter(pass, model.trainer, zeros(WA_F32, WA_DIMS(2)), "optimizer.p1");
  run_refused(-EINVAL, "starts with 'optimizer.'");
  SUCCEEDS(wa_trainer_prepare(model.trainer, square_loss, nullptr));
  refused(wa_trainer_run(model.trainer, 2, (double[]){1, -1}, nullptr), -EINVAL, "rate 1 is -1");
  wa_trainer_parameter(pass, model.trainer, zeros(WA_F32, WA_DIMS(2)), "later");
  run_refused(-EINVAL, "already prepared");
  end_model();
}

TEST_MAIN(optimizers, updates_every_element, uniform, batches, resumes, refuses_checkpoints,
          stops_at_nan, memory, mistakes)
