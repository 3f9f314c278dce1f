//===- Kernels.h - The passes that make kernels ---------------------------===//
//
// Each is a function of the whole program, with the device runtime linked in, in
// a file of the same name whose banner has its contract. Pipeline.cpp gives them
// their order and their names in `opt`.
//
//===----------------------------------------------------------------------===//

#ifndef WARPASYNC_KERNELS_H
#define WARPASYNC_KERNELS_H

#include "warpasync/internal/abi.h"

#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

#include <optional>

namespace warpasync {

// These run before the dialect's passes, so they change no control flow.
void checkTasks(llvm::Module &M);
void makeKernels(llvm::Module &M);
void packLaunches(llvm::Module &M);
void placeShared(llvm::Module &M);

void probeStacks(llvm::Module &M);
void dropUnusedSession(llvm::Module &M);

inline bool isKernelFunction(const llvm::Function &F) { return F.hasFnAttribute("wa-kernel"); }

/// "FILE:LINE" of the declaration, if \p G is __block_shared.
std::optional<llvm::StringRef> blockSharedPlace(const llvm::GlobalVariable &G);

/// "FILE:LINE" from the call's arguments \p FileIndex and the one after it.
std::string placeInArguments(const llvm::CallInst &Call, unsigned FileIndex);

/// A call through wa__mark_call().
struct MarkedCall {
  llvm::CallInst *Marker;
  llvm::Function *Callee; ///< Null for a pointer.
  wa__call_kind Kind;
};
std::optional<MarkedCall> asMarkedCall(const llvm::CallInst &Call);

/// Where a kernel's parameter lies among its packed arguments.
struct PackedParameter {
  llvm::Type *Type; ///< For a byval parameter, what it points to.
  uint64_t Offset;
  uint64_t Size;
};
llvm::SmallVector<PackedParameter> packParameters(const llvm::Function &Kernel);

} // namespace warpasync

#endif
