//===- PackLaunches.cpp - Pack the arguments of wa_launch() ---------------===//
//
// Requires: the plugin's markers; kernels have their final names.
// Ensures:  each WA__CALL_LAUNCH is the address of a local struct wa__packed_call:
//           the kernel's name, the size of its arguments, and those, each at its
//           natural alignment from the first. wa__main_is_plain() is a constant.
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;
using namespace warpasync;

/// What every driver and GPU takes.
static constexpr uint64_t MaxArgumentBytes = 4096;

static std::string findProblem(const CallInst &Call, const Function &Kernel) {
  if (Kernel.isDeclaration())
    return "is launched, but not defined in the program";
  if (!isKernelFunction(Kernel))
    return "is launched, but not defined as a __warp_kernel";
  bool Matches = Call.getFunctionType()->params() == Kernel.getFunctionType()->params();
  for (const Argument &Parameter : Kernel.args())
    Matches = Matches && Call.isByValArgument(Parameter.getArgNo()) == Parameter.hasByValAttr();
  if (!Matches)
    return "is launched with other parameters than it is defined with";
  const SmallVector<PackedParameter> Packed = packParameters(Kernel);
  if (!Packed.empty() && Packed.back().Offset + Packed.back().Size > MaxArgumentBytes)
    return "has more than 4096 bytes of parameters; pass a pointer";
  return "";
}

static Value *pack(CallInst &Call, Function &Kernel) {
  const SmallVector<PackedParameter> Parameters = packParameters(Kernel);
  const uint64_t Size = Parameters.empty() ? 0 : Parameters.back().Offset + Parameters.back().Size;
  IRBuilder<> B(&Call.getFunction()->getEntryBlock().front());
  auto *Layout = StructType::get(B.getPtrTy(), B.getInt64Ty(), ArrayType::get(B.getInt8Ty(), Size));
  AllocaInst *Record = B.CreateAlloca(Layout, nullptr, "launch");

  B.SetInsertPoint(&Call);
  B.CreateStore(B.CreateGlobalString(GlobalValue::dropLLVMManglingEscape(Kernel.getName()), "name"),
                Record);
  B.CreateStore(B.getInt64(Size), B.CreateStructGEP(Layout, Record, 1));
  Value *Start = B.CreateStructGEP(Layout, Record, 2);
  for (const auto &[Index, Packed] : enumerate(Parameters)) {
    Value *Slot = B.CreateConstGEP1_64(B.getInt8Ty(), Start, Packed.Offset);
    const Align Known = commonAlignment(Record->getAlign(), Packed.Offset);
    Value *Argument = Call.getArgOperand(Index);
    if (Call.isByValArgument(Index))
      B.CreateMemCpy(Slot, Known, Argument, Call.getParamAlign(Index), Packed.Size);
    else if (Argument->getType()->isIntegerTy(1)) // The kernel reads a whole byte.
      B.CreateStore(B.CreateZExt(Argument, B.getInt8Ty()), Slot);
    else
      B.CreateAlignedStore(Argument, Slot, Known);
  }
  return Record;
}

static void lower(CallInst &Call, const MarkedCall &Launch) {
  const std::string Place = placeInArguments(*Launch.Marker, 2);
  if (!Launch.Callee) {
    Call.getContext().emitError(Place + ": a launch must name its kernel");
    return;
  }
  if (const std::string Problem = findProblem(Call, *Launch.Callee); !Problem.empty()) {
    Call.getContext().emitError(Place + ": '" + Launch.Callee->getName() + "' " + Problem);
    return;
  }
  Call.replaceAllUsesWith(pack(Call, *Launch.Callee));
  Call.eraseFromParent();
  Launch.Marker->eraseFromParent();
}

static void foldMainIsPlain(Module &M) {
  Function *Question = M.getFunction("wa__main_is_plain");
  if (!Question)
    return;
  const Function *Main = M.getFunction("main");
  const bool Answer = Main && !Main->hasFnAttribute("wa-async");
  for (User *U : make_early_inc_range(Question->users())) {
    U->replaceAllUsesWith(ConstantInt::get(U->getType(), Answer));
    cast<Instruction>(U)->eraseFromParent();
  }
}

void warpasync::packLaunches(Module &M) {
  foldMainIsPlain(M);
  SmallVector<std::pair<CallInst *, MarkedCall>> Launches;
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallInst>(&I))
        if (const auto Marked = asMarkedCall(*Call); Marked && Marked->Kind == WA__CALL_LAUNCH)
          Launches.emplace_back(Call, *Marked);
  for (const auto &[Call, Launch] : Launches)
    lower(*Call, Launch);
}
