// Has the driver compile and load a module, and sizes its threads' stacks. The device's context
// must be current.
#ifndef WA_CUDA_MODULE_H
#define WA_CUDA_MODULE_H

#include "backend/cuda_driver.h"
#include "backend/image.h"

/// Gives each thread `stack_bytes`, or for 0 what the module asks for. Returns 0; -ENOEXEC, with
/// the driver's log; or -ENOMEM.
int wa__cuda_load_module(const struct wa__cuda_driver *driver, const struct wa_module *image,
                         uint64_t stack_bytes, wa__cu_module **module);

/// Makes room for `function` ahead of time, since a launch that needs more stack than any before it
/// waits for the kernels that run.
void wa__cuda_reserve_stack(const struct wa__cuda_driver *driver, wa__cu_function *function);

#endif
