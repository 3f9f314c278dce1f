// The kernels of tensors, for operands that have been checked. Each records its work in `pass`.
#ifndef WA_NN_KERNELS_H
#define WA_NN_KERNELS_H

#include "nn/tensor.h"

/// The kernel named `stem` for a real type.
#define WA__KERNEL_FOR(stem, type)                                                                 \
  ((type) == WA_F32 ? stem "_f32" : (type) == WA_F16 ? stem "_f16" : stem "_bf16")

/// `from` broadcasts to `to`.
void wa__copy(wa_pass *pass, const wa_tensor *to, const wa_tensor *from);

/// `a` and `b` broadcast to `to`, and have its type. Either may be `to` itself.
void wa__combine(wa_pass *pass, wa_binary how, const wa_tensor *to, const wa_tensor *a,
                 const wa_tensor *b);

void wa__fill(wa_pass *pass, const wa_tensor *to, double value);

/// `gain` and `bias` are dense f32.
wa_tensor *wa__layer_norm(wa_pass *pass, const wa_tensor *x, const wa_tensor *gain,
                          const wa_tensor *bias, float epsilon);

/// Which kernel attends. Only the tests ask for one.
enum wa__attention_kernel { WA__ATTEND_BEST, WA__ATTEND_PORTABLE, WA__ATTEND_HOPPER };

/// All are [batch, heads, positions, size], and the columns of `to` are adjacent. It checks the
/// limits of the sizes itself. `kept` is NULL, or two tensors that get copies of `k` and `v`.
void wa__attend(wa_pass *pass, const wa_tensor *to, const wa_tensor *q, const wa_tensor *k,
                const wa_tensor *v, bool causal, const wa_tensor *kept,
                enum wa__attention_kernel kernel);

#endif
