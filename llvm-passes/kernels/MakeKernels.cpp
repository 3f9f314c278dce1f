//===- MakeKernels.cpp - Make kernels launchable --------------------------===//
//
// Requires: annotations are attributes.
// Ensures:  on the GPU, each "wa-kernel" function is an external PTX entry with
//           its bounds, cluster shape and grid-constant parameters. On the CPU,
//           each has a row in wa__cpu_kernels, whose entry unpacks its arguments.
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Passes.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace warpasync;

static constexpr unsigned MaxBlockThreads = 1024;
static constexpr unsigned MaxClusterBlocks = 8;

static void reportIn(const Function &F, const Twine &Problem) {
  const StringRef File = F.getFnAttribute(FileAttribute).getValueAsString();
  F.getContext().emitError(File + (File.empty() ? "'" : ": '") + F.getName() + "' " + Problem);
}

/// The \p Count numbers of an annotation, or none. One that is not a positive number reads as 0.
static SmallVector<uint64_t, 3> readNumbers(const Function &F, StringRef Name, unsigned Count) {
  if (!F.hasFnAttribute(Name))
    return {};
  SmallVector<uint64_t, 3> Numbers(Count);
  StringRef Rest = F.getFnAttribute(Name).getValueAsString();
  for (uint64_t &Number : Numbers) {
    const auto [Digits, Later] = Rest.split(',');
    uint16_t Read = 0;
    Number = Digits.getAsInteger(10, Read) ? 0 : Read;
    Rest = Later;
  }
  return Numbers;
}

/// Returns the most threads that a block may have, or 0.
static unsigned applyBounds(Function &Kernel) {
  const SmallVector<uint64_t, 3> Bounds = readNumbers(Kernel, "wa-bounds", 2);
  if (Bounds.empty())
    return 0;
  if (Bounds[0] < 1 || Bounds[0] > MaxBlockThreads || Bounds[1] < 1)
    reportIn(Kernel, "needs __warp_bounds of 1 to 1024 threads and at least 1 block");
  if (isGPU(*Kernel.getParent())) {
    // Knowing the executor's exact shape, ptxas finds a warp's own state with fewer instructions.
    Kernel.addFnAttr(Kernel.getName() == "wa__work" ? "nvvm.reqntid" : "nvvm.maxntid",
                     utostr(Bounds[0]));
    Kernel.addFnAttr("nvvm.minctasm", utostr(Bounds[1]));
  }
  return Bounds[0];
}

static void applyCluster(Function &Kernel) {
  const SmallVector<uint64_t, 3> Shape = readNumbers(Kernel, "wa-cluster", 3);
  if (Shape.empty())
    return;
  const uint64_t Blocks = Shape[0] * Shape[1] * Shape[2];
  if (Blocks < 1 || Blocks > MaxClusterBlocks)
    reportIn(Kernel, "needs a __warp_cluster of 1 to 8 blocks");
  if (isGPU(*Kernel.getParent()))
    Kernel.addFnAttr("nvvm.cluster_dim", Kernel.getFnAttribute("wa-cluster").getValueAsString());
}

static void applyGridConstants(Module &M) {
  for (Function &Intrinsic : M) {
    if (Intrinsic.getIntrinsicID() != Intrinsic::var_annotation)
      continue;
    for (User *U : make_early_inc_range(Intrinsic.users())) {
      auto *Annotation = cast<CallInst>(U);
      StringRef Text;
      if (!getConstantStringInfo(Annotation->getArgOperand(1), Text) || Text != "wa-grid-constant")
        continue;
      auto *Parameter = dyn_cast<Argument>(Annotation->getArgOperand(0)->stripPointerCasts());
      if (!isKernelFunction(*Annotation->getFunction()))
        M.getContext().emitError(placeInArguments(*Annotation, 2) +
                                 ": __grid_constant applies only to a kernel's parameters");
      else if (Parameter && Parameter->hasByValAttr() && isGPU(M))
        Parameter->addAttr(Attribute::get(M.getContext(), "nvvm.grid_constant"));
      Annotation->eraseFromParent();
    }
  }
}

