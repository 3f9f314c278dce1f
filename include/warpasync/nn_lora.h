/// Low-rank adapters (LoRA), as layers and as files. This header is plain C11; docs/lora.md is its
/// manual.
#ifndef WARPASYNC_NN_LORA_H
#define WARPASYNC_NN_LORA_H

#include <warpasync/nn.h>

#ifdef __cplusplus
extern "C" {
#endif

/// base(x) + scale * (x downT) upT, where `base` is any layer from [..., in] to [..., out] of one
/// type, such as a Linear or an Int4Linear. `down` is [rank, in] and `up` [out, rank], of any real
/// types. Each pass reads them anew and rounds them to the type of x, so they can be f32 variables.
wa_layer *wa_lora(wa_pass *pass, wa_layer *base, wa_tensor *down, wa_tensor *up, float scale);

/// As wa_gpt2_weights_open(), with an adapter added to the matrices before they are rounded.
/// `adapter` is NULL, or a folder as peft saves one. It gives -ENOTSUP for an adapter in a later
/// release's format; and if both the weights in `folder` and `dtype` are int4, since a second
/// rounding would undo the adapter.
int wa_gpt2_weights_open_adapted(const char *folder, const char *adapter, wa_dtype dtype,
                                 wa_gpt2_weights **weights);

#ifdef __cplusplus
}
#endif

#endif
