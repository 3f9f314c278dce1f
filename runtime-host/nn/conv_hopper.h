// Launches the convolutions that are written for Hopper.
#ifndef WA_NN_CONV_HOPPER_H
#define WA_NN_CONV_HOPPER_H

#include "nn/conv.h"
#include "nn/conv_job.h"

struct wa__conv_terms wa__conv_terms(const struct wa__filter *filter);

/// On tensor cores. `job` is as struct wa__conv_tiles wants it.
void wa__launch_tiles(wa_pass *pass, const struct wa__image_job *job, struct wa__conv_terms terms,
                      struct wa__conv_tiling tiling);

/// Gives false, having done nothing, if that kernel does not suit the depthwise `job`.
bool wa__launch_depthwise_3x3(wa_pass *pass, const struct wa__image_job *job);

#endif
