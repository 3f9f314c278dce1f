// Trains through a physical simulation, whose steps and gradient are kernels of the user's own.
#include "scene.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

static const char usage[] =
    "usage: diff-physics [--gravity [--bodies N]] [--out FILE.svg] [--check] [OPTION...]\n"
    "Finds the lengths of springs that swing a soft beam into a shape; or with --gravity, the\n"
    "velocities that bring a cloud of bodies (4096) into a spiral. It draws the result in\n"
    "diff-physics.svg, and reads no data. --check only tests the gradient by finite differences.\n";

enum { STEPS_IN_EPOCH = 20, MOST_BODIES = 1 << 20 };

static wa_tensor *loss(wa_pass *pass, void *context) {
  const struct scene *scene = context;
  return wa_nn_mse(pass, scene->simulate(pass, scene, scene->parameter), scene->target);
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
  return finish_with(run, pass, scene->simulate(pass, scene, scene->parameter));
}

/// The root of the points' mean square distance.
static double distance(const wa_dims *dims, const float *a, const float *b) {
  double sum = 0;
  for (int64_t i = 0; i < dims->size[0] * dims->size[1]; i++)
    sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sqrt(sum / (double)dims->size[0]);
}

static void train(struct training *run, struct scene *scene, const char *out) {
  float *target = finish_with(run, wa_pass_create(run->device), scene->target);
  float *untrained = find_ends(run, scene);
  wa_trainer_info world = wa_trainer_describe(run->trainer);
  // Before the training, so that none is lost for want of a place.
  FILE *picture = world.rank == 0 ? fopen(out, "a") : nullptr;
  if (world.rank == 0 && (!picture || fclose(picture) != 0))
    err(1, "cannot create %s", out);
  training_loop(run, STEPS_IN_EPOCH * run->recipe.batch * world.ranks, loss, scene);
  float *trained = find_ends(run, scene);
  if (world.rank == 0)
    draw_scene(out, scene, target, untrained, trained);
  const wa_dims *dims = &scene->target->dims;
  training_end(run, "distance from the target %.3g, down from %.3g",
               distance(dims, trained, target), distance(dims, untrained, target));
  free(target), free(untrained), free(trained);
}

int main(int argc, char **argv) {
  bool has_gravity = false, checks = false;
  int64_t bodies = 4096;
  const char *out = "diff-physics.svg";
  const struct training_option options[] = {{"gravity", .flag = &has_gravity},
                                            {"bodies", .number = &bodies},
                                            {"out", .text = &out, .is_output = true},
                                            {"check", .flag = &checks},
                                            {}};
  struct training run = {.usage = usage,
                         .options = options,
                         .data = "",
                         .epochs = 15,
                         .recipe = {WA_ADAM, .rate = 0.05, .beta2 = 0.95, .seed = 1},
                         .anneals = true};
  training_begin(&run, argc, argv);
  if (bodies < 2 || bodies > MOST_BODIES)
    errx(2, "--bodies is %ld; want 2 to %d", bodies, MOST_BODIES);
  struct scene scene = has_gravity ? gravity_scene(&run, (int)bodies) : beam_scene(&run);
  int status = 0;
  if (checks) {
    status = !check_gradients(&run, &scene);
    training_end(&run, "%s", status ? "the check failed" : "the check passed");
  } else {
    train(&run, &scene, out);
  }
  wa_tensor *kept[] = {scene.start, scene.target, scene.given, scene.parameter};
  for (int i = 0; i < 4; i++)
    wa_tensor_release(kept[i]);
  return status;
}
