//===- Flatten.cpp - Inline awaited calls into the root of each future ------===//
//
// A root is a copy of an async function with its awaits inlined. There are two
// sorts. A *body* will be split, and its *ramp*, only declared here, makes its
// frame. A *blocking* root serves block_on: it is a plain function that waits in
// place. An await that is recursive, indirect or over budget calls its callee's
// ramp, and awaits the runtime's wa__call() of that frame.
//
// Requires: wa-read-markers, wa-pack-variadics.
// Ensures:  no async function or call is left; an async function's address is
//           its ramp's; each root's points are keyed in execution order.
//===----------------------------------------------------------------------===//

#include "Passes.h"
#include "Support.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include <deque>
#include <map>

using namespace llvm;
using namespace warpasync;

namespace {

/// The most instructions that a root takes in. Each function is a root at most twice, so the whole
/// program grows linearly.
constexpr uint64_t Budget = 4000;

/// A callee with several callers is copied only up to this size. A larger one can afford a frame.
constexpr uint64_t Cheap = 500;

/// The keys of the calls that lead from a root to a point, and then the point's own.
using Path = SmallVector<unsigned, 4>;

class Flattener {
public:
  Flattener(Module &M, FunctionAnalysisManager &FAM) : M(M), FAM(FAM) {}
  void run();

private:
  struct Await {
    CallInst *Call;
    Path Where;
  };
  struct Root {
    Function *F;
    uint64_t Spent = 0;
    std::deque<Await> Awaits;
    std::map<Path, SmallVector<CallInst *, 1>> Points;
  };

  void measure();
  Function *rampFor(Function &Async, wa__call_kind Kind);
  Function *createBody(Function &Async, wa__call_kind Kind);
  Function *blockingRootOf(Function &Async, MDNode *Site, bool InKernel);
  CallInst *callRamp(CallInst &Call, Value *Result);
  CallInst *giveFrame(CallInst &Call);
  void lowerStarts(Function &F);
  bool shouldInline(const Root &R, const Await &A) const;
  void adopt(Root &R, CallInst &Call, Path Where, MDNode *Caller);
  void flatten(Function &F);
  void resolveMarkers(Function &F);
  Constant *siteFor(const MDNode *Site);

  Module &M;
  FunctionAnalysisManager &FAM;
  DenseMap<const Function *, uint64_t> Costs; ///< Instructions once flattened.
  SmallPtrSet<const Function *, 8> Recursive, IsRamp;
  DenseMap<Function *, Function *> Ramps;
  DenseMap<std::tuple<Function *, MDNode *, unsigned>, Function *> BlockingRoots;
  SmallPtrSet<const Function *, 8> KernelRoots;   ///< The blocking roots that no task runs.
  DenseMap<const Function *, MDNode *> RootSites; ///< For blocking roots that serve one call.
  DenseMap<const MDNode *, Constant *> Sites;
  StringMap<Constant *> Strings;
  SmallVector<Function *> Roots; ///< Not flattened yet.
};

} // namespace

static bool isAsync(const Function &F) { return F.hasFnAttribute(attr::Async); }

/// A ramp takes the group, where to put the result, and the arguments. It returns the frame.
static FunctionType *rampType(FunctionType *Async) {
  Type *Pointer = PointerType::getUnqual(Async->getContext());
  SmallVector<Type *> Parameters{Type::getInt32Ty(Async->getContext()), Pointer};
  append_range(Parameters, Async->params());
  return FunctionType::get(Pointer, Parameters, false);
}

/// How a remark names the frame of \p Async. A thunk stands for the one call that it makes.
static std::string describe(Function &Async) {
  if (Async.hasFnAttribute(attr::Thunk))
    for (Instruction &I : instructions(Async))
      if (auto *Call = dyn_cast<CallInst>(&I); Call && callKind(*Call) == WA__CALL_AWAIT)
        return Call->hasMetadata(md::Site)
                   ? placeOf(*Call) + ": the future of '" +
                         cast<MDString>(Call->getMetadata(md::Site)->getOperand(1))
                             ->getString()
                             .str() +
                         "'"
                   : "a future of the runtime's";
  return ("'" + Async.getName().split('.').first + "'").str();
}