/// The linker tells static kernels of one name apart by a dot, which PTX does not allow.
static void exportToDriver(Function &Kernel) {
  Kernel.setCallingConv(CallingConv::PTX_Kernel);
  Kernel.setLinkage(GlobalValue::ExternalLinkage);
  if (!Kernel.getName().contains('.'))
    return;
  std::string Name = Kernel.getName().str();
  replace(Name, '.', '$');
  while (Kernel.getParent()->getNamedValue(Name))
    Name += '$';
  Kernel.setName(Name);
}

/// The packed arguments need not be aligned themselves.
static Function *createCPUEntry(Function &Kernel) {
  LLVMContext &Context = Kernel.getContext();
  auto *Signature =
      FunctionType::get(Type::getVoidTy(Context), PointerType::getUnqual(Context), false);
  Function *Entry = Function::Create(Signature, GlobalValue::InternalLinkage,
                                     Kernel.getName() + ".entry", Kernel.getParent());
  Entry->setDoesNotThrow();
  Entry->setUWTableKind(UWTableKind::Default);
  for (const StringRef Name : {"target-cpu", "target-features"})
    if (Kernel.hasFnAttribute(Name))
      Entry->addFnAttr(Kernel.getFnAttribute(Name));

  IRBuilder<> B(BasicBlock::Create(Context, "", Entry));
  SmallVector<Value *> Arguments;
  for (const auto &[Parameter, Packed] : zip_equal(Kernel.args(), packParameters(Kernel))) {
    Value *Source = B.CreateConstGEP1_64(B.getInt8Ty(), Entry->getArg(0), Packed.Offset);
    if (!Parameter.hasByValAttr()) {
      Arguments.push_back(B.CreateAlignedLoad(Packed.Type, Source, Align()));
      continue;
    }
    AllocaInst *Copy = B.CreateAlloca(Packed.Type);
    Copy->setAlignment(std::max(Copy->getAlign(), Parameter.getParamAlign().valueOrOne()));
    B.CreateMemCpy(Copy, Copy->getAlign(), Source, Align(), Packed.Size);
    Arguments.push_back(Copy);
  }
  CallInst *Call = B.CreateCall(&Kernel, Arguments);
  Call->setAttributes(Kernel.getAttributes().removeFnAttributes(Context));
  Call->setIsNoInline(); // The entry has no debug information, and the kernel would lose its own.
  B.CreateRetVoid();
  return Entry;
}

/// Follows struct wa__cpu_kernel.
static void createCPUTable(Module &M, ArrayRef<std::pair<Function *, unsigned>> Kernels) {
  IRBuilder<> B(M.getContext());
  StructType *Row = StructType::get(B.getPtrTy(), B.getPtrTy(), B.getInt32Ty());
  SmallVector<Constant *> Rows;
  Rows.reserve(Kernels.size() + 1);
  for (const auto &[Kernel, MaxThreads] : Kernels)
    Rows.push_back(ConstantStruct::get(Row, B.CreateGlobalString(Kernel->getName(), "name", 0, &M),
                                       createCPUEntry(*Kernel), B.getInt32(MaxThreads)));
  Rows.push_back(Constant::getNullValue(Row));
  auto *Table = ArrayType::get(Row, Rows.size());
  auto *Kept = cast<GlobalVariable>(M.getOrInsertGlobal("wa__cpu_kernels", Table));
  Kept->replaceInitializer(ConstantArray::get(Table, Rows));
  Kept->setConstant(true);
}

/// The plugin sees to this, unless another file declares the kernel as a plain function.
static void checkNotCalled(Function &Kernel) {
  for (const User *U : Kernel.users())
    if (const auto *Call = dyn_cast<CallInst>(U); Call && Call->getCalledOperand() == &Kernel)
      reportIn(*Call->getFunction(),
               "calls the kernel '" + Kernel.getName() + "', which only wa_launch() can run");
}

void warpasync::makeKernels(Module &M) {
  SmallVector<std::pair<Function *, unsigned>> Kernels;
  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    if (!isKernelFunction(F)) {
      if (F.hasFnAttribute("wa-bounds") || F.hasFnAttribute("wa-cluster"))
        reportIn(F, "is not a __warp_kernel, so it cannot have bounds or a cluster shape");
      continue;
    }
    checkNotCalled(F);
    applyCluster(F);
    Kernels.emplace_back(&F, applyBounds(F));
    if (isGPU(M))
      exportToDriver(F);
  }
  applyGridConstants(M);
  if (!isGPU(M))
    createCPUTable(M, Kernels);
}
