// Trains a network to classify images, and tests it: all of such an example but its model. A
// function here that fails says why, and exits.
#ifndef TRAINING_CLASSIFIER_H
#define TRAINING_CLASSIFIER_H

#include "loop.h"

#include <warpasync/nn_data.h>

enum { CLASSIFIER_LAYERS = 16 };

struct classifier {
  int (*read)(const char *path, wa_split split, wa_dataset *set);
  float unit, offset; ///< The network sees each byte as byte / unit - offset.

  /// Sets some of the CLASSIFIER_LAYERS `layers`, for the sizes and classes of `set`.
  void (*build)(struct training *run, wa_pass *pass, const wa_dataset *set, wa_layer **layers);

  /// From f32 [batch, channels, height, width] to [batch, classes].
  wa_tensor *(*logits)(wa_pass *pass, wa_layer *const *layers, wa_tensor *images);
};

/// Does everything after training_begin().
void training_classify(struct training *run, const struct classifier *classifier);

/// To [batch, everything else].
wa_tensor *training_flatten(wa_pass *pass, wa_tensor *images);

/// A `logits` that runs the first layer, flattens each image, and runs the second.
wa_tensor *training_features_and_head(wa_pass *pass, wa_layer *const *layers, wa_tensor *images);

#endif
