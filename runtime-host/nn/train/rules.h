// Puts the library's basic operations on the tape. Each function is given the result `y` that an
// operation has just made, which may be NULL, and returns it as wa_nn_record() does.
#ifndef WA_NN_TRAIN_RULES_H
#define WA_NN_TRAIN_RULES_H

#include "nn/train/tape.h"

/// For a cast too. Nothing flows through an integer.
wa_tensor *wa__record_copy(wa_pass *pass, wa_tensor *y, wa_tensor *x);

wa_tensor *wa__record_activation(wa_pass *pass, wa_tensor *y, wa_activation how, wa_tensor *x);
wa_tensor *wa__record_binary(wa_pass *pass, wa_tensor *y, wa_binary how, wa_tensor *a,
                             wa_tensor *b);
wa_tensor *wa__record_softmax(wa_pass *pass, wa_tensor *y, wa_tensor *x, int axis);
wa_tensor *wa__record_reduction(wa_pass *pass, wa_tensor *y, wa_reduction how, wa_tensor *x,
                                int axis);
wa_tensor *wa__record_matmul(wa_pass *pass, wa_tensor *y, wa_tensor *a, wa_tensor *b);

/// The layer has also applied ReLU, or added `addend`, or neither.
wa_tensor *wa__record_linear(wa_pass *pass, wa_tensor *y, const wa_layer *layer, wa_tensor *x,
                             bool rectified, wa_tensor *addend);

#endif
