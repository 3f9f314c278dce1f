//===- Passes.h - The passes that link and legalise -----------------------===//
//
// Each is a function of the module, in a file of the same name whose banner has
// its contract. Pipeline.cpp gives them their order and their names in `opt`.
//
//===----------------------------------------------------------------------===//

#ifndef WARPASYNC_PASSES_H
#define WARPASYNC_PASSES_H

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

namespace warpasync {

struct Options;

void readAnnotations(llvm::Module &M);

// Linking.
void linkRuntime(llvm::Module &M, const Options &Opts);
void routeLibraryCalls(llvm::Module &M);
void routeLibraryCalls(llvm::Function &F);
void collectConstructors(llvm::Module &M);
void resolveAliases(llvm::Module &M);
void retargetMaths(llvm::Module &M);
void readScopes(llvm::Module &M);
void expandComputedGoto(llvm::Module &M);
void matchCalls(llvm::Module &M);
void unifyAttributes(llvm::Module &M);
void limitInlining(llvm::Module &M);
void releaseSupport(llvm::Module &M);
void checkUndefined(llvm::Module &M);

// Legalising.
void routeCopies(llvm::Module &M);
void restoreAtomics(llvm::Module &M);
void pinFloatBits(llvm::Module &M);
void padShared(llvm::Module &M);
void expandPointerMasks(llvm::Module &M);
void deferInitialisers(llvm::Module &M);
void fixNames(llvm::Module &M);
void sizeStack(llvm::Module &M);
void keepLineTables(llvm::Module &M);

/// Marks a symbol that is external only so that a later pass can still add uses of it.
inline constexpr llvm::StringLiteral SupportAttribute = "wa-support";

/// The same for memcpy, memmove and memset, which routeCopies needs at the very end.
inline constexpr llvm::StringLiteral CopyAttribute = "wa-copy";

/// On a declaration that the whole program fails to define: who needs it.
inline constexpr llvm::StringLiteral UsedByAttribute = "wa-used-by";

/// On a function: the source file that defines it.
inline constexpr llvm::StringLiteral FileAttribute = "wa-file";

/// Ends the name of each of the runtime's static symbols, which is thus the same in every program.
inline constexpr llvm::StringLiteral RuntimeSuffix = ".rt";

/// System scope until restoreAtomics, since Clang gives LLVM's own to every atomic.
inline constexpr llvm::StringLiteral SystemScope = "wa-system";

inline bool isGPU(const llvm::Module &M) { return M.getTargetTriple().isNVPTX(); }

/// A string attribute of a function or a variable; invalid if there is none.
inline llvm::Attribute getAttribute(const llvm::GlobalValue &G, llvm::StringRef Name) {
  if (const auto *F = llvm::dyn_cast<llvm::Function>(&G))
    return F->getFnAttribute(Name);
  if (const auto *V = llvm::dyn_cast<llvm::GlobalVariable>(&G))
    return V->getAttribute(Name);
  return {};
}

inline void setAttribute(llvm::GlobalValue &G, llvm::StringRef Name, llvm::StringRef Value = "") {
  if (auto *F = llvm::dyn_cast<llvm::Function>(&G))
    F->addFnAttr(Name, Value);
  else if (auto *V = llvm::dyn_cast<llvm::GlobalVariable>(&G))
    V->addAttribute(Name, Value);
}

/// Calls \p Visit for the globals that \p Root mentions, without looking into them. Constants in
/// \p Seen are skipped.
inline void forEachGlobalIn(llvm::Constant *Root, llvm::SmallPtrSetImpl<llvm::Constant *> &Seen,
                            llvm::function_ref<void(llvm::GlobalValue &)> Visit) {
  llvm::SmallVector<llvm::Constant *> Work = {Root};
  while (!Work.empty()) {
    llvm::Constant *C = Work.pop_back_val();
    if (llvm::isa<llvm::ConstantData>(C) || !Seen.insert(C).second)
      continue;
    if (auto *G = llvm::dyn_cast<llvm::GlobalValue>(C))
      Visit(*G);
    else
      for (llvm::Value *Operand : C->operand_values())
        if (auto *Part = llvm::dyn_cast<llvm::Constant>(Operand))
          Work.push_back(Part);
  }
}

/// The same for all that the definition of \p G mentions: its initialiser, or its code.
inline void forEachMention(llvm::GlobalValue &G, llvm::SmallPtrSetImpl<llvm::Constant *> &Seen,
                           llvm::function_ref<void(llvm::GlobalValue &)> Visit) {
  auto Follow = [&](llvm::User &U) {
    for (llvm::Value *Operand : U.operand_values())
      if (auto *C = llvm::dyn_cast<llvm::Constant>(Operand))
        forEachGlobalIn(C, Seen, Visit);
  };
  Follow(G);
  if (auto *F = llvm::dyn_cast<llvm::Function>(&G))
    for (llvm::Instruction &I : llvm::instructions(*F))
      Follow(I);
}

} // namespace warpasync

#endif