void Flattener::measure() {
  CallGraph Graph(M);
  // Every function is a start, as the graph's own root reaches only the external ones.
  for (Function &F : M)
    if (isAsync(F))
      Graph.getExternalCallingNode()->addCalledFunction(nullptr, Graph[&F]);
  for (auto Component = scc_begin(&Graph); !Component.isAtEnd(); ++Component)
    for (const CallGraphNode *Node : *Component) {
      Function *F = Node->getFunction();
      if (!F || !isAsync(*F))
        continue;
      if (Component.hasCycle())
        Recursive.insert(F);
      uint64_t Cost = F->getInstructionCount();
      for (Instruction &I : instructions(*F))
        if (auto *Call = dyn_cast<CallInst>(&I); Call && callKind(*Call) == WA__CALL_AWAIT)
          if (const Function *Callee = Call->getCalledFunction();
              Callee && !Recursive.contains(Callee) && Costs.lookup(Callee) <= Cheap &&
              !(Callee->hasFnAttribute(Attribute::NoInline) && !Callee->hasOptNone()))
            Cost += Costs.lookup(Callee);
      Costs[F] = Cost;
    }
}

Function *Flattener::createBody(Function &Async, wa__call_kind Kind) {
  LLVMContext &Context = M.getContext();
  SmallVector<Type *> Parameters{PointerType::getUnqual(Context)};
  append_range(Parameters, rampType(Async.getFunctionType())->params());
  Function *Body =
      createFunctionLike(Async, FunctionType::get(Type::getVoidTy(Context), Parameters, false),
                         Async.getName() + ".body");
  ValueToValueMapTy Map;
  for (Argument &Parameter : Async.args())
    Map[&Parameter] = Body->getArg(BodyFirstArgument + Parameter.getArgNo());
  SmallVector<ReturnInst *> Returns;
  CloneFunctionInto(Body, &Async, Map, CloneFunctionChangeType::GlobalChanges, Returns);
  Body->setVisibility(GlobalValue::DefaultVisibility);
  Body->setAttributes(AttributeList::get(Context, Async.getAttributes().getFnAttrs(), {}, {}));
  for (auto Dropped : {Attribute::AlwaysInline, Attribute::AllocSize})
    Body->removeFnAttr(Dropped);
  Body->removeFnAttr(attr::Async);
  Body->addFnAttr(Attribute::NoInline);
  Body->addFnAttr(attr::Body, std::to_string(Kind));
  Body->addFnAttr(attr::Source, describe(Async));

  for (ReturnInst *Return : Returns) {
    Builder B(Return);
    if (Value *Result = Return->getReturnValue())
      B.CreateStore(Result, Body->getArg(BodyResult));
    B.CreateRetVoid();
    Return->eraseFromParent();
  }
  for (Argument &Parameter : Async.args()) {
    Type *Copied = Parameter.getParamByValType();
    if (!Copied)
      continue;
    Argument *Bytes = Body->getArg(BodyFirstArgument + Parameter.getArgNo());
    uint64_t Size = M.getDataLayout().getTypeAllocSize(Copied);
    Align Alignment = Parameter.getParamAlign().value_or(M.getDataLayout().getABITypeAlign(Copied));
    Bytes->addAttr(Attribute::get(Context, attr::Bytes, std::to_string(Size)));
    Bytes->addAttr(Attribute::getWithAlignment(Context, Alignment));
    if (Kind != WA__CALL_TEMPLATE)
      continue;
    // A template holds one copy, and each lane may change its own.
    AllocaInst *Own = createLocal(*Body, Copied);
    Own->setAlignment(Alignment);
    Bytes->replaceAllUsesWith(Own);
    Builder(&*Body->getEntryBlock().getFirstNonPHIOrDbgOrAlloca())
        .CreateMemCpy(Own, Alignment, Bytes, Alignment, Size);
  }
  Roots.push_back(Body);
  return Body;
}

