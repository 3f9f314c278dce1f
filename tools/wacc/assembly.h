// Wraps files in assembly source, for Clang's assembler to make an object of.
#ifndef WACC_ASSEMBLY_H
#define WACC_ASSEMBLY_H

#include "toolchain.h"

/// Source for an object whose sections .warpasync.nvptx and .warpasync.cpu hold the bitcode files.
const char *write_object_assembly(const char *const bitcode[BACKENDS]);

/// Source that defines the symbols of runtime-host/backend/image.h. `cubin` may be null.
/// A module that `is_apart` may be linked against a shared copy of the runtime.
const char *write_image_assembly(const char *module, const char *ptx, const char *cubin,
                                 bool is_apart);

#endif
