//===- DropUnusedSession.cpp - Spare a module the unused runtime ----------===//
//
// A module's heap and hostcall rings cost memory and time on each device, and
// kernels that only compute have no use for them.
//
// Requires: optimised code.
// Ensures:  on the GPU, if the module has no constructors and its own kernels
//           reach no variable that wa__setup or wa__start_module does, then the
//           first is empty and has no parameter, and the second is gone.
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Passes.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;
using namespace warpasync;

/// The variables that can carry something from one launch to another.
static SmallPtrSet<GlobalValue *, 16> reachableState(SmallVector<GlobalValue *> Work) {
  SmallPtrSet<GlobalValue *, 16> State;
  SmallPtrSet<Constant *, 32> Seen;
  while (!Work.empty()) {
    GlobalValue *G = Work.pop_back_val();
    forEachMention(*G, Seen, [&](GlobalValue &Next) { Work.push_back(&Next); });
    const auto *Variable = dyn_cast<GlobalVariable>(G);
    if (Variable && !Variable->isConstant() &&
        G->getAddressSpace() != NVPTXAS::ADDRESS_SPACE_SHARED)
      State.insert(G);
  }
  return State;
}

void warpasync::dropUnusedSession(Module &M) {
  Function *Setup = M.getFunction("wa__setup");
  Function *Start = M.getFunction("wa__start_module");
  if (!isGPU(M) || !Setup || !Start || Start->hasFnAttribute("wa-constructs") ||
      !Setup->use_empty() || !Start->use_empty())
    return;
  SmallVector<GlobalValue *> Kernels;
  for (Function &F : M)
    if (isKernelFunction(F) && &F != Setup && &F != Start)
      Kernels.push_back(&F);
  const auto Prepared = reachableState({Setup, Start});
  if (any_of(reachableState(Kernels), [&](GlobalValue *G) { return Prepared.contains(G); }))
    return;

  // wa-defer-initialisers may yet need a kernel of this name.
  Setup->eraseFromParent();
  Start->deleteBody();
  Start->setName("wa__setup");
  IRBuilder<>(BasicBlock::Create(M.getContext(), "", Start)).CreateRetVoid();
}
