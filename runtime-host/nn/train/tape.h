// What the library's operations use of the tape, beside wa_nn_record().
//
// Gradients belong to memory, not to tensors: that of a view is the same view of its memory's
// gradient. So views need no backward, and neither does a change to a new tensor's sizes or
// strides. Every tensor that is given here or to wa_nn_record() is a pass's, never a copy on the
// stack.
#ifndef WA_NN_TRAIN_TAPE_H
#define WA_NN_TRAIN_TAPE_H

#include "nn/kernels.h"

#include <warpasync/nn_train.h>

/// Whether steps go on the tape now. It is also the layers' training mode.
static inline bool wa__is_tracking(const wa_pass *pass) {
  return wa__pass_ok(pass) && pass->tracks;
}

/// Whether a step on `x`, which may be NULL, would go on the tape now.
bool wa__is_tracked(const wa_pass *pass, const wa_tensor *x);

/// Whether `x`, which may be NULL, lies in a variable. Its values then change from pass to pass, so
/// a layer cannot keep a converted copy.
static inline bool wa__is_variable(const wa_tensor *x) {
  return x && ((const struct wa__tensor *)x)->storage->is_variable;
}

/// Whether nothing but `x` refers to its memory, and the pass made that. A backward may then write
/// over a saved tensor or its gradient, and give it as a result.
bool wa__is_sole(const wa_pass *pass, const wa_tensor *x);

/// For a backward that can add as it goes: NULL, or the gradient that has reached that input
/// already, with its type and strides. The backward's result must then include it.
wa_tensor *wa__take_earlier(wa_pass *pass, wa_backward *step, int input);

/// Checks that `to`, which is not new, can be written over: no backward needs its values. If the
/// write is not tracked, this makes it a constant on the tape.
bool wa__begin_write(wa_pass *pass, const char *who, wa_tensor *to);

/// `x` without the axes' order and gaps: all of its memory, as a vector.
wa_tensor *wa__whole_memory(wa_pass *pass, wa_tensor *x);

/// A new tensor with the sizes of `like`, and its axes in the same order in memory.
wa_tensor *wa__empty_like(wa_pass *pass, wa_dtype type, const wa_tensor *like);

/// Sums `x` over the axes along which `dims` broadcasts to it. Gives a tensor that is new in the
/// pass, and perhaps WA_F32 or a view.
wa_tensor *wa__sum_to(wa_pass *pass, wa_tensor *x, wa_dims dims);

/// `gradient` times the slope of `how` at `x`, laid out as `x`. For WA_RELU, `x` may be the result.
wa_tensor *wa__activation_gradient(wa_pass *pass, wa_activation how, wa_tensor *gradient,
                                   wa_tensor *x);

#endif
