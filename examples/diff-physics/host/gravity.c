// Bodies in a flat cloud attract each other. With what velocities should they start, to end in a
// spiral? Only the attraction is an operation of our own: the tape sees to the steps in time.
#include "../physics.h"
#include "physics-kernels.h"
#include "scene.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

enum { POSITIONS, MASS };
enum { STEPS = 8 };

static const double step_time = 0.125;

static wa_shape shape_for(int bodies) {
  return wa_shape_1d((bodies + BODIES_IN_BLOCK - 1) / BODIES_IN_BLOCK, 32L * BODIES_IN_BLOCK);
}

static void backward(wa_pass *pass, wa_backward *step) {
  const wa_tensor *positions = step->saved[POSITIONS], *masses = step->saved[MASS];
  wa_tensor *d_positions = wa_nn_empty(pass, WA_F32, positions->dims);
  wa_tensor *d_masses = wa_nn_empty(pass, WA_F32, masses->dims);
  if (wa_pass_status(pass) < 0)
    return;
  int count = (int)masses->dims.size[0];
  wa_pass_append(pass, launch_attract_back(shape_for(count), positions->data, masses->data,
                                           step->gradient->data, count, d_positions->data,
                                           d_masses->data));
  step->gradients[POSITIONS] = d_positions;
  step->gradients[MASS] = d_masses;
}

/// The bodies' accelerations. Both inputs are dense.
static wa_tensor *attract(wa_pass *pass, wa_tensor *positions, wa_tensor *masses) {
  int count = (int)masses->dims.size[0];
  wa_tensor *result = wa_nn_empty(pass, WA_F32, WA_DIMS(count, 3));
  if (!result)
    return nullptr;
  wa_pass_append(
      pass, launch_attract(shape_for(count), positions->data, masses->data, count, result->data));
  return wa_nn_record(pass, result,
                      &(wa_operation){"attract", backward, .inputs = {positions, masses},
                                      .saved = {positions, masses}});
}

static wa_tensor *advanced(wa_pass *pass, wa_tensor *x, wa_tensor *rate, double time) {
  return wa_nn_binary(pass, WA_ADD, x, times(pass, rate, time));
}

/// By leapfrog: the velocities are half a step ahead of the positions.
static wa_tensor *simulate(wa_pass *pass, const struct scene *scene, wa_tensor *start) {
  wa_tensor *positions = start, *velocities = scene->parameter;
  for (int step = 0; step < STEPS; step++) {
    velocities = advanced(pass, velocities, attract(pass, positions, scene->given),
                          step ? step_time : step_time / 2);
    positions = advanced(pass, positions, velocities, step_time);
  }
  return positions;
}

static void draw(FILE *file, const float *positions, int count) {
  for (const float *at = positions; at < positions + (3L * count); at += 3)
    fprintf(file, "<circle cx='%.3f' cy='%.3f' r='0.006' stroke='none'/>\n", at[0], at[1]);
}

/// Scattered along two arms.
static wa_tensor *spiral(wa_pass *pass, float (*arms)[3], int bodies, uint64_t seed) {
  for (int i = 0; i < bodies; i++) {
    double radius = sqrt((i + 1.0) / bodies), angle = (5 * radius) + (M_PI * (i % 2));
    arms[i][0] = (float)(radius * cos(angle));
    arms[i][1] = (float)(radius * sin(angle));
  }
  wa_dims dims = WA_DIMS(bodies, 3);
  return wa_nn_binary(pass, WA_ADD, wa_nn_upload(pass, WA_F32, dims, arms),
                      wa_nn_uniform(pass, dims, -0.06F, 0.06F, seed));
}

struct scene gravity_scene(struct training *run, int bodies, struct target wanted) {
  static const float extent[3] = {1, 1, 0.2F};
  float (*arms)[3] = calloc(bodies, sizeof *arms);
  if (!arms)
    errx(1, "out of memory");
  wa_pass *pass = wa_pass_create(run->device);
  wa_dims dims = WA_DIMS(bodies, 3);
  uint64_t seed = 3 * run->recipe.seed;
  float mean_mass = 0.5F / (float)bodies;
  wa_tensor *start = wa_nn_binary(pass, WA_MULTIPLY, wa_nn_uniform(pass, dims, -1, 1, seed),
                                  wa_nn_upload(pass, WA_F32, WA_DIMS(3), extent));
  wa_tensor *at_rest = wa_nn_full(pass, WA_F32, dims, 0);
  wa_tensor *target = wanted.count ? wa_nn_upload(pass, WA_F32, dims, wanted.points)
                                   : spiral(pass, arms, bodies, seed + 1);
  struct scene scene = {.start = wa_tensor_retain(start),
                        .target = wa_tensor_retain(target),
                        .given = wa_tensor_retain(wa_nn_uniform(
                            pass, WA_DIMS(bodies), mean_mass / 2, 1.5F * mean_mass, seed + 2)),
                        .parameter = wa_tensor_retain(
                            wa_trainer_parameter(pass, run->trainer, at_rest, "velocities")),
                        .jitter = wa_tensor_retain(wa_nn_full(pass, WA_F32, WA_DIMS(1), 0.01)),
                        .operation = attract,
                        .names = {"positions", "masses"},
                        .simulate = simulate,
                        .draw = draw};
  training_run(run, pass);
  free(arms);
  return scene;
}
