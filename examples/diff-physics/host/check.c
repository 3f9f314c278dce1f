// Checks a backward kernel against its forward one. With random weights w on the operation's
// results, the gradient says how fast sum(w * results) changes along any direction of an input. So
// do two runs that are a small step apart.
#include "scene.h"

#include <math.h>
#include <stdlib.h>

enum { DIRECTIONS = 3 };

/// Of rounding to f32, and of the curve between the two runs.
static const double most_error = 0.01;

static wa_tensor *dot(wa_pass *pass, wa_tensor *a, wa_tensor *b) {
  wa_tensor *products = wa_nn_reshape(pass, wa_nn_binary(pass, WA_MULTIPLY, a, b), WA_DIMS(-1));
  return wa_nn_reduce(pass, WA_REDUCE_SUM, products, 0);
}

static wa_tensor *run_moved(wa_pass *pass, const struct scene *scene, int input, wa_binary how,
                            wa_tensor *step) {
  wa_tensor *inputs[] = {scene->start, scene->given};
  inputs[input] = wa_nn_binary(pass, how, inputs[input], step);
  return scene->operation(pass, inputs[0], inputs[1]);
}

/// The change between the runs, by the gradient and as measured.
static void compare(const struct training *run, const struct scene *scene, int input, uint64_t seed,
                    float changes[2]) {
  wa_pass *pass = wa_pass_create(run->device);
  wa_tensor *inputs[] = {scene->start, scene->given};
  wa_tensor *step = wa_nn_uniform(pass, inputs[input]->dims, -1e-3F, 1e-3F, seed);
  wa_tensor *weights = wa_nn_uniform(pass, scene->start->dims, -1, 1, seed + 1);
  wa_tensor *difference =
      wa_nn_binary(pass, WA_SUBTRACT, run_moved(pass, scene, input, WA_ADD, step),
                   run_moved(pass, scene, input, WA_SUBTRACT, step));
  wa_nn_download(pass, &changes[1], dot(pass, weights, difference));

  inputs[input] = wa_nn_variable(pass, inputs[input]);
  wa_pass_track(pass, true);
  wa_nn_backward(pass, scene->operation(pass, inputs[0], inputs[1]), weights);
  wa_nn_download(pass, &changes[0],
                 dot(pass, wa_nn_gradient(pass, inputs[input]), times(pass, step, 2)));
  training_run(run, pass);
}

bool check_gradients(const struct training *run, const struct scene *scene) {
  bool agree = true;
  for (int input = 0; input < 2; input++) {
    double error = 0, size = 0;
    for (int i = 0; i < DIRECTIONS; i++) {
      float changes[2] = {};
      compare(run, scene, input, (run->recipe.seed * 100) + 10 + (2L * i), changes);
      error = hypot(error, changes[0] - changes[1]);
      size = hypot(size, changes[1]);
    }
    bool is_near = error <= most_error * size;
    printf("%s: the gradient is %s, %.3f%% from finite differences\n", scene->names[input],
           is_near ? "right" : "wrong", 100 * error / size);
    agree &= is_near;
  }
  return agree;
}
