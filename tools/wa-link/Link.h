//===- Link.h - The parts of wa-link --------------------------------------===//
//
// wa-link takes the bitcode of a program's files for one back end, and writes
// the whole device program as PTX or as an x86-64 object.
//
//===----------------------------------------------------------------------===//

#ifndef WARPASYNC_WA_LINK_H
#define WARPASYNC_WA_LINK_H

#include "llvm/IR/Module.h"

namespace warpasync {

/// Prints one line and ends the process with a failure.
[[noreturn]] void fail(const llvm::Twine &Message);

/// Turns LLVM's fatal errors and crashes into such a failure. \p Program is argv[0].
void installFailureHandlers(const char *Program);

/// Has \p Context print its errors and warnings, and if wanted the remarks of our passes.
void printDiagnostics(llvm::LLVMContext &Context, bool WantRemarks);

/// Ends the process with a failure if \p Context has had an error.
void stopAfterErrors(const llvm::LLVMContext &Context);

/// Links bitcode files, objects made by wacc, and what is needed of archives of either. \p Target
/// is "nvptx" or "cpu". Errors go to \p Context, or end the process.
std::unique_ptr<llvm::Module> linkInputs(llvm::ArrayRef<std::string> Paths, llvm::StringRef Target,
                                         llvm::LLVMContext &Context);

} // namespace warpasync

#endif
