//===- Prebuilt.h - The part of the runtime that is compiled once -----------===//
//
// Most of a small program is the runtime's noinline functions, the *entries*.
// They are optimised and compiled when warpasync is built. A program defines
// their *imports*: the variables, and the functions whose code or address is
// its own.
//
//===----------------------------------------------------------------------===//

#ifndef WARPASYNC_PREBUILT_H
#define WARPASYNC_PREBUILT_H

#include "llvm/IR/Module.h"

namespace warpasync {

/// On an entry or an import of the prebuilt module: its name in a program, before the final one.
inline constexpr llvm::StringLiteral PrebuiltAttribute = "wa-prebuilt";

/// Pairs of a function's name and its structural hash after the dialect's passes.
inline constexpr llvm::StringLiteral HashesMetadata = "wa.hashes";

/// Reduces the whole runtime, after the dialect's passes, to its entries and what they call.
void selectEntries(llvm::Module &M);

/// Gives the symbols of that module, once it is optimised, their final names and linkage.
void exportEntries(llvm::Module &M);

/// Puts prebuilt code into a program.
class Prebuilt {
public:
  /// \p Path is the bitcode that exportEntries left. For the GPU, its PTX is beside it.
  Prebuilt(llvm::StringRef Path, llvm::LLVMContext &Context);

  /// After the dialect's passes: makes a stand-in of each entry that would compile to the same
  /// code.
  void substitute(llvm::Module &Program);

  /// After optimisation: binds the stand-ins that are left, and their imports, to the prebuilt
  /// symbols. On the GPU they get their real bodies, for the estimate of the stack.
  void bind(llvm::Module &Program);

  /// Before code generation: turns those bodies into declarations.
  void dropBodies(llvm::Module &Program);

  /// Adds their text to the program's PTX, which then stands alone.
  [[nodiscard]] std::string complete(llvm::StringRef PTX) const;

private:
  using Symbols = llvm::SmallVector<llvm::GlobalValue *>;
  std::optional<Symbols> externalsOf(llvm::Function &Entry);

  std::string Path;
  std::unique_ptr<llvm::Module> Code;
  /// The names of the functions whose PTX the program needs.
  std::vector<std::string> Dropped;
};

} // namespace warpasync

#endif
