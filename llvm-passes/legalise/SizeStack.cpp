//===- SizeStack.cpp - Work out the stack of a thread ---------------------===//
//
// The driver sizes the stack itself unless it meets a dynamic alloca, or calls
// that may recurse. Then it allows 1 KiB, which ordinary C overflows.
//
// Requires: optimised code.
// Ensures:  wa__stack_bytes is 0 where the driver needs no help, and otherwise
//           an estimate for the deepest chain of calls.
//===----------------------------------------------------------------------===//

#include "Passes.h"

#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;

// The driver reserves the stack for every thread that the device can hold, so 1 KiB here costs
// about 270 MiB on an H100. Hence the bounds.
static constexpr uint64_t RecursionDepth = 256;
static constexpr uint64_t MaxRecursionBytes = 48 << 10;
static constexpr uint64_t DynamicAllocaBytes = 8 << 10;
static constexpr uint64_t MaxSavedRegisterBytes = 1 << 10;
static constexpr uint64_t LinkageBytes = 32;

static bool isDynamicAlloca(const Instruction &I) {
  const auto *Local = dyn_cast<AllocaInst>(&I);
  return Local && !Local->isStaticAlloca();
}

/// Only ptxas knows which registers it saves. This counts each value that might be in one across a
/// block or a call.
static uint64_t estimateFrame(const Function &F) {
  const DataLayout &Layout = F.getDataLayout();
  uint64_t Locals = LinkageBytes;
  uint64_t Saved = 8 * F.arg_size();
  for (const Argument &Parameter : F.args())
    Locals += 2 * Parameter.getPassPointeeByValueCopySize(Layout);
  for (const Instruction &I : instructions(F)) {
    if (isDynamicAlloca(I))
      Locals += DynamicAllocaBytes;
    else if (const auto *Local = dyn_cast<AllocaInst>(&I))
      Locals += Local->getAllocationSize(Layout).value_or(TypeSize::getZero()) +
                Local->getAlign().value();
    else if (const auto *Call = dyn_cast<CallInst>(&I))
      Saved += 8 * (1 + Call->arg_size());
    else if (I.isUsedOutsideOfBlock(I.getParent()) || isa<LoadInst>(I))
      Saved += 8;
  }
  return Locals + std::min(Saved, MaxSavedRegisterBytes);
}

static bool isIndirectTarget(const Function &F) {
  return F.getCallingConv() != CallingConv::PTX_Kernel && F.hasAddressTaken();
}

/// Lets each indirect call reach the functions of its type whose address is taken. Gives the
/// functions that have one.
static SmallPtrSet<const Function *, 8> addIndirectCalls(Module &M, CallGraph &Graph) {
  DenseMap<const FunctionType *, SmallVector<Function *>> Targets;
  for (Function &F : M)
    if (isIndirectTarget(F))
      Targets[F.getFunctionType()].push_back(&F);

  SmallPtrSet<const Function *, 8> Callers;
  for (Function &F : M) {
    SmallPtrSet<const FunctionType *, 4> Seen;
    for (Instruction &I : instructions(F)) {
      const auto *Call = dyn_cast<CallInst>(&I);
      if (!Call || !Call->isIndirectCall() || !Seen.insert(Call->getFunctionType()).second)
        continue;
      Callers.insert(&F);
      for (const Function *Target : Targets.lookup(Call->getFunctionType()))
        Graph[&F]->addCalledFunction(nullptr, Graph[Target]);
    }
  }
  return Callers;
}

static uint64_t estimateStack(Module &M) {
  CallGraph Graph(M);
  SmallPtrSet<const Function *, 8> ReachIndirectCalls = addIndirectCalls(M, Graph);
  bool NeedsHelp = false;
  // Bytes below a function's caller: with no recursion, and for recursion on top of that.
  DenseMap<const CallGraphNode *, std::pair<uint64_t, uint64_t>> Needs;
  uint64_t Deepest = 0;
  for (auto Component = scc_begin(&Graph); !Component.isAtEnd(); ++Component) {
    uint64_t Frames = 0;
    uint64_t Below = 0;
    uint64_t Recursion = 0;
    for (const CallGraphNode *Node : *Component) {
      const Function *F = Node->getFunction();
      if (!F || F->isDeclaration())
        continue;
      Frames += estimateFrame(*F);
      NeedsHelp |= any_of(instructions(*F), isDynamicAlloca);
      for (const CallGraphNode::CallRecord &Call : *Node) {
        Below = std::max(Below, Needs.lookup(Call.second).first);
        Recursion = std::max(Recursion, Needs.lookup(Call.second).second);
        if (ReachIndirectCalls.contains(Call.second->getFunction()))
          ReachIndirectCalls.insert(F);
      }
      // PTX has fewer types than the IR, so ptxas may see a cycle where this graph has none.
      NeedsHelp |= isIndirectTarget(*F) && ReachIndirectCalls.contains(F);
    }
    if (Frames && Component.hasCycle()) {
      NeedsHelp = true;
      Recursion = std::min(Recursion + (RecursionDepth * Frames), MaxRecursionBytes);
    }
    for (const CallGraphNode *Node : *Component)
      Needs[Node] = {Frames + Below, Recursion};
    Deepest = std::max(Deepest, Frames + Below + Recursion);
  }
  return NeedsHelp ? alignTo(Deepest, 1024) : 0;
}

void warpasync::sizeStack(Module &M) {
  if (!isGPU(M) || M.getNamedValue("wa__stack_bytes"))
    return;
  Type *Size = Type::getInt64Ty(M.getContext());
  M.insertGlobalVariable(new GlobalVariable(
      Size, true, GlobalValue::ExternalLinkage, ConstantInt::get(Size, estimateStack(M)),
      "wa__stack_bytes", GlobalValue::NotThreadLocal, NVPTXAS::ADDRESS_SPACE_GLOBAL));
}