Function *Flattener::rampFor(Function &Async, wa__call_kind Kind) {
  if (Function *Known = Ramps.lookup(&Async))
    return Known;
  Function *Ramp =
      createFunctionLike(Async, rampType(Async.getFunctionType()), Async.getName() + ".ramp");
  if (!Async.isDeclaration())
    createBody(Async, Kind)->addFnAttr(attr::Ramp, Ramp->getName());
  else if (Async.hasFnAttribute(UsedByAttribute))
    Ramp->addFnAttr(Async.getFnAttribute(UsedByAttribute));
  IsRamp.insert(Ramp);
  return Ramps[&Async] = Ramp;
}

/// Whether \p Async is one of the runtime's that report their caller's file and line.
static bool wantsSite(const Function &Async) {
  return any_of(instructions(Async), [](const Instruction &I) {
    const auto *Call = dyn_cast<CallInst>(&I);
    if (!Call || !Call->getCalledFunction() || Call->hasMetadata(md::Site))
      return false;
    return isCallTo(Call, marker::CallSite) ||
           (callKind(*Call) == WA__CALL_AWAIT && wantsSite(*Call->getCalledFunction()));
  });
}

Function *Flattener::blockingRootOf(Function &Async, MDNode *Site, bool InKernel) {
  if (!wantsSite(Async))
    Site = nullptr;
  if (Function *Known = BlockingRoots.lookup({&Async, Site, InKernel}))
    return Known;
  ValueToValueMapTy Map;
  Function *Root = CloneFunction(&Async, Map);
  Root->setName(Async.getName() + ".blocking");
  Root->setLinkage(GlobalValue::InternalLinkage);
  Root->removeFnAttr(attr::Async);
  Root->addFnAttr(attr::InPlace);
  // A by-value parameter is a local too, so it has to be able to move to shared memory.
  for (Argument &Parameter : Root->args())
    if (Type *Copied = Parameter.getParamByValType()) {
      AllocaInst *Own = createLocal(*Root, Copied);
      Own->setAlignment(Parameter.getParamAlign().value_or(Own->getAlign()));
      Parameter.replaceAllUsesWith(Own);
      Builder(&*Root->getEntryBlock().getFirstNonPHIOrDbgOrAlloca())
          .CreateMemCpy(Own, Own->getAlign(), &Parameter, Own->getAlign(),
                        M.getDataLayout().getTypeAllocSize(Copied));
    }
  Roots.push_back(Root);
  RootSites[Root] = Site;
  if (InKernel)
    KernelRoots.insert(Root);
  return BlockingRoots[{&Async, Site, InKernel}] = Root;
}

CallInst *Flattener::callRamp(CallInst &Call, Value *Result) {
  Builder B(&Call);
  Value *Ramp = Call.getCalledOperand();
  // A call through a pointer that turned out to be constant names a ramp already.
  if (auto *Callee = dyn_cast<Function>(Ramp); Callee && !IsRamp.contains(Callee)) {
    wa__call_kind Kind = callKind(Call).value_or(WA__CALL_AWAIT);
    Ramp = rampFor(*Callee, Kind == WA__CALL_BLOCK_ON ? WA__CALL_AWAIT : Kind);
  }
  SmallVector<Value *> Arguments{B.call(marker::Lanes, B.getInt32Ty()),
                                 Result ? Result : ConstantPointerNull::get(B.getPtrTy())};
  append_range(Arguments, Call.args());
  CallInst *Frame = B.CreateCall(rampType(Call.getFunctionType()), Ramp, Arguments);
  Frame->setConvergent();
  return Frame;
}

