// The plugin alone gives PTX of the lowest version that has what the file uses.
// RUN: %wa-clang -O2 -S %s -o - | FileCheck --check-prefix=PLAIN %s
// RUN: %wa-clang -O2 -S %s -o - -DINLINE | FileCheck --check-prefix=INLINE %s
// RUN: %wa-clang -O2 -S %s -o - -DBUILTIN --cuda-feature=+ptx88 | FileCheck --check-prefix=BUILTIN %s
// RUN: %wa-clang -O2 -S -emit-llvm %s -o - | FileCheck --check-prefix=IR %s
// IR: define {{.*}}ptx_kernel
// PLAIN: .version 7.8
// INLINE: .version 8.6
// BUILTIN: .version 8.1
#include <warpasync.h>

__warp_kernel void kernel(short *out, float x) {
#ifdef INLINE
  __asm__ volatile("fence.acquire.gpu;");
#elif defined BUILTIN
  *out = __nvvm_ff_to_e4m3x2_rn(x, x);
#else
  *out = x;
#endif
}
