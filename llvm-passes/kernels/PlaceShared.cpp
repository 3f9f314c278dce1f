//===- PlaceShared.cpp - Give each block its __block_shared variables -----===//
//
// Requires: nothing.
// Ensures:  on the GPU, each such variable is in the shared address space, and
//           its uses see a generic pointer. On the CPU it is an offset from
//           wa__cpu_shared(), asked for at each use since a task may have moved;
//           wa__cpu_shared_bytes is the size of them all.
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Passes.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

#include <map>

using namespace llvm;
using namespace warpasync;

static bool isInInitialiser(const Constant &C) {
  return any_of(C.users(), [](const User *U) {
    return isa<GlobalValue>(U) || (isa<Constant>(U) && isInInitialiser(*cast<Constant>(U)));
  });
}

static void moveToSharedSpace(GlobalVariable &G) {
  auto *Shared =
      new GlobalVariable(*G.getParent(), G.getValueType(), /*isConstant=*/false,
                         GlobalValue::InternalLinkage, UndefValue::get(G.getValueType()), "", &G,
                         GlobalValue::NotThreadLocal, NVPTXAS::ADDRESS_SPACE_SHARED);
  Shared->setAlignment(G.getAlign());
  Shared->takeName(&G);
  G.replaceAllUsesWith(ConstantExpr::getAddrSpaceCast(Shared, G.getType()));
}

static void moveToOffset(GlobalVariable &G, uint64_t Offset) {
  IRBuilder<> B(G.getContext());
  FunctionCallee Base = G.getParent()->getOrInsertFunction("wa__cpu_shared", B.getPtrTy());
  auto *Declaration = cast<Function>(Base.getCallee());
  Declaration->setMemoryEffects(MemoryEffects::inaccessibleMemOnly(ModRefInfo::Ref));
  Declaration->setDoesNotThrow();
  Declaration->setWillReturn();

  convertUsersOfConstantsToInstructions({&G});
  while (!G.use_empty()) {
    const Use &U = *G.use_begin();
    auto *User = cast<Instruction>(U.getUser());
    auto *Phi = dyn_cast<PHINode>(User);
    B.SetInsertPoint(Phi ? Phi->getIncomingBlock(U)->getTerminator() : User);
    Value *Address = B.CreateConstGEP1_64(B.getInt8Ty(), B.CreateCall(Base), Offset, G.getName());
    if (Phi)
      Phi->setIncomingValueForBlock(Phi->getIncomingBlock(U), Address);
    else
      User->replaceUsesOfWith(&G, Address);
  }
}

void warpasync::placeShared(Module &M) {
  removeFromUsedLists(M, [](Constant *C) {
    return isa<GlobalVariable>(C) && blockSharedPlace(*cast<GlobalVariable>(C));
  });
  // The runtime's come first and by name, so that its code is the same in every program.
  std::multimap<std::string, GlobalVariable *, std::greater<>> Variables;
  for (GlobalVariable &G : M.globals())
    Variables.emplace(G.getName().ends_with(RuntimeSuffix) ? G.getName() : "", &G);
  uint64_t End = 0;
  for (const auto &[Key, Variable] : Variables) {
    GlobalVariable &G = *Variable;
    const std::optional<StringRef> Place = blockSharedPlace(G);
    if (!Place)
      continue;
    G.removeDeadConstantUsers();
    if (isInInitialiser(G)) {
      M.getContext().emitError(*Place + ": the address of block-shared variable '" + G.getName() +
                               "' differs between blocks, so it cannot initialise a static");
      continue;
    }
    if (isGPU(M)) {
      moveToSharedSpace(G);
    } else {
      End = alignTo(End, M.getDataLayout().getPreferredAlign(&G));
      moveToOffset(G, End);
      End += M.getDataLayout().getTypeAllocSize(G.getValueType());
    }
    G.eraseFromParent();
  }
  if (isGPU(M))
    return;
  Type *Size = Type::getInt64Ty(M.getContext());
  auto *Total = cast<GlobalVariable>(M.getOrInsertGlobal("wa__cpu_shared_bytes", Size));
  Total->replaceInitializer(ConstantInt::get(Size, End));
  Total->setConstant(true);
}