/// Runs the callee of \p Call in a frame of its own. Returns the await that stands for it.
CallInst *Flattener::giveFrame(CallInst &Call) {
  Builder B(&Call);
  AllocaInst *Result = nullptr;
  if (!Call.getType()->isVoidTy()) {
    Result = createLocal(*Call.getFunction(), Call.getType(), "result");
    B.CreateLifetimeStart(Result);
  }
  CallInst *Await = B.call("wa__call", B.getVoidTy(), {callRamp(Call, Result)});
  Await->setAttributes(
      AttributeList::get(M.getContext(), Call.getAttributes().getFnAttrs(), {}, {}));
  Await->removeFnAttr(Attribute::NoInline);
  Await->copyMetadata(Call, M.getMDKindID(md::Site));
  if (Result) {
    Call.replaceAllUsesWith(B.CreateLoad(Call.getType(), Result));
    B.CreateLifetimeEnd(Result);
  }
  Call.eraseFromParent();
  return Await;
}

/// An await or block_on of the user's orders memory within the group, before and after.
static void addBarriers(CallInst &Call) {
  if (Call.hasMetadata(md::Site))
    for (Instruction *Before : {static_cast<Instruction *>(&Call), Call.getNextNode()}) {
      Builder B(Before);
      B.call(marker::Sync, B.getVoidTy());
    }
}

/// Lowers the calls in \p F that start a root: futures and block_on.
void Flattener::lowerStarts(Function &F) {
  SmallVector<CallInst *> Calls;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallInst>(&I); Call && callKind(*Call))
      Calls.push_back(Call);
  for (CallInst *Call : Calls) {
    if (callKind(*Call) != WA__CALL_BLOCK_ON) {
      Call->replaceAllUsesWith(callRamp(*Call, nullptr));
      Call->eraseFromParent();
      continue;
    }
    const Function *Callee = Call->getCalledFunction();
    if (!Callee || Callee->isDeclaration() || Recursive.contains(Callee))
      Call = giveFrame(*Call);
    if (!Call->getCalledFunction()->isDeclaration())
      Call->setCalledFunction(
          blockingRootOf(*Call->getCalledFunction(), Call->getMetadata(md::Site),
                         F.hasFnAttribute(attr::Kernel) || KernelRoots.contains(&F)));
    Call->removeFnAttr(attr::Kind);
  }
}

bool Flattener::shouldInline(const Root &R, const Await &A) const {
  const Function *Callee = A.Call->getCalledFunction();
  if (!Callee || Callee->isDeclaration())
    return false;
  // A thunk tries harder to take in its callee, as its own frame would be waste.
  bool First = R.F->hasFnAttribute(attr::Thunk) && A.Where.size() == 1;
  if (Recursive.contains(Callee) && !First)
    return false;
  if (Callee->hasFnAttribute(Attribute::AlwaysInline))
    return true;
  // The debugger would lose the callee's lines or locals. -O0 also implies noinline.
  if ((Callee->getSubprogram() && !R.F->getSubprogram()) ||
      (Callee->hasOptNone() ? !R.F->hasOptNone() : Callee->hasFnAttribute(Attribute::NoInline)))
    return false;
  if (Callee->hasOneUse())
    return R.Spent + Callee->getInstructionCount() <= 4 * Budget;
  // A frame in a kernel's loop costs far more than one in a task, which has an executor around it.
  uint64_t Cost = Costs.lookup(Callee);
  uint64_t Most = R.F->hasFnAttribute(attr::InPlace) ? Budget : First ? 2 * Cheap : Cheap;
  return Cost <= Most && R.Spent + Cost <= Budget;
}

