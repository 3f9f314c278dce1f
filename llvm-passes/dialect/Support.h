//===- Support.h - Names and helpers that the dialect's passes share --------===//

#ifndef WARPASYNC_DIALECT_SUPPORT_H
#define WARPASYNC_DIALECT_SUPPORT_H

#include "warpasync/internal/abi.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

namespace warpasync {

/// Function attributes.
namespace attr {
inline constexpr llvm::StringLiteral Async = "wa-async", Thunk = "wa-thunk", Kernel = "wa-kernel",
                                     Runtime = "wa-runtime", Uniform = "wa-uniform",
                                     Invariant = "wa-invariant";
/// The function reads per-thread state, which a kernel that reaches it has to set up.
inline constexpr llvm::StringLiteral Context = "wa-context";
/// Only lane 0 ever runs the function.
inline constexpr llvm::StringLiteral OneLane = "wa-one-lane";
/// A flattened function that will be split. The value is its wa__call_kind.
inline constexpr llvm::StringLiteral Body = "wa-body";
/// A flattened function for block_on, whose locals have yet to be placed.
inline constexpr llvm::StringLiteral InPlace = "wa-in-place";
/// On a body: the name of the function that makes its frame; its name in the source; its lanes.
inline constexpr llvm::StringLiteral Ramp = "wa-ramp", Source = "wa-source", Lanes = "wa-lanes";
/// On a body's parameter: it points to this many bytes, which the ramp copies to the frame.
inline constexpr llvm::StringLiteral Bytes = "wa-bytes";
/// On a call: its wa__call_kind, and its place among the points of its function.
inline constexpr llvm::StringLiteral Kind = "wa-call", Key = "wa-key";
} // namespace attr

/// Instruction metadata.
namespace md {
/// On an async call: function, callee, file, line and the site that it was flattened into.
inline constexpr llvm::StringLiteral Site = "wa.site";
/// On a freeze: the whole group holds one value.
inline constexpr llvm::StringLiteral Uniform = "wa.uniform";
/// On a plain function's local, which no other lane may touch.
inline constexpr llvm::StringLiteral Private = "wa.private";
} // namespace md

/// Functions that have no definition: the passes replace each call.
namespace marker {
inline constexpr llvm::StringLiteral Call = "wa__mark_call", Point = "wa__mark_point",
                                     Lanes = "wa_lanes", Suspend = "wa__mark_suspend",
                                     Future = "wa__mark_future", InPlace = "wa__mark_in_place",
                                     InKernel = "wa__mark_in_kernel", CallSite = "wa__call_site";
/// void (): a barrier over the group. Tracking turns it into Barrier, which takes the mask.
inline constexpr llvm::StringLiteral Sync = "wa.sync", Barrier = "wa.barrier";
/// void (request, active lanes, site): the group suspends. void (): lanes that wait for it do.
inline constexpr llvm::StringLiteral Stop = "wa.stop", Wait = "wa.wait";
/// ptr (size, alignment): a __warp_shared local.
inline constexpr llvm::StringLiteral Shared = "wa.shared";
/// ptr (lanes): starts a blocking root, and gives the future that stands for it.
inline constexpr llvm::StringLiteral Block = "wa.block";
/// i32 (): the lanes with which a kernel starts.
inline constexpr llvm::StringLiteral KernelLanes = "wa.kernel.lanes";
} // namespace marker

/// A body's parameters: these, then those of the async function. Its ramp has all from BodyLanes.
enum BodyParameter : uint8_t { BodyFuture, BodyLanes, BodyResult, BodyFirstArgument };

/// WA__CALL_AWAIT, WA__CALL_FUTURE or WA__CALL_TEMPLATE: how the frames of \p Body are made.
wa__call_kind bodyKind(const llvm::Function &Body);

/// The ramp of \p Body, unless nothing called it.
llvm::Function *rampOf(const llvm::Function &Body);

/// The value of an attribute that holds a number.
uint64_t numberIn(llvm::Attribute Attribute);

/// The kind of a marked call, or nothing for a plain one.
std::optional<wa__call_kind> callKind(const llvm::CallBase &Call);

bool isCallTo(const llvm::Value *V, llvm::StringRef Name);
llvm::SmallVector<llvm::CallInst *> callsTo(llvm::Function &F, llvm::StringRef Name);
llvm::SmallVector<llvm::CallInst *> callsTo(llvm::Module &M, llvm::StringRef Name);

/// Inserts before an instruction or at a block's end, with a debug location where one is required.
class Builder : public llvm::IRBuilder<> {
public:
  explicit Builder(llvm::Instruction *Before);
  explicit Builder(llvm::BasicBlock *AtEnd);

  /// Calls a marker or a function of the runtime, declaring it if need be.
  llvm::CallInst *call(llvm::StringRef Name, llvm::Type *Result,
                       llvm::ArrayRef<llvm::Value *> Arguments = {});
  llvm::Value *offset(llvm::Value *Base, uint64_t Bytes);

private:
  void ensureLocation();
};

llvm::AllocaInst *createLocal(llvm::Function &F, llvm::Type *Type, const llvm::Twine &Name = "");

/// An empty function beside \p Model, for the same processor.
llvm::Function *createFunctionLike(llvm::Function &Model, llvm::FunctionType *Type,
                                   const llvm::Twine &Name);

/// Moves the body and name of \p Old to a function with one more parameter, which goes first or
/// last. Uses of \p Old stay as they are.
llvm::Function *addParameter(llvm::Function &Old, llvm::Type *Type, bool First, bool Variadic);

/// Replaces \p Old by a call of \p Callee that has \p Extra before its first \p Kept arguments, or
/// after them.
llvm::CallInst *addArgument(llvm::CallInst &Old, llvm::FunctionCallee Callee, llvm::Value *Extra,
                            bool First, unsigned Kept);

/// Promotes locals to registers without touching control flow, unless \p F is not to be optimised.
void promoteLocals(llvm::Function &F, llvm::FunctionAnalysisManager &FAM);

/// "FILE:LINE" of an async call, or the name of the function that makes any other.
std::string placeOf(const llvm::CallBase &Call);

/// Reports an error at the site of \p Call.
void reportAt(const llvm::CallBase &Call, const llvm::Twine &Message);

/// A module pass that has to run at every optimisation level.
template <typename Derived> struct RequiredPass : llvm::PassInfoMixin<Derived> {
  static bool isRequired() { return true; }

private:
  RequiredPass() = default;
  friend Derived;
};

#define WA_DIALECT_PASS(NAME, CLASS)                                                               \
  struct CLASS : RequiredPass<CLASS> {                                                             \
    CLASS() {}                                                                                     \
    static llvm::PreservedAnalyses run(llvm::Module &M, llvm::ModuleAnalysisManager &MAM);         \
  };
#include "Passes.def"

} // namespace warpasync

#endif
