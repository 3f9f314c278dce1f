//===- Prebuilt.cpp - Use the prebuilt part of the runtime ----------------===//
//
// A program may define its own strlen(), or call the runtime from other lanes
// than were assumed. So an entry is taken only if it, and all that it reaches,
// came out of the dialect's passes as it did then. The rest compile as usual.
//
// While the program is optimised, an entry is a stand-in that LLVM may drop but
// not look into, and that lets the address of each of its imports escape.
//
//===----------------------------------------------------------------------===//

#include "Prebuilt.h"
#include "Link.h"
#include "Passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/StructuralHash.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;
using namespace warpasync;

/// On a program's entry or import: the name of the prebuilt module's symbol.
static constexpr StringLiteral BoundAttribute = "wa-bound";
/// On each function whose body is the prebuilt module's, or stands in for it.
static constexpr StringLiteral BorrowedAttribute = "wa-borrowed";

Prebuilt::Prebuilt(StringRef Path, LLVMContext &Context) : Path(Path) {
  SMDiagnostic Problem;
  Code = getLazyIRFileModule(Path, Problem, Context);
  if (!Code)
    fail("cannot read the prebuilt runtime " + Path + ": " + Problem.getMessage());
}

static bool callsIndirectly(const GlobalValue &G) {
  const auto *F = dyn_cast<Function>(&G);
  return F && any_of(instructions(*F), [](const Instruction &I) {
           const auto *Call = dyn_cast<CallInst>(&I);
           return Call && Call->isIndirectCall();
         });
}

/// The entries and imports that \p Entry mentions, itself or in its private parts. It gives nothing
/// if there is an indirect call: that costs a larger stack, and most programs can optimise it away.
std::optional<Prebuilt::Symbols> Prebuilt::externalsOf(Function &Entry) {
  Symbols Externals;
  SmallPtrSet<Constant *, 32> Seen;
  for (Symbols Work = {&Entry}; !Work.empty();) {
    GlobalValue *Next = Work.pop_back_val();
    if (Error Failure = Next->materialize())
      fail(Path + ": " + toString(std::move(Failure)));
    if (callsIndirectly(*Next))
      return std::nullopt;
    forEachMention(*Next, Seen, [&](GlobalValue &G) {
      (getAttribute(G, PrebuiltAttribute).isValid() ? Externals : Work).push_back(&G);
    });
  }
  return Externals;
}

/// Each module has named structures of its own.
static bool areAlike(Type *A, Type *B) {
  if (A == B || A->getTypeID() != B->getTypeID() || !isa<FunctionType, StructType>(A))
    return A == B;
  return equal(A->subtypes(), B->subtypes(), areAlike);
}

/// The program's own version of \p G, if it has one of the same type.
static GlobalValue *counterpart(const GlobalValue &G, const Module &Program) {
  GlobalValue *Own = Program.getNamedValue(getAttribute(G, PrebuiltAttribute).getValueAsString());
  const bool Fits = Own && Own->getValueID() == G.getValueID() && Own->getType() == G.getType() &&
                    (!isa<Function>(G) || areAlike(Own->getValueType(), G.getValueType()));
  return Fits ? Own : nullptr;
}

/// Adds all that reaches a member, except through a variable, which prebuilt code never looks into.
static void addUsers(SetVector<Value *> &Set) {
  for (size_t Next = 0; Next < Set.size(); ++Next) {
    for (User *U : Set[Next]->users()) {
      const auto *Variable = dyn_cast<GlobalVariable>(U);
      if (auto *I = dyn_cast<Instruction>(U))
        Set.insert(I->getFunction());
      else if (!Variable || (Variable->isConstant() && Variable->hasGlobalUnnamedAddr()))
        Set.insert(U);
    }
  }
}

/// The functions that are not what the prebuilt module was made from.
static SetVector<Value *> findChanged(Module &Program, const Module &Code) {
  SetVector<Value *> Changed;
  for (const MDNode *Pair : Code.getNamedMetadata(HashesMetadata)->operands()) {
    GlobalValue *G = Program.getNamedValue(cast<MDString>(Pair->getOperand(0))->getString());
    const auto *F = dyn_cast_if_present<Function>(G);
    const uint64_t Hash = mdconst::extract<ConstantInt>(Pair->getOperand(1))->getZExtValue();
    if (G && (!F || F->hasFnAttribute(FileAttribute) || StructuralHash(*F, true) != Hash))
      Changed.insert(G);
  }
  return Changed;
}

static void makeStandIn(Function &F, const Function &Entry, ArrayRef<GlobalValue *> Needs) {
  const bool IsSupport = F.hasFnAttribute(SupportAttribute),
             IsCopy = F.hasFnAttribute(CopyAttribute);
  F.deleteBody();
  F.setAttributes(Entry.getAttributes());
  F.setLinkage(IsSupport || IsCopy ? GlobalValue::WeakAnyLinkage : GlobalValue::LinkOnceAnyLinkage);
  if (IsSupport)
    F.addFnAttr(SupportAttribute);
  if (IsCopy)
    F.addFnAttr(CopyAttribute);
  F.removeFnAttr(Attribute::OptimizeForSize);
  F.removeFnAttr(Attribute::MinSize);
  F.addFnAttr(Attribute::OptimizeNone);
  F.addFnAttr(BorrowedAttribute);
  IRBuilder<> B(BasicBlock::Create(F.getContext(), "", &F));
  for (GlobalValue *G : Needs)
    B.CreateStore(G, Constant::getNullValue(B.getPtrTy()), /*isVolatile=*/true);
  B.CreateUnreachable();
}