/// Takes note of a call that came to a root through the awaits \p Where, the last at \p Caller.
void Flattener::adopt(Root &R, CallInst &Call, Path Where, MDNode *Caller) {
  if (isCallTo(&Call, marker::Point)) {
    Where.push_back(cast<ConstantInt>(Call.getArgOperand(1))->getZExtValue());
    R.Points[Where].push_back(&Call);
    return;
  }
  MDNode *Site = Call.getMetadata(md::Site);
  if (Site && Caller) {
    SmallVector<Metadata *> Fields(Site->operands());
    Fields.back() = Caller;
    Call.setMetadata(md::Site, MDNode::get(M.getContext(), Fields));
  } else if (Caller && (callKind(Call) || isCallTo(&Call, marker::Suspend) ||
                        isCallTo(&Call, marker::CallSite))) {
    Call.setMetadata(md::Site, Caller);
  }
  if (callKind(Call) == WA__CALL_AWAIT) {
    Where.push_back(numberIn(Call.getFnAttr(attr::Key)));
    R.Awaits.push_back({&Call, std::move(Where)});
  }
}

void Flattener::flatten(Function &F) {
  Root R{&F, 0, {}, {}};
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallInst>(&I))
      adopt(R, *Call, {}, RootSites.lookup(&F));
  for (; !R.Awaits.empty(); R.Awaits.pop_front()) {
    Await A = R.Awaits.front();
    const Function *Callee = A.Call->getCalledFunction();
    if (Callee && Callee->hasFnAttribute(attr::Uniform) && !A.Call->use_empty()) {
      auto *Same = new FreezeInst(A.Call, "", std::next(A.Call->getIterator()));
      A.Call->replaceUsesWithIf(Same, [&](Use &U) { return U.getUser() != Same; });
      Same->setMetadata(md::Uniform, MDNode::get(M.getContext(), {}));
    }
    if (!shouldInline(R, A))
      A.Call = giveFrame(*A.Call);
    MDNode *Site = A.Call->getMetadata(md::Site);
    R.Spent += A.Call->getCalledFunction()->getInstructionCount();
    InlineFunctionInfo Info;
    if (InlineResult Done = InlineFunction(*A.Call, Info); !Done.isSuccess()) {
      reportAt(*A.Call, Twine("this await cannot be compiled: ") + Done.getFailureReason());
      A.Call->removeFnAttr(attr::Kind);
    }
    for (CallBase *Inlined : Info.InlinedCallSites)
      if (auto *Call = dyn_cast<CallInst>(Inlined))
        adopt(R, *Call, A.Where, Site);
  }
  unsigned Key = 0;
  for (auto &[Where, Points] : R.Points) {
    ++Key;
    for (CallInst *Point : Points)
      Point->setArgOperand(1, ConstantInt::get(Point->getArgOperand(1)->getType(), Key));
  }
}

/// The runtime's `struct wa__site` for \p Site.
Constant *Flattener::siteFor(const MDNode *Site) {
  if (!Site)
    return ConstantPointerNull::get(PointerType::getUnqual(M.getContext()));
  if (Constant *Known = Sites.lookup(Site))
    return Known;
  auto Define = [&](Constant *Value) {
    auto *Global = new GlobalVariable(M, Value->getType(), true, GlobalValue::PrivateLinkage, Value,
                                      "wa.site");
    Global->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
    return Global;
  };
  SmallVector<Constant *> Fields;
  for (unsigned I = 0; I != 3; ++I) {
    StringRef Text = cast<MDString>(Site->getOperand(I))->getString();
    Constant *&String = Strings[Text];
    if (!String)
      String = Define(ConstantDataArray::getString(M.getContext(), Text));
    Fields.push_back(String);
  }
  Fields.push_back(siteFor(cast_or_null<MDNode>(Site->getOperand(4))));
  Fields.push_back(mdconst::extract<Constant>(Site->getOperand(3)));
  return Sites[Site] = Define(ConstantStruct::getAnon(Fields));
}

static void replaceCall(CallInst &Call, Value *By) {
  Call.replaceAllUsesWith(By);
  Call.eraseFromParent();
}

