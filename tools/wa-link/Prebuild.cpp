//===- Prebuild.cpp - Make the prebuilt part of the runtime ---------------===//

#include "Dialect.h"
#include "Passes.h"
#include "Prebuilt.h"

#include "llvm/IR/StructuralHash.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;
using namespace warpasync;

static void recordHashes(Module &M) {
  LLVMContext &Context = M.getContext();
  NamedMDNode *Hashes = M.getOrInsertNamedMetadata(HashesMetadata);
  for (const Function &F : M) {
    if (F.isDeclaration())
      continue;
    Constant *Hash = ConstantInt::get(Type::getInt64Ty(Context), StructuralHash(F, true));
    Hashes->addOperand(
        MDNode::get(Context, {MDString::get(Context, F.getName()), ValueAsMetadata::get(Hash)}));
  }
}

static bool belongsToProgram(const Function &F) {
  return F.hasFnAttribute("wa-kernel") || F.hasFnAttribute("wa-body");
}

static bool isEntry(const Function &F) {
  return F.hasFnAttribute(Attribute::NoInline) && F.hasFnAttribute("wa-runtime") &&
         !F.hasFnAttribute("wa-invariant") && !belongsToProgram(F);
}

/// The new name keeps later passes from defining it.
static void import(Function &F) {
  F.deleteBody();
  setAttribute(F, PrebuiltAttribute, F.getName());
  F.setName("import." + F.getName());
}

/// nvlink wants a definition of every variable, even for code that it drops, but would give a
/// second block-shared one room of its own.
static void import(GlobalVariable &G) {
  const bool IsShared = G.getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED;
  G.setInitializer(IsShared ? nullptr : Constant::getNullValue(G.getValueType()));
  G.setLinkage(IsShared ? GlobalValue::ExternalLinkage : GlobalValue::WeakAnyLinkage);
  G.setConstant(false);
  setAttribute(G, PrebuiltAttribute, G.getName());
}

void warpasync::selectEntries(Module &M) {
  recordHashes(M);
  const SmallVector<Function *> AddressTaken(make_pointer_range(
      make_filter_range(M, [](const Function &F) { return F.hasAddressTaken(); })));
  SmallVector<GlobalValue *> Entries;
  for (Function &F : M) {
    const StringRef Name = F.getName();
    if (F.isDeclaration()) {
      if (!F.isIntrinsic() && !Name.starts_with("wa.") && !Name.starts_with("wa__cpu_"))
        import(F);
    } else if (isEntry(F)) {
      F.setLinkage(GlobalValue::ExternalLinkage);
      setAttribute(F, PrebuiltAttribute, Name);
      Entries.push_back(&F);
    } else if (belongsToProgram(F) || is_contained(AddressTaken, &F)) {
      F.removeFnAttr("wa-body");
      import(F);
    } else if (isDialectSupport(Name)) {
      setAttribute(F, SupportAttribute);
    } else if (!F.hasFnAttribute(CopyAttribute)) {
      F.setLinkage(GlobalValue::InternalLinkage);
    }
  }
  removeFromUsedLists(M, [](Constant *) { return true; });
  for (GlobalVariable &G : M.globals())
    if (!G.isConstant() || !G.hasGlobalUnnamedAddr() || G.isDeclaration())
      import(G);
  appendToCompilerUsed(M, Entries);
}

/// The host finds some of the GPU's variables by name. On the CPU, no name may be one of the
/// host's.
static std::string finalName(const GlobalValue &G) {
  const Attribute Source = getAttribute(G, PrebuiltAttribute);
  const StringRef Stem = Source.isValid() ? Source.getValueAsString() : G.getName();
  const bool Keeps =
      Source.isValid() && Stem.starts_with(isGPU(*G.getParent()) ? "wa__" : "wa__cpu_");
  std::string Name = (Keeps ? "" : Source.isValid() ? "wa__rt_" : "wa__own_") + Stem.str();
  replace(Name, '.', '$');
  return Name;
}

void warpasync::exportEntries(Module &M) {
  removeFromUsedLists(M, [](Constant *) { return true; });
  for (GlobalVariable &G : make_early_inc_range(M.globals())) {
    G.removeDeadConstantUsers();
    if (G.use_empty())
      G.eraseFromParent();
  }
  for (GlobalObject &G : M.global_objects()) {
    const bool IsExternal = getAttribute(G, PrebuiltAttribute).isValid();
    if (G.isDeclaration() && !IsExternal)
      continue;
    G.setName(finalName(G));
    // Only some versions of PTX have it in prototypes, which must agree.
    if (auto *F = dyn_cast<Function>(&G); F && isGPU(M))
      F->removeFnAttr(Attribute::NoReturn);
    if (!IsExternal || (isa<GlobalVariable>(G) && !G.isDeclaration()))
      continue;
    // The host's linker may keep entries that the program does not use, and lacks their imports.
    G.setLinkage(G.isDeclaration() && !isGPU(M) ? GlobalValue::ExternalWeakLinkage
                                                : GlobalValue::ExternalLinkage);
    if (!isGPU(M))
      G.setVisibility(GlobalValue::HiddenVisibility);
  }
}
