// What the training examples share: their options, the loop, and its checkpoints and reports. A
// function here that fails says why, and exits.
#ifndef TRAINING_LOOP_H
#define TRAINING_LOOP_H

#include <warpasync/nn_train.h>

/// An option of one example. One of the three pointers says where it goes.
struct training_option {
  const char *name; ///< Without the dashes.
  bool *flag;
  const char **text;
  int64_t *number; ///< From 0 to 2^31 - 1.
  bool is_output;  ///< Its text names a file that the run writes.
};

struct training {
  // The example sets these, and the options may change them.
  const char *usage;                     ///< The shared options are listed after it.
  const struct training_option *options; ///< NULL, or up to 16 and then one with no name.
  const char *data;                      ///< --data, which must be given if this is NULL.
  int64_t epochs;                        ///< --epochs
  wa_recipe recipe;                      ///< --seed, --batch, --rate and --in-order
  bool anneals;                          ///< The rate falls along a cosine, to 0 after --epochs.

  int64_t most_steps;     ///< --steps, or -1.
  const char *checkpoint; ///< --checkpoint, or NULL.
  const char *curve;      ///< --curve, or NULL.
  const char *log;        ///< --log, or NULL.
  bool resumes;           ///< --resume

  wa_trainer *trainer;
  int device; ///< For the example's passes.
  uint64_t draws;
};

/// Reads the options, and makes the trainer.
void training_begin(struct training *run, int argc, char **argv);

/// Exits with the library's message if `result` is negative.
void training_check(int result);

/// Finishes `pass`, and runs it on the run's device.
void training_run(const struct training *run, wa_pass *pass);

/// A new parameter, uniform within 1 / sqrt(`inputs`) of 0, as PyTorch's layers start.
__attribute__((format(printf, 5, 6))) wa_tensor *training_parameter(struct training *run,
                                                                    wa_pass *pass, wa_dims dims,
                                                                    int64_t inputs,
                                                                    const char *format, ...);

/// A Linear layer of the new parameters NAME.weight and NAME.bias.
wa_layer *training_linear(struct training *run, wa_pass *pass, const char *name, int64_t inputs,
                          int64_t outputs);

/// Trains on `examples` examples, from the checkpoint if the run resumes. `loss` is as for
/// wa_trainer_prepare(). With no steps to take, it still writes the checkpoint.
void training_loop(struct training *run, int64_t examples,
                   wa_tensor *(*loss)(wa_pass *pass, void *context), void *context);

/// The percentage of `examples` [count, ...] whose greatest logit is at their label.
double training_accuracy(const struct training *run, wa_tensor *examples, wa_tensor *labels,
                         wa_tensor *(*logits)(wa_pass *pass, wa_tensor *x, void *context),
                         void *context);

/// Prints the closing line, on the first rank only, and releases the trainer.
__attribute__((format(printf, 2, 3))) void training_end(struct training *run, const char *format,
                                                        ...);

#endif
