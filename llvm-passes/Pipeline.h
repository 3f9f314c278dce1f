//===- Pipeline.h - From Clang's output to code for a back end --------------===//
//
// Errors go to the module's LLVMContext. After the first one the remaining
// stages are skipped and the module is emptied.
//
//===----------------------------------------------------------------------===//

#ifndef WARPASYNC_PIPELINE_H
#define WARPASYNC_PIPELINE_H

#include "llvm/IR/PassManager.h"

#include <array>
#include <functional>
#include <string>

namespace llvm {
class PassBuilder;
} // namespace llvm

namespace warpasync {

/// The stages that Options::StopAfter can name, in order.
inline constexpr std::array<llvm::StringLiteral, 7> StageNames = {
    "link", "kernels", "dialect", "simplify", "split", "optimise", "legalise"};

struct Options {
  /// The device runtime's bitcode for the module's target. If empty, none is linked.
  std::string RuntimePath;

  /// Whether the module is the entire program. If not, its external definitions stay, and what
  /// nothing defines stays external.
  bool WholeProgram = false;

  /// Links and keeps all of the runtime, to compile it ahead of any program.
  bool WholeRuntime = false;

  /// Instruments code for the CPU back end with AddressSanitizer.
  bool SanitizeAddress = false;

  /// The last stage to run, for debugging; empty for all of them.
  std::string StopAfter;

  /// If set, these run after the dialect's passes, and before the stack is sized.
  std::function<void(llvm::Module &)> AfterDialect, BeforeSizing;
};

/// Everything from unoptimised IR to IR that the back end accepts. \p PB must have a TargetMachine.
void addWholePipeline(llvm::ModulePassManager &MPM, llvm::PassBuilder &PB, const Options &Opts);

/// The lowest version of PTX, as 78 for 7.8, that has \p Architecture and all that \p M uses.
unsigned lowestPTXVersion(const llvm::Module &M, llvm::StringRef Architecture);

/// Makes every pass of warpasync known to `opt` by name, the dialect's too.
void registerPasses(llvm::PassBuilder &PB);

} // namespace warpasync

#endif
