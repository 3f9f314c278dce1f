// A soft beam sticks out of a wall, and is let go. What lengths at rest should its springs have,
// for it to swing into a given shape?
#include "../physics.h"
#include "physics-kernels.h"
#include "scene.h"

#include <err.h>
#include <math.h>
#include <string.h>

enum { START, LENGTHS, PATH = START };

static void backward(wa_pass *pass, wa_backward *step) {
  wa_tensor *d_start = wa_nn_empty(pass, WA_F32, WA_DIMS(MASSES, 2));
  wa_tensor *d_lengths = wa_nn_empty(pass, WA_F32, WA_DIMS(MASSES, SPRINGS_EACH));
  if (wa_pass_status(pass) < 0)
    return;
  wa_pass_append(pass, launch_swing_back(wa_shape_1d(1, MASSES), step->saved[PATH]->data,
                                         step->saved[LENGTHS]->data, step->gradient->data,
                                         d_start->data, d_lengths->data));
  step->gradients[START] = d_start;
  step->gradients[LENGTHS] = d_lengths;
}

/// All the steps of the simulation are one operation. Both inputs are dense.
static wa_tensor *swing(wa_pass *pass, wa_tensor *start, wa_tensor *lengths) {
  wa_tensor *path = wa_nn_empty(pass, WA_F32, WA_DIMS(BEAM_STEPS, MASSES, 2));
  wa_tensor *end = wa_nn_empty(pass, WA_F32, WA_DIMS(MASSES, 2));
  if (wa_pass_status(pass) < 0)
    return nullptr;
  wa_pass_append(pass, launch_swing(wa_shape_1d(1, MASSES), start->data, lengths->data, path->data,
                                    end->data));
  return wa_nn_record(
      pass, end,
      &(wa_operation){"swing", backward, .inputs = {start, lengths}, .saved = {path, lengths}});
}

/// A spring can grow or shrink by 30% at most.
static wa_tensor *simulate(wa_pass *pass, const struct scene *scene, wa_tensor *start) {
  wa_tensor *strain = times(pass, wa_nn_activate(pass, WA_TANH, scene->parameter), 0.3);
  wa_tensor *growth = wa_nn_binary(pass, WA_MULTIPLY, scene->given, strain);
  return swing(pass, start, wa_nn_binary(pass, WA_ADD, scene->given, growth));
}

static void draw(FILE *file, const float *positions, int count) {
  for (int mass = 0; mass < count; mass++) {
    const float *at = positions + (2 * mass);
    fprintf(file, "<circle cx='%.3f' cy='%.3f' r='0.1'/>\n", at[0], at[1]);
    for (int spring = 0; spring < SPRINGS_EACH && far_end(mass, spring) < count; spring++) {
      const float *to = positions + (2 * far_end(mass, spring));
      fprintf(file, "<path d='M%.3f %.3f %.3f %.3f' stroke-width='0.04'/>\n", at[0], at[1], to[0],
              to[1]);
    }
  }
}

/// The beam rises to `most` radians from the level, and then bends over as a swan's neck does.
static void bend(float positions[MASSES][2], double most) {
  double x = 0, y = 0;
  for (int mass = 0; mass < MASSES; mass++) {
    double turns = (mass - (mass % 2)) / (double)MASSES, side = (mass % 2) - 0.5;
    double heading = most * sin(1.3 * M_PI * turns);
    positions[mass][0] = (float)(x - (side * sin(heading)));
    positions[mass][1] = (float)(y + (side * cos(heading)));
    heading = most * sin(1.3 * M_PI * (turns + (1 / (double)MASSES)));
    x += mass % 2 ? cos(heading) : 0;
    y += mass % 2 ? sin(heading) : 0;
  }
}

struct scene beam_scene(struct training *run, struct target wanted) {
  if (wanted.count && (wanted.count != MASSES || wanted.axes != 2))
    errx(1, "%s/target.txt has %d points of %d coordinates; the beam wants %d of 2", run->data,
         wanted.count, wanted.axes, MASSES);
  float start[MASSES][2], target[MASSES][2], jitter[MASSES], lengths[MASSES][SPRINGS_EACH];
  bend(start, 0);
  bend(target, 1);
  for (int mass = 0; mass < MASSES; mass++) {
    if (wanted.count)
      memcpy(target[mass], wanted.points[mass], sizeof target[mass]);
    jitter[mass] = mass < FIXED_MASSES ? 0 : 0.05F;
    for (int spring = 0; spring < SPRINGS_EACH; spring++)
      lengths[mass][spring] = spring == 2 ? M_SQRT2 : 1;
  }
  wa_pass *pass = wa_pass_create(run->device);
  wa_dims springs = WA_DIMS(MASSES, SPRINGS_EACH);
  wa_tensor *initial = wa_nn_uniform(pass, springs, -0.01F, 0.01F, run->recipe.seed);
  struct scene scene = {
      .start = wa_tensor_retain(wa_nn_upload(pass, WA_F32, WA_DIMS(MASSES, 2), start)),
      .target = wa_tensor_retain(wa_nn_upload(pass, WA_F32, WA_DIMS(MASSES, 2), target)),
      .given = wa_tensor_retain(wa_nn_upload(pass, WA_F32, springs, lengths)),
      .parameter = wa_tensor_retain(wa_trainer_parameter(pass, run->trainer, initial, "strains")),
      .jitter = wa_tensor_retain(wa_nn_upload(pass, WA_F32, WA_DIMS(MASSES, 1), jitter)),
      .operation = swing,
      .names = {"starting positions", "lengths at rest"},
      .simulate = simulate,
      .draw = draw};
  training_run(run, pass);
  return scene;
}
