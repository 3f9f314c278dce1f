// Assembles a program's PTX with NVIDIA's ptxas and nvlink.
#ifndef WACC_CUBIN_H
#define WACC_CUBIN_H

#include "options.h"

/// Sets `*cubin` to a temporary file, but leaves it alone where ptxas is missing or does not know
/// the GPU: the driver can compile PTX. `own_ptx` is null, or the file `ptx` without the prebuilt
/// runtime. Prints its own diagnostics.
[[nodiscard]] bool write_cubin(const struct options *options, const char *ptx, const char *own_ptx,
                               const char **cubin);

#endif