void Prebuilt::substitute(Module &Program) {
  SetVector<Value *> Changed = findChanged(Program, *Code);
  MapVector<Function *, std::pair<Function *, Symbols>> Candidates;
  for (Function &Entry : *Code) {
    if (Entry.isDeclaration() || !Entry.hasFnAttribute(PrebuiltAttribute))
      continue;
    auto *Own = cast_if_present<Function>(counterpart(Entry, Program));
    if (!Own) {
      if (Value *Other =
              Program.getNamedValue(Entry.getFnAttribute(PrebuiltAttribute).getValueAsString()))
        Changed.insert(Other);
      continue;
    }
    std::optional<Symbols> Externals = externalsOf(Entry);
    if (Externals &&
        all_of(*Externals, [&](const GlobalValue *G) { return counterpart(*G, Program); }))
      Candidates[Own] = {&Entry, std::move(*Externals)};
    else
      Changed.insert(Own);
  }
  addUsers(Changed);
  // An entry can also call one that only a later pass brought in, such as memcpy().
  for (size_t Before = 0; std::exchange(Before, Changed.size()) != Changed.size();)
    for (auto &[Own, Parts] : Candidates)
      if (any_of(Parts.second, [&](const GlobalValue *G) {
            return isa<Function>(G) && Changed.contains(counterpart(*G, Program));
          }))
        Changed.insert(Own);

  for (auto &[Own, Parts] : Candidates) {
    if (Changed.contains(Own))
      continue;
    Symbols Needs;
    for (const GlobalValue *G : Parts.second) {
      Needs.push_back(counterpart(*G, Program));
      setAttribute(*Needs.back(), BoundAttribute, G->getName());
    }
    makeStandIn(*Own, *Parts.first, Needs);
    setAttribute(*Own, BoundAttribute, Parts.first->getName());
  }
}

static void expose(GlobalValue &G) {
  Module &M = *G.getParent();
  const StringRef Name = getAttribute(G, BoundAttribute).getValueAsString();
  if (GlobalValue *Other = M.getNamedValue(Name); Other && Other != &G)
    Other->setName(Name + ".other");
  G.setName(Name);
  G.setLinkage(GlobalValue::ExternalLinkage);
  G.setUnnamedAddr(GlobalValue::UnnamedAddr::None);
  if (auto *F = dyn_cast<Function>(&G); F && isGPU(M))
    F->removeFnAttr(Attribute::NoReturn);
  if (!isGPU(M) && !Name.starts_with("wa__cpu_"))
    G.setVisibility(GlobalValue::HiddenVisibility);
}

void Prebuilt::bind(Module &Program) {
  SmallVector<Function *> StandIns;
  SmallPtrSet<Constant *, 32> Seen;
  for (Function &F : Program) {
    if (!F.hasFnAttribute(BorrowedAttribute))
      continue;
    StandIns.push_back(&F);
    forEachMention(F, Seen, expose);
  }
  for (Function *F : StandIns) {
    F->deleteBody();
    expose(*F);
  }
  if (!isGPU(Program))
    return;
  for (Function &F : *Code)
    if (!F.isDeclaration())
      F.addFnAttr(BorrowedAttribute);
  Code->eraseNamedMetadata(Code->getNamedMetadata(HashesMetadata));
  Code->setTargetTriple(Program.getTargetTriple());
  if (Linker::linkModules(Program, std::move(Code), Linker::LinkOnlyNeeded))
    fail(Path + " conflicts with the program");
}

void Prebuilt::dropBodies(Module &Program) {
  for (Function &F : Program) {
    if (F.hasFnAttribute(BorrowedAttribute) && !F.isDeclaration()) {
      Dropped.push_back(F.getName().str());
      F.deleteBody();
    }
  }
}

std::string Prebuilt::complete(StringRef PTX) const {
  SmallString<128> TextPath(Path);
  sys::path::replace_extension(TextPath, "ptx");
  const auto File = MemoryBuffer::getFile(TextPath);
  if (!File)
    fail("cannot read the prebuilt runtime " + TextPath + ": " + File.getError().message());
  static constexpr StringLiteral Begin = "// -- Begin function ", End = "// -- End function\n}\n";
  StringMap<StringRef> Texts;
  for (const StringRef Part : split((*File)->getBuffer(), End)) {
    // The first comment stands before or inside the prototype, and may follow declarations.
    const StringRef Head = Part.split("\n{\n").first;
    const StringRef Name = Head.split(Begin).second.split('\n').first;
    Texts[Name] = Part.substr(Head.rfind('\n', Head.rfind(".func ")) + 1);
  }

  static constexpr StringLiteral Outside = "\n.extern .func";
  std::string Whole = join(split(PTX, Outside), "\n.visible .func");
  for (const std::string &Name : Dropped) {
    if (!Texts.contains(Name))
      fail(TextPath + " lacks the function " + Name);
    Whole += (Texts.lookup(Name).split("\n{\n").first + "\n;\n").str();
  }
  for (const std::string &Name : Dropped)
    Whole += (Texts.lookup(Name) + End).str();
  return Whole;
}
