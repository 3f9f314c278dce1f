// What attention's forward and backward passes share. Tensors are [batch, heads, positions, size].
#ifndef WA_NN_ATTENTION_H
#define WA_NN_ATTENTION_H

#include "nn/kernels.h"

#include <warpasync/tensor_map.h>

struct wa__heads wa__heads_of(const wa_tensor *x);
struct wa__attention wa__attention_job(const wa_tensor *to, const wa_tensor *q, const wa_tensor *k,
                                       const wa_tensor *v, bool causal);

/// Whether a Hopper kernel is to take these operands.
bool wa__attends_on_hopper(wa_pass *pass, const wa_tensor *const *operands, int count,
                           enum wa__attention_kernel kernel);

/// Its box is `rows` positions by 64 columns.
void wa__map_heads(wa_pass *pass, wa_tensor_map *map, const wa_tensor *x, int rows);

/// For q, k and v in `inputs`, of which wa__attend() has made `y`, writes their gradients to `to`,
/// whose columns are adjacent. `gradient` is that of `y`.
void wa__attend_backward(wa_pass *pass, const wa_tensor to[3], const wa_tensor inputs[3],
                         const wa_tensor *y, const wa_tensor *gradient, bool causal,
                         enum wa__attention_kernel kernel);

#endif
