//===- Pipeline.cpp - From Clang's output to code for a back end ----------===//
//
// The order of all passes, and the names of all but the dialect's.
//
//===----------------------------------------------------------------------===//

#include "Pipeline.h"
#include "Dialect.h"
#include "Passes.h"
#include "kernels/Kernels.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;
using namespace warpasync;

namespace {

/// A function of the module as a required pass.
class Step : public PassInfoMixin<Step> {
public:
  explicit Step(std::function<void(Module &)> Action) : Action(std::move(Action)) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager & /*Analyses*/) {
    Action(M);
    return PreservedAnalyses::none();
  }

private:
  std::function<void(Module &)> Action;
};

/// Runs passes until one reports an error. It then empties the module, since Clang would go on to
/// generate code for it.
class UntilError : public ModulePassManager {
public:
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): passes dispatch statically.
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Analyses) {
    const PassInstrumentation Hooks = Analyses.getResult<PassInstrumentationAnalysis>(M);
    for (auto &Pass : Passes) {
      if (hasFailed(M))
        break;
      if (!Hooks.runBeforePass<Module>(*Pass, M))
        continue;
      const PreservedAnalyses Preserved = Pass->run(M, Analyses);
      Analyses.invalidate(M, Preserved);
      Hooks.runAfterPass<Module>(*Pass, M, Preserved);
    }
    if (hasFailed(M))
      clear(M);
    return PreservedAnalyses::none();
  }

private:
  static bool hasFailed(const Module &M) { return M.getContext().getDiagHandlerPtr()->HasErrors; }

  static void clear(Module &M) {
    M.dropAllReferences();
    for (GlobalValue &G : make_early_inc_range(M.global_values())) {
      G.replaceAllUsesWith(PoisonValue::get(G.getType()));
      G.eraseFromParent();
    }
  }
};

} // namespace

/// Unlike LLVM's pass, this one does not abort.
static void verify(Module &M) {
  std::string Problems;
  raw_string_ostream Stream(Problems);
  if (verifyModule(M, &Stream))
    M.getContext().emitError("internal error: warpasync made invalid code: " + Problems);
}

static void markForSanitizer(Module &M) {
  for (Function &F : M)
    if (!F.isDeclaration())
      F.addFnAttr(Attribute::SanitizeAddress);
}

static void addStages(ModulePassManager &MPM, PassBuilder &PB, const Options &Opts) {
  auto Add = [&](std::initializer_list<void (*)(Module &)> Actions) {
    for (auto *Action : Actions)
      MPM.addPass(Step(Action));
  };
  auto AddLLVM = [&](StringRef Names) { cantFail(PB.parsePassPipeline(MPM, Names)); };

  Add({readAnnotations, routeLibraryCalls});
  MPM.addPass(Step([Opts](Module &M) { linkRuntime(M, Opts); }));
  Add({collectConstructors, resolveAliases});
  AddLLVM("globaldce");
  Add({retargetMaths, readScopes, expandComputedGoto, matchCalls, unifyAttributes});
  if (Opts.SanitizeAddress)
    Add({markForSanitizer});
  if (Opts.StopAfter == "link")
    return;

  Add({checkTasks, makeKernels, packLaunches, placeShared});
  if (Opts.StopAfter == "kernels")
    return;

  addDialectLowering(MPM);
  Add({unifyAttributes});
  if (Opts.StopAfter == "dialect")
    return;

  if (Opts.AfterDialect)
    MPM.addPass(Step(Opts.AfterDialect));
  Add({verify, limitInlining});
  // Only a target machine for NVPTX knows this one.
  consumeError(PB.parsePassPipeline(MPM, "function(nvvm-intr-range)"));
  MPM.addPass(
      PB.buildModuleSimplificationPipeline(OptimizationLevel::O2, ThinOrFullLTOPhase::None));
  if (Opts.StopAfter == "simplify")
    return;

  addStateMachines(MPM);
  if (Opts.StopAfter == "split")
    return;

  Add({probeStacks, releaseSupport, unifyAttributes, verify});
  AddLLVM("globaldce,always-inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,"
          "simplifycfg),globaldce");
  MPM.addPass(PB.buildModuleOptimizationPipeline(OptimizationLevel::O2, ThinOrFullLTOPhase::None));
  if (Opts.StopAfter == "optimise")
    return;

  Add({matchCalls, expandPointerMasks, routeCopies, dropUnusedSession});
  AddLLVM("globaldce");
  if (Opts.WholeProgram)
    Add({checkUndefined});
  Add({restoreAtomics, pinFloatBits, padShared, deferInitialisers});
  if (Opts.BeforeSizing)
    MPM.addPass(Step(Opts.BeforeSizing));
  Add({sizeStack, keepLineTables, fixNames});
  if (Opts.SanitizeAddress) {
    Add({markForSanitizer});
    AddLLVM("asan");
  }
  Add({verify});
}

