// Trains through a physical simulation, whose steps and gradient are kernels of the user's own.
#include "scene.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

static const char usage[] =
    "usage: diff-physics [--gravity [--bodies N]] [--data DIR] [--out FILE] [--check] [OPTION...]\n"
    "Finds the lengths of springs that swing a soft beam into an arch; or with --gravity, the\n"
    "velocities that bring a cloud of bodies (4096) into a spiral. DIR/target.txt gives another\n"
    "shape: a line of x and y for each of the beam's 32 masses, or for each body. It draws the\n"
    "result in diff-physics.svg. --check only tests the gradient by finite differences.\n";

enum { STEPS_IN_EPOCH = 20, TEST_STARTS = 8 };

static wa_tensor *loss(wa_pass *pass, void *context) {
  const struct scene *scene = context;
  return wa_nn_mse(pass, scene->simulate(pass, scene, scene->start), scene->target);
}

/// Runs the pass, and gives the positions `x` for the caller to free.
static float *finish_with(const struct training *run, wa_pass *pass, wa_tensor *x) {
  training_check(wa_pass_status(pass));
  float *positions = calloc(x->dims.size[0] * x->dims.size[1], sizeof *positions);
  if (!positions)
    errx(1, "out of memory");
  wa_nn_download(pass, positions, x);
  training_run(run, pass);
  return positions;
}

static float *find_ends(const struct training *run, const struct scene *scene) {
  wa_pass *pass = wa_pass_create(run->device);
  return finish_with(run, pass, scene->simulate(pass, scene, scene->start));
}

/// The root of the points' mean square distance.
static double distance(const wa_dims *dims, const float *a, const float *b) {
  double sum = 0;
  for (int64_t i = 0; i < dims->size[0] * dims->size[1]; i++)
    sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sqrt(sum / (double)dims->size[0]);
}

/// The same, from starts that the training never sees. They are alike for every --seed.
static double test_distance(const struct training *run, const struct scene *scene,
                            const float *target) {
  double all = 0;
  for (int i = 0; i < TEST_STARTS; i++) {
    wa_pass *pass = wa_pass_create(run->device);
    wa_tensor *chance = wa_nn_uniform(pass, scene->start->dims, -1, 1, UINT64_MAX - i);
    wa_tensor *start = wa_nn_binary(pass, WA_ADD, scene->start,
                                    wa_nn_binary(pass, WA_MULTIPLY, chance, scene->jitter));
    float *ends = finish_with(run, pass, scene->simulate(pass, scene, start));
    all = hypot(all, distance(&scene->target->dims, ends, target));
    free(ends);
  }
  return all / sqrt(TEST_STARTS);
}

static void train(struct training *run, struct scene *scene, const char *out) {
  float *target = finish_with(run, wa_pass_create(run->device), scene->target);
  float *untrained = find_ends(run, scene);
  double before = test_distance(run, scene, target);
  wa_trainer_info world = wa_trainer_describe(run->trainer);
  // Before the training, so that none is lost for want of a place.
  FILE *picture = world.rank == 0 ? fopen(out, "a") : nullptr;
  if (world.rank == 0 && (!picture || fclose(picture) != 0))
    err(1, "cannot create %s", out);
  training_loop(run, STEPS_IN_EPOCH * run->recipe.batch * world.ranks, loss, scene);
  float *trained = find_ends(run, scene);
  if (world.rank == 0) {
    draw_scene(out, scene, target, untrained, trained);
    printf("training distance %.3g, down from %.3g\n",
           distance(&scene->target->dims, trained, target),
           distance(&scene->target->dims, untrained, target));
  }
  training_end(run, "test distance %.3g, down from %.3g", test_distance(run, scene, target),
               before);
  free(target), free(untrained), free(trained);
}

int main(int argc, char **argv) {
  static const char no_data[] = "";
  bool has_gravity = false, checks = false;
  int64_t bodies = -1;
  const char *out = "diff-physics.svg";
  const struct training_option options[] = {{"gravity", .flag = &has_gravity},
                                            {"bodies", .number = &bodies},
                                            {"out", .text = &out, .is_output = true},
                                            {"check", .flag = &checks},
                                            {}};
  struct training run = {.usage = usage,
                         .options = options,
                         .data = no_data,
                         .epochs = 15,
                         .recipe = {WA_ADAM, .rate = 0.05, .beta2 = 0.95, .seed = 1},
                         .anneals = true};
  training_begin(&run, argc, argv);
  if (bodies >= 0 && !has_gravity)
    errx(2, "--bodies needs --gravity");
  if (bodies >= 0 && (bodies < 2 || bodies > MOST_BODIES))
    errx(2, "--bodies is %ld; want 2 to %d", bodies, MOST_BODIES);
  struct target wanted = run.data == no_data ? (struct target){} : read_target(run.data);
  if (bodies >= 0 && wanted.count && bodies != wanted.count)
    errx(2, "--bodies is %ld, but %s/target.txt has %d points", bodies, run.data, wanted.count);
  bodies = wanted.count ? wanted.count : bodies < 0 ? 4096 : bodies;
  struct scene scene =
      has_gravity ? gravity_scene(&run, (int)bodies, wanted) : beam_scene(&run, wanted);
  free(wanted.points);
  int status = 0;
  if (checks) {
    status = !check_gradients(&run, &scene);
    training_end(&run, "%s", status ? "the check failed" : "the check passed");
  } else {
    train(&run, &scene, out);
  }
  wa_tensor *kept[] = {scene.start, scene.target, scene.given, scene.parameter, scene.jitter};
  for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
    wa_tensor_release(kept[i]);
  return status;
}
