// A scene is a simulation with something to choose, and the positions at which it should end.
#ifndef DIFF_PHYSICS_SCENE_H
#define DIFF_PHYSICS_SCENE_H

#include "../../common/training/loop.h"

#include <stdio.h>

/// Its tensors are f32, and are retained. Positions are [points, 2] or [points, 3].
struct scene {
  wa_tensor *start, *target;
  wa_tensor *given; ///< The operation's second input, before any training.
  wa_tensor *parameter;

  /// The simulation's own operation, of positions and of `given`, which have these names.
  wa_tensor *(*operation)(wa_pass *pass, wa_tensor *positions, wa_tensor *given);
  const char *names[2];

  /// Where the points end, with this value of the parameter.
  wa_tensor *(*simulate)(wa_pass *pass, const struct scene *scene, wa_tensor *parameter);

  /// Writes the SVG of `count` points.
  void (*draw)(FILE *file, const float *positions, int count);
};

/// Each runs a pass of its own.
struct scene beam_scene(struct training *run);
struct scene gravity_scene(struct training *run, int bodies);

/// Sets the operation's gradients against finite differences, and prints how near they are.
bool check_gradients(const struct training *run, const struct scene *scene);

/// Draws where the points end without training and with it, over the target. Each array has the
/// sizes of the scene's positions.
void draw_scene(const char *path, const struct scene *scene, const float *target,
                const float *untrained, const float *trained);

static inline wa_tensor *times(wa_pass *pass, wa_tensor *x, double factor) {
  return wa_nn_binary(pass, WA_MULTIPLY, x, wa_nn_full(pass, WA_F32, WA_DIMS(1), factor));
}

#endif