/// Answers what the runtime's async functions ask about the root that they are in.
void Flattener::resolveMarkers(Function &F) {
  bool InPlace = F.hasFnAttribute(attr::InPlace);
  for (CallInst *Call : callsTo(F, marker::InPlace))
    replaceCall(*Call, ConstantInt::getBool(Call->getType(), InPlace));
  for (CallInst *Call : callsTo(F, marker::InKernel))
    replaceCall(*Call, ConstantInt::getBool(Call->getType(), KernelRoots.contains(&F)));
  removeUnreachableBlocks(F);
  for (CallInst *Call : callsTo(F, marker::CallSite))
    replaceCall(*Call, siteFor(Call->getMetadata(md::Site)));
  for (CallInst *Call : callsTo(F, marker::Suspend)) {
    Builder B(Call);
    B.call(marker::Stop, B.getVoidTy(),
           {Call->getArgOperand(0), B.call(marker::Lanes, B.getInt32Ty()),
            siteFor(Call->getMetadata(md::Site))});
    Call->eraseFromParent();
  }
  if (!InPlace)
    for (CallInst *Call : callsTo(F, marker::Future))
      replaceCall(*Call, F.getArg(BodyFuture));
  promoteLocals(F, FAM);
  if (!InPlace)
    return;
  // Its locals are placed once it is optimised. Without any, it can join its caller at once.
  if (callsTo(F, marker::Future).empty() && callsTo(F, marker::Shared).empty() &&
      none_of(instructions(F), IsaPred<AllocaInst>)) {
    F.removeFnAttr(attr::InPlace);
    return;
  }
  F.removeFnAttr(Attribute::AlwaysInline);
  F.addFnAttr(Attribute::NoInline);
  Builder B(&*F.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value *Future = B.call(marker::Block, B.getPtrTy(), {B.call(marker::Lanes, B.getInt32Ty())});
  for (CallInst *Call : callsTo(F, marker::Future))
    replaceCall(*Call, Future);
}

void Flattener::run() {
  SmallVector<Function *> Asyncs, Plain;
  for (Function &F : M) {
    (isAsync(F) ? Asyncs : Plain).push_back(&F);
    if (isAsync(F) && !F.isDeclaration())
      promoteLocals(F, FAM);
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallInst>(&I))
        if (auto Kind = callKind(*Call);
            Kind == WA__CALL_BLOCK_ON || (Kind == WA__CALL_AWAIT && !F.hasFnAttribute(attr::Thunk)))
          addBarriers(*Call);
  }
  measure();

  auto IsAddress = [](const Use &U) {
    const auto *Call = dyn_cast<CallBase>(U.getUser());
    return !Call || !Call->isCallee(&U);
  };
  bool HasMain = M.getFunction("main") != nullptr;
  for (Function *F : Asyncs) {
    F->removeDeadConstantUsers();
    // A file without main is a library, whose async functions are there to be seen.
    bool Exported = !HasMain && !F->isDeclaration() && !F->hasLocalLinkage() &&
                    !F->hasFnAttribute(attr::Runtime);
    if (Exported || any_of(F->uses(), IsAddress))
      F->replaceUsesWithIf(rampFor(*F, WA__CALL_AWAIT), IsAddress);
  }
  for (Function *F : Plain)
    lowerStarts(*F);
  while (!Roots.empty()) {
    Function *F = Roots.pop_back_val();
    flatten(*F);
    resolveMarkers(*F);
    lowerStarts(*F);
  }
  for (Function *F : Asyncs)
    F->dropAllReferences();
  for (Function *F : Asyncs) {
    F->replaceAllUsesWith(PoisonValue::get(F->getType()));
    F->eraseFromParent();
  }
}

PreservedAnalyses FlattenPass::run(Module &M, ModuleAnalysisManager &MAM) {
  Flattener(M, MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager()).run();
  return PreservedAnalyses::none();
}
