// A scene is a simulation with something to choose, and the positions at which it should end.
#ifndef DIFF_PHYSICS_SCENE_H
#define DIFF_PHYSICS_SCENE_H

#include "../../common/training/loop.h"

#include <stdio.h>

enum { MOST_BODIES = 1 << 20 };

/// Where the user wants the points to end. With no points, a scene has a target of its own.
struct target {
  float (*points)[3]; ///< The caller's to free. z is 0 if there are two axes.
  int count, axes;
};

/// Reads `folder`/target.txt, if there is one.
struct target read_target(const char *folder);

/// Its tensors are f32, and are retained. Positions are [points, 2] or [points, 3].
struct scene {
  wa_tensor *start, *target;
  wa_tensor *given; ///< The operation's second input, before any training.
  wa_tensor *parameter;
  wa_tensor *jitter; ///< How far a held-out start may be from `start`, in each coordinate.

  /// The simulation's own operation, of positions and of `given`, which have these names.
  wa_tensor *(*operation)(wa_pass *pass, wa_tensor *positions, wa_tensor *given);
  const char *names[2];

  /// Where the points end from `start`, with the parameter as it is.
  wa_tensor *(*simulate)(wa_pass *pass, const struct scene *scene, wa_tensor *start);

  /// Writes the SVG of `count` points.
  void (*draw)(FILE *file, const float *positions, int count);
};

/// Each runs a pass of its own.
struct scene beam_scene(struct training *run, struct target wanted);
struct scene gravity_scene(struct training *run, int bodies, struct target wanted);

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