void warpasync::addWholePipeline(ModulePassManager &MPM, PassBuilder &PB, const Options &Opts) {
  UntilError Whole;
  addStages(Whole, PB, Opts);
  MPM.addPass(std::move(Whole));
}

/// Reads "NAME" or "NAME<whole;runtime=PATH;stop-after=STAGE>", where each parameter is optional.
static std::optional<Options> parseOptions(StringRef Text, StringRef Name) {
  if (!Text.consume_front(Name) ||
      (!Text.empty() && !(Text.consume_front("<") && Text.consume_back(">"))))
    return std::nullopt;
  Options Opts;
  SmallVector<StringRef> Parameters;
  Text.split(Parameters, ';', -1, /*KeepEmpty=*/false);
  for (StringRef Parameter : Parameters) {
    if (Parameter == "whole")
      Opts.WholeProgram = true;
    else if (Parameter.consume_front("runtime="))
      Opts.RuntimePath = Parameter;
    else if (Parameter.consume_front("stop-after=") && is_contained(StageNames, Parameter))
      Opts.StopAfter = Parameter;
    else
      return std::nullopt;
  }
  return Opts;
}

static bool addByName(StringRef Name, ModulePassManager &MPM, PassBuilder &PB) {
  static const StringMap<void (*)(Module &)> Steps = {
      {"wa-read-annotations", readAnnotations},
      {"wa-route-library-calls", routeLibraryCalls},
      {"wa-collect-constructors", collectConstructors},
      {"wa-resolve-aliases", resolveAliases},
      {"wa-retarget-maths", retargetMaths},
      {"wa-read-scopes", readScopes},
      {"wa-expand-computed-goto", expandComputedGoto},
      {"wa-match-calls", matchCalls},
      {"wa-unify-attributes", unifyAttributes},
      {"wa-check-tasks", checkTasks},
      {"wa-make-kernels", makeKernels},
      {"wa-pack-launches", packLaunches},
      {"wa-place-shared", placeShared},
      {"wa-limit-inlining", limitInlining},
      {"wa-probe-stacks", probeStacks},
      {"wa-release-support", releaseSupport},
      {"wa-drop-unused-session", dropUnusedSession},
      {"wa-check-undefined", checkUndefined},
      {"wa-route-copies", routeCopies},
      {"wa-restore-atomics", restoreAtomics},
      {"wa-pin-float-bits", pinFloatBits},
      {"wa-expand-pointer-masks", expandPointerMasks},
      {"wa-pad-shared", padShared},
      {"wa-defer-initialisers", deferInitialisers},
      {"wa-size-stack", sizeStack},
      {"wa-keep-line-tables", keepLineTables},
      {"wa-fix-names", fixNames},
  };
  if (auto *Action = Steps.lookup(Name))
    MPM.addPass(Step(Action));
  else if (const std::optional<Options> Link = parseOptions(Name, "wa-link-runtime"))
    MPM.addPass(Step([Opts = *Link](Module &M) { linkRuntime(M, Opts); }));
  else if (const std::optional<Options> Whole = parseOptions(Name, "wa-pipeline"))
    addWholePipeline(MPM, PB, *Whole);
  else
    return false;
  return true;
}

void warpasync::registerPasses(PassBuilder &PB) {
  registerDialectPasses(PB);
  PB.registerPipelineParsingCallback(
      [&PB](StringRef Name, ModulePassManager &MPM, ArrayRef<PassBuilder::PipelineElement>) {
        return addByName(Name, MPM, PB);
      });
}
