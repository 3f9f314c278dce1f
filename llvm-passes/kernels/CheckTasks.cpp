//===- CheckTasks.cpp - Keep what belongs to a block out of tasks ---------===//
//
// A task may resume in another block, and shares each with strangers.
//
// Requires: the plugin's markers.
// Ensures:  an error for each block barrier, wa_block_memory() and use of a
//           __block_shared variable that main, or a task that anything starts,
//           reaches by direct calls. The runtime's own functions are exempt.
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Passes.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;
using namespace warpasync;

namespace {

class TaskChecker {
public:
  void run(Module &M);

private:
  void addStarted(Value *Future);
  void addCallee(const CallInst &Call, Function *Caller);
  void check(Function &F);
  void report(Function &F, const Twine &Place, const Twine &What);

  /// Each function that a task can run, and the first caller found; null for a task's own.
  MapVector<Function *, Function *> Callers;
};

} // namespace

void TaskChecker::addCallee(const CallInst &Call, Function *Caller) {
  auto *Callee = dyn_cast<Function>(Call.getCalledOperand()->stripPointerCastsAndAliases());
  if (const std::optional<MarkedCall> Marked = asMarkedCall(Call)) {
    if (Marked->Kind == WA__CALL_LAUNCH)
      return;
    Callee = Marked->Callee;
  }
  if (Callee)
    Callers.try_emplace(Callee, Caller);
}

/// Adds the function of a future that becomes a task, and those of its operands.
void TaskChecker::addStarted(Value *Future) {
  const auto *Call = dyn_cast<CallInst>(Future);
  if (!Call)
    return;
  const std::optional<MarkedCall> Marked = asMarkedCall(*Call);
  if (Marked && (Marked->Kind == WA__CALL_FUTURE || Marked->Kind == WA__CALL_TEMPLATE))
    addCallee(*Call, nullptr);
  else if (Call->getCalledOperand()->getName() != "wa__append_operand")
    return;
  for (Value *Argument : Call->args())
    addStarted(Argument);
}

void TaskChecker::report(Function &F, const Twine &Place, const Twine &What) {
  std::string Chain;
  for (Function *Step = &F; Step; Step = Callers.lookup(Step))
    if (!Step->hasFnAttribute("wa-thunk"))
      Chain.insert(0, Step->getName().split('.').first.str() + (Chain.empty() ? "" : " -> "));
  F.getContext().emitError(Place + ": " + What + " belongs to kernels, but a task uses it (" +
                           Chain + "); a task may move between blocks");
}

void TaskChecker::check(Function &F) {
  const bool IsExempt = F.hasFnAttribute("wa-runtime");
  SmallPtrSet<Constant *, 16> Seen;
  auto CheckVariable = [&](GlobalValue &G) {
    if (const auto *Variable = dyn_cast<GlobalVariable>(&G))
      if (const std::optional<StringRef> Place = blockSharedPlace(*Variable))
        report(F, *Place, "block-shared variable '" + G.getName() + "'");
  };
  for (Instruction &I : instructions(F)) {
    const auto *Call = dyn_cast<CallInst>(&I);
    if (Call)
      addCallee(*Call, &F);
    if (IsExempt)
      continue;
    const StringRef Name = Call ? Call->getCalledOperand()->getName() : "";
    if (Name == "wa__block_sync")
      report(F, placeInArguments(*Call, 0), "wa_block_sync()");
    else if (Name == "wa__block_memory")
      report(F, placeInArguments(*Call, 0), "wa_block_memory()");
    for (Value *Operand : I.operand_values())
      if (auto *C = dyn_cast<Constant>(Operand))
        forEachGlobalIn(C, Seen, CheckVariable);
  }
}

void TaskChecker::run(Module &M) {
  if (Function *Main = M.getFunction("main"))
    Callers.try_emplace(Main, nullptr);
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallInst>(&I)) {
        const std::optional<MarkedCall> Marked = asMarkedCall(*Call);
        if (Marked && Marked->Kind == WA__CALL_TEMPLATE)
          addStarted(Call);
        else if (Call->getCalledOperand()->getName() == "wa__spawn")
          addStarted(Call->getArgOperand(0));
      }
  for (size_t Next = 0; Next != Callers.size(); ++Next)
    check(*Callers.begin()[static_cast<ptrdiff_t>(Next)].first);
}

void warpasync::checkTasks(Module &M) { TaskChecker().run(M); }
