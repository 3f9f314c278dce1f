//===- Kernels.cpp - What the kernel passes share -------------------------===//

#include "Kernels.h"

#include "llvm/Analysis/ValueTracking.h"

using namespace llvm;
using namespace warpasync;

std::optional<StringRef> warpasync::blockSharedPlace(const GlobalVariable &G) {
  StringRef Section = G.getSection();
  if (Section.consume_front("wa.block_shared:"))
    return Section;
  return std::nullopt;
}

std::string warpasync::placeInArguments(const CallInst &Call, unsigned FileIndex) {
  StringRef File;
  if (Call.arg_size() < FileIndex + 2 ||
      !getConstantStringInfo(Call.getArgOperand(FileIndex), File))
    return Call.getModule()->getSourceFileName();
  const auto *Line = dyn_cast<ConstantInt>(Call.getArgOperand(FileIndex + 1));
  return (File + ":" + Twine(Line ? Line->getZExtValue() : 0)).str();
}

std::optional<MarkedCall> warpasync::asMarkedCall(const CallInst &Call) {
  auto *Marker = dyn_cast<CallInst>(Call.getCalledOperand());
  if (!Marker || Marker->getCalledOperand()->getName() != "wa__mark_call")
    return std::nullopt;
  const auto *Kind = dyn_cast<ConstantInt>(Marker->getArgOperand(1));
  if (!Kind)
    return std::nullopt;
  return MarkedCall{Marker,
                    dyn_cast<Function>(Marker->getArgOperand(0)->stripPointerCastsAndAliases()),
                    static_cast<wa__call_kind>(Kind->getZExtValue())};
}

/// Places the parameters by their C types, which the plugin lists for the CPU. Gives nothing if the
/// list does not account for them.
static std::optional<SmallVector<PackedParameter>> packAsDeclared(const Function &Kernel) {
  SmallVector<StringRef> Words;
  Kernel.getFnAttribute("wa-layout").getValueAsString().split(Words, ',', -1, false);
  SmallVector<PackedParameter> Packed;
  uint64_t End = 0;
  for (size_t I = 0; I + 2 < Words.size(); I += 3) {
    uint64_t Size = 0;
    uint64_t Alignment = 0;
    if (Words[I].getAsInteger(10, Size) || Words[I + 1].getAsInteger(10, Alignment) || !Alignment)
      return std::nullopt;
    const uint64_t Start = alignTo(End, Alignment);
    const uint64_t DataBytes = Words[I + 2] == "1" ? 9 : std::min<uint64_t>(Size, 1);
    End = Start + Size;
    for (uint64_t Covered = 0; Covered < DataBytes;) {
      if (Packed.size() == Kernel.arg_size())
        return std::nullopt;
      const Argument *Part = Kernel.getArg(Packed.size());
      Type *Held = Part->hasByValAttr() ? Part->getParamByValType() : Part->getType();
      Packed.push_back({Held, Start + Covered, Kernel.getDataLayout().getTypeStoreSize(Held)});
      Covered += alignTo(Packed.back().Size, 8);
    }
  }
  return Packed.size() == Kernel.arg_size() ? std::optional(Packed) : std::nullopt;
}

SmallVector<PackedParameter> warpasync::packParameters(const Function &Kernel) {
  if (auto Declared = packAsDeclared(Kernel))
    return *Declared;
  const DataLayout &Layout = Kernel.getDataLayout();
  SmallVector<PackedParameter> Packed;
  uint64_t End = 0;
  for (const Argument &Parameter : Kernel.args()) {
    Type *Held = Parameter.hasByValAttr() ? Parameter.getParamByValType() : Parameter.getType();
    Align Alignment = Layout.getABITypeAlign(Held);
    if (Parameter.hasByValAttr())
      Alignment = std::max(Alignment, Parameter.getParamAlign().valueOrOne());
    Packed.push_back({Held, alignTo(End, Alignment), Layout.getTypeAllocSize(Held)});
    End = Packed.back().Offset + Packed.back().Size;
  }
  return Packed;
}
