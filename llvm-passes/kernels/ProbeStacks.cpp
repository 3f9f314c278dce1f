//===- ProbeStacks.cpp - Keep large frames from skipping a guard ----------===//
//
// On the CPU, a large frame must not step over the guard below its fiber's stack.
//
// Requires: the state machines are built, since that makes functions.
// Ensures:  every function for the CPU probes its stack.
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Passes.h"

using namespace llvm;

void warpasync::probeStacks(Module &M) {
  if (!isGPU(M))
    for (Function &F : M)
      if (!F.isDeclaration())
        F.addFnAttr("probe-stack", "inline-asm");
}
