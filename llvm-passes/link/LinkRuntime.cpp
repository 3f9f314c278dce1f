//===- LinkRuntime.cpp - Link what is needed of the runtime ---------------===//
//
// Only functions that the program can reach are even read from the runtime's
// file. A definition in the program wins over the runtime's.
//
// Requires: annotations are attributes, and library calls are routed.
// Ensures:  only kernels, the CPU back end's symbols, and what later passes may
//           need ("wa-support", "wa-copy") are external; so are the file's own
//           symbols, unless it is the whole program.
//===----------------------------------------------------------------------===//

#include "Dialect.h"
#include "Passes.h"
#include "Pipeline.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;
using namespace warpasync;

static bool defines(const Module &M, StringRef Name) {
  const GlobalValue *G = M.getNamedValue(Name);
  return G && !G->isDeclaration() && !G->hasLocalLinkage();
}

static bool isCopy(const GlobalValue &G) {
  return isGPU(*G.getParent()) && is_contained({"memcpy", "memmove", "memset"}, G.getName());
}

/// Whether the runtime's \p G is needed even if the program does not name it.
static bool isRoot(const GlobalValue &G, const Module &Program, const Options &Opts) {
  const StringRef Name = G.getName();
  if (Opts.WholeRuntime)
    return true;
  if (Name == "wa__start_module")
    return Opts.WholeProgram && !defines(Program, "main");
  return Name == "wa__setup" || (Name == "wa__work" && defines(Program, "main")) ||
         isDialectSupport(Name) || isCopy(G);
}

/// Makes the program name the runtime's \p G, which is how the linker is asked for it.
static void request(Module &Program, const GlobalValue &G) {
  if (GlobalValue *Old = Program.getNamedValue(G.getName())) {
    if (!Old->hasLocalLinkage())
      return;
    Old->setName(G.getName() + ".local");
  }
  if (auto *Type = dyn_cast<FunctionType>(G.getValueType()))
    Function::Create(Type, GlobalValue::ExternalLinkage, G.getName(), Program);
  else
    Program.getOrInsertGlobal(G.getName(), Type::getInt8Ty(G.getContext()));
}

/// Reads the functions that the linker is going to take, and routes their library calls. That has
/// to come first: a second round of linking would duplicate the runtime's static variables.
static Error loadNeeded(Module &Runtime, const Module &Program) {
  SmallPtrSet<Constant *, 32> Seen;
  SmallVector<GlobalValue *> Work;
  auto Need = [&](GlobalValue &G) { Work.push_back(&G); };
  for (GlobalValue &G : Runtime.global_values())
    if (G.hasAppendingLinkage() || (!G.hasLocalLinkage() && Program.getNamedValue(G.getName())))
      forEachGlobalIn(&G, Seen, Need);

  while (!Work.empty()) {
    GlobalValue *G = Work.pop_back_val();
    if (!G->hasLocalLinkage() && !G->hasAppendingLinkage() && defines(Program, G->getName()))
      continue;
    if (auto *F = dyn_cast<Function>(G)) {
      if (Error Failure = F->materialize())
        return Failure;
      routeLibraryCalls(*F);
    }
    forEachMention(*G, Seen, Need);
  }
  return Error::success();
}

static Error link(Module &Program, const Options &Opts) {
  SMDiagnostic Problem;
  std::unique_ptr<Module> Runtime =
      getLazyIRFileModule(Opts.RuntimePath, Problem, Program.getContext());
  if (!Runtime)
    return createStringError(Problem.getMessage());
  if (Runtime->getTargetTriple().getArch() != Program.getTargetTriple().getArch())
    return createStringError("it is for " + Runtime->getTargetTriple().str() + ", not for " +
                             Program.getTargetTriple().str());
  Runtime->setTargetTriple(Program.getTargetTriple());
  Runtime->setDataLayout(Program.getDataLayout());

  readAnnotations(*Runtime);
  for (GlobalValue &G : Runtime->global_values())
    if (G.hasLocalLinkage() && G.hasName())
      G.setName(G.getName() + RuntimeSuffix);
  for (const GlobalValue &G : Runtime->global_values())
    if (!G.isDeclaration() && !G.hasLocalLinkage() && isRoot(G, Program, Opts))
      request(Program, G);
  if (Error Failure = loadNeeded(*Runtime, Program))
    return Failure;
  if (Linker::linkModules(Program, std::move(Runtime), Linker::LinkOnlyNeeded))
    return createStringError("it conflicts with the program");
  return Error::success();
}

/// Names a function or a variable that mentions \p V, or gives "".
static std::string describeUser(const Value &V) {
  for (const User *U : V.users()) {
    const auto *I = dyn_cast<Instruction>(U);
    const GlobalValue *Owner = I ? I->getFunction() : dyn_cast<GlobalValue>(U);
    if (!Owner) {
      if (std::string Outer = describeUser(*U); !Outer.empty())
        return Outer;
      continue;
    }
    const StringRef File = getAttribute(*Owner, FileAttribute).getValueAsString();
    const StringRef Name = Owner->getName();
    const std::string Who = Name.starts_with("wa__future_") ? "a future" : "'" + Name.str() + "'";
    return (Who + (File.empty() ? "" : " in ") + File).str();
  }
  return "";
}

static void setLinkage(GlobalValue &G, bool IsExported) {
  const StringRef Name = G.getName();
  if (G.hasLocalLinkage() || G.hasAppendingLinkage() || Name.starts_with("wa__cpu_"))
    return;
  if (auto *Object = dyn_cast<GlobalObject>(&G))
    Object->setComdat(nullptr);

  const bool IsKernel = getAttribute(G, "wa-kernel").isValid();
  if (IsExported || (IsKernel && isGPU(*G.getParent())))
    return;
  if (IsKernel || Name == "main" || isDialectSupport(Name)) {
    G.setLinkage(GlobalValue::ExternalLinkage);
    setAttribute(G, SupportAttribute);
  } else if (isCopy(G)) {
    setAttribute(G, CopyAttribute);
  } else {
    G.setLinkage(GlobalValue::InternalLinkage);
  }
}

void warpasync::linkRuntime(Module &M, const Options &Opts) {
  StringSet<> Exported;
  if (!Opts.WholeProgram)
    for (const GlobalValue &G : M.global_values())
      if (defines(M, G.getName()) && G.getName() != "main")
        Exported.insert(G.getName());

  if (!Opts.RuntimePath.empty()) {
    if (Error Failure = link(M, Opts)) {
      M.getContext().emitError("cannot link the device runtime " + Opts.RuntimePath + ": " +
                               toString(std::move(Failure)));
      return;
    }
  }

  for (GlobalValue &G : make_early_inc_range(M.global_values())) {
    if (!G.isDeclaration()) {
      setLinkage(G, Exported.contains(G.getName()) || (Opts.WholeRuntime && !isCopy(G)));
    } else if (G.hasExternalWeakLinkage() && (Opts.WholeProgram || isGPU(M))) {
      G.replaceAllUsesWith(Constant::getNullValue(G.getType()));
      G.eraseFromParent();
    } else if (Opts.WholeProgram && !G.getName().starts_with("llvm.")) {
      setAttribute(G, UsedByAttribute, describeUser(G));
    }
  }
}
