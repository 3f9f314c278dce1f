/// Gradients, losses, optimisers and checkpoints, on the tensors of <warpasync/nn.h>. This header
/// is plain C11; docs/training.md is its manual.
///
///   wa_tensor *x = wa_nn_variable(pass, start);
///   wa_pass_track(pass, true);
///   wa_nn_backward(pass, wa_nn_mse(pass, wa_nn_forward(pass, model, x), target), NULL);
///   wa_nn_download(pass, slopes, wa_nn_gradient(pass, x));
///
/// As in nn.h, a function that takes a pass leaves its mistakes there. One that returns an int
/// gives 0, or a negative errno code with the cause in wa_last_error().
#ifndef WARPASYNC_NN_TRAIN_H
#define WARPASYNC_NN_TRAIN_H

#include <warpasync/nn.h>

#ifdef __cplusplus
extern "C" {
#endif

// Gradients. A tensor is *tracked* in a pass if it is a variable, a result that the pass computed
// from a tracked tensor while it was tracking, or a view of either.

/// A dense copy of the real tensor `x`, at which gradients end, in this pass and in later ones.
wa_tensor *wa_nn_variable(wa_pass *pass, wa_tensor *x);

/// Says whether the steps that follow go on the pass's tape; at first they do not. While they do,
/// layers that have a training mode are in it. Returns the setting before.
bool wa_pass_track(wa_pass *pass, bool tracks);

/// Goes back over the tape from `y`, uses the tape up and stops tracking. `gradient` is that of
/// `y`, or NULL for 1 if `y` has one element. It is a mistake if `y` is not tracked, or if the way
/// back leads to a result of a tape that is used up; and -ENOTSUP if it leads through a step that
/// has no gradient.
void wa_nn_backward(wa_pass *pass, wa_tensor *y, wa_tensor *gradient);

/// What this pass's calls of wa_nn_backward() have added up for a variable or a view of one, in
/// its type and sizes. It is a mistake if none reached it.
wa_tensor *wa_nn_gradient(wa_pass *pass, wa_tensor *variable);

// Operations with a backward of their own.

enum { WA_MAX_OPERANDS = 6 };

/// What an operation's backward is given, and gives.
typedef struct wa_backward {
  wa_tensor *gradient; ///< Of the result, with its type, sizes and strides. Only to be read.
  wa_tensor *saved[WA_MAX_OPERANDS];
  const void *context;
  bool wanted[WA_MAX_OPERANDS]; ///< Which inputs are tracked.

  /// To be set for each input that is wanted: a real tensor of its sizes, which is not copied if it
  /// also has its type and strides.
  wa_tensor *gradients[WA_MAX_OPERANDS];
} wa_backward;

typedef struct wa_operation {
  const char *name; ///< For messages. It lasts as long as the pass.

  /// Records the work that finds the gradients. Nothing is tracked meanwhile, and the tensors that
  /// it makes are discarded afterwards. NULL stands for an operation with no gradient.
  void (*backward)(wa_pass *pass, wa_backward *step);

  wa_tensor *inputs[WA_MAX_OPERANDS]; ///< Any may be NULL. Their memory is not kept.
  wa_tensor *saved[WA_MAX_OPERANDS];  ///< Any tensors whose values `backward` needs.
  const void *context;                ///< Its bytes are copied.
  size_t context_bytes;
} wa_operation;

/// Says that `operation` has just made the real tensor `y`, which shares no memory with an input.
/// That goes on the tape if the pass is tracking and an input is tracked, in place of any tracked
/// steps that made `y`. Returns `y`, or NULL if the pass has failed.
wa_tensor *wa_nn_record(wa_pass *pass, wa_tensor *y, const wa_operation *operation);

/// As wa_batch_norm2d(), but while the pass is tracking it normalises by the batch's own
/// statistics. It then moves `mean` and `variance`, which are dense and WA_F32, by the share
/// `momentum` of the way to those, as PyTorch does. At other times it normalises by them.
wa_layer *wa_running_batch_norm2d(wa_pass *pass, wa_tensor *gain, wa_tensor *bias, wa_tensor *mean,
                                  wa_tensor *variance, float epsilon, float momentum);

// Losses. Each is a mean, as a WA_F32 tensor of rank 0.

/// `logits` is real [..., classes], and `labels` is WA_U8, WA_I32 or WA_I64 [...]. A label that is
/// no class makes the loss NaN.
wa_tensor *wa_nn_cross_entropy(wa_pass *pass, wa_tensor *logits, wa_tensor *labels);

/// Of (a - b) squared, where both have the same sizes.
wa_tensor *wa_nn_mse(wa_pass *pass, wa_tensor *a, wa_tensor *b);

/// WA_F32 numbers that are uniform between `low` and `high`. They depend only on `seed` and on
/// their places.
wa_tensor *wa_nn_uniform(wa_pass *pass, wa_dims dims, float low, float high, uint64_t seed);

// Trainers. One has a model's parameters, their optimiser and the count of steps, and is used by
// one thread at a time. Under mpirun every rank makes the same calls, and the gradients and the
// loss are the means of all ranks'.

typedef struct wa_trainer wa_trainer;

/// Each as PyTorch's optimiser of that name.
typedef enum wa_optimizer { WA_SGD, WA_ADAM, WA_ADAMW } wa_optimizer;

/// For a beta that is really 0, give DBL_MIN.
typedef struct wa_recipe {
  wa_optimizer optimizer;
  double rate;
  double weight_decay;
  double momentum;              ///< Of WA_SGD.
  double beta1, beta2, epsilon; ///< Of the others. 0 means 0.9, 0.999 and 1e-8.
  double loss_scale;            ///< Gradients are found times this, lest f16 lose them. 0 means 1.
  int64_t batch;                ///< Examples that each rank takes in a step. 0 means 1.
  uint64_t seed;                ///< Of the examples' order, which is new in each epoch.
  bool in_order;                ///< Examples are not shuffled.
  int device;                   ///< Under mpirun, the ranks of a machine take those from here on.
} wa_recipe;

/// Gives -EINVAL for a number that is out of range; or -ENOTSUP under an mpirun whose library
/// cannot be loaded.
int wa_trainer_create(const wa_recipe *recipe, wa_trainer **trainer);

typedef struct wa_trainer_info {
  int device; ///< For the passes that make the model and its data.
  int rank, ranks;
  int64_t steps; ///< That have been taken, those before a checkpoint too.
} wa_trainer_info;

wa_trainer_info wa_trainer_describe(const wa_trainer *trainer);

/// A WA_F32 variable that starts as `initial`, and that each step updates. It lasts as long as the
/// trainer. Its name, which is made as by printf(), is its key in checkpoints.
__attribute__((format(printf, 4, 5))) wa_tensor *wa_trainer_parameter(wa_pass *pass,
                                                                      wa_trainer *trainer,
                                                                      wa_tensor *initial,
                                                                      const char *format, ...);

/// The same for a tensor that is no variable, and that the model itself updates: a running mean,
/// say.
__attribute__((format(printf, 4, 5))) wa_tensor *
wa_trainer_state(wa_pass *pass, wa_trainer *trainer, wa_tensor *initial, const char *format, ...);

/// This step's [batch, ...] of `examples` [count, ...], of any type and strides, chosen on the
/// device. Tensors of one count give the same examples. An epoch has count / (batch * ranks) steps,
/// and leaves out the rest.
wa_tensor *wa_trainer_batch(wa_pass *pass, wa_trainer *trainer, wa_tensor *examples);

/// Calls `loss` once, with a pass that is tracking, and captures its work, the way back and the
/// update as a graph. So `loss` uploads nothing, and the passes that made what it uses have run.
/// It is a mistake if a parameter gets no gradient.
int wa_trainer_prepare(wa_trainer *trainer, wa_tensor *(*loss)(wa_pass *pass, void *context),
                       void *context);

/// Takes `steps` steps, and waits for them. `rates` is NULL for the recipe's, or has one for each
/// step. `losses` is NULL, or gets the loss of each. A loss that is not finite gives -EDOM: that
/// step and the later ones change no parameter and are not counted, though they may change states.
int wa_trainer_run(wa_trainer *trainer, int64_t steps, const double *rates, float *losses);

/// Writes the parameters, the states, the optimiser's state and the count of steps as safetensors,
/// replacing `path` whole or not at all. A value that is not finite gives -EDOM, and no file.
int wa_trainer_save(wa_trainer *trainer, const char *path);

/// Goes on from a checkpoint. One of another model, optimiser, order of examples or batch of all
/// ranks together gives -EINVAL, as does a value that is not finite; one of a later format gives
/// -ENOTSUP. Then nothing has changed.
int wa_trainer_load(wa_trainer *trainer, const char *path);

/// Accepts NULL.
void wa_trainer_release(wa_trainer *trainer);

#ifdef __cplusplus
}
#endif

#endif
