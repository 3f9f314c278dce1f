//===- CheckUndefined.cpp - Report what the program fails to define -------===//
//
// As with cc, a reference that the optimiser removes is no error.
//
// Requires: the module is the whole program, and the dialect is lowered.
// Ensures:  an error for each symbol that is used and has no definition, apart
//           from those of the CPU back end.
//===----------------------------------------------------------------------===//

#include "Passes.h"

#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

/// Why no device library can ever have \p Name, or "".
static StringRef whyImpossible(StringRef Name) {
  return StringSwitch<StringRef>(Name.ltrim('_'))
      .Cases({"setjmp", "sigsetjmp", "longjmp", "siglongjmp", "getcontext", "setcontext",
              "makecontext", "swapcontext"},
             "a GPU cannot jump between stack frames")
      .Cases({"fork", "vfork", "execl", "execle", "execlp", "execv", "execve", "execvp", "system",
              "popen", "posix_spawn", "waitpid"},
             "device code cannot start processes")
      .Cases({"signal", "sigaction", "sigprocmask", "raise", "kill", "alarm"},
             "device code has no signals")
      .Cases({"pthread_create", "thrd_create"}, "device code has tasks, not threads; see wa_spawn")
      .Cases({"dlopen", "dlsym"}, "device code cannot load libraries")
      .Cases({"fesetround", "fesetenv", "feupdateenv", "feholdexcept", "fegetenv", "fetestexcept",
              "feclearexcept", "feraiseexcept", "fegetexceptflag", "fesetexceptflag"},
             "a GPU has no floating-point environment")
      .Default("");
}

/// What to do if \p Name looks like one from our other libraries, or "".
static StringRef howToLink(StringRef Name) {
  constexpr StringLiteral Host = "if that file is host code, give it with --host";
  return StringSwitch<StringRef>(Name)
      .StartsWith("wa__", "")
      .StartsWith("wa_gpt2_config_", Host)
      .StartsWith("wa_gpt2_weights_", Host)
      .StartsWith("wa_gpt2_", "link with -lwarpasync-gpt2")
      .StartsWith("wa_", Host)
      .Default("");
}

void warpasync::checkUndefined(Module &M) {
  for (const GlobalValue &G : M.global_values()) {
    StringRef Name = G.getName();
    Name.consume_back(".ramp"); // What an async function is called through.
    if (!G.isDeclaration() || Name.starts_with("llvm.") || Name.starts_with("wa__cpu_"))
      continue;
    G.removeDeadConstantUsers();
    // CUDA's dynamic shared memory is an external array.
    if (G.use_empty() || (isGPU(M) && G.getAddressSpace() == 3))
      continue;
    const StringRef User = getAttribute(G, UsedByAttribute).getValueAsString();
    const StringRef Reason = whyImpossible(Name);
    const StringRef Advice = Reason.empty() ? howToLink(Name) : Reason;
    M.getContext().emitError((Reason.empty() ? "undefined symbol '" : "unsupported function '") +
                             Name + "'" + (User.empty() ? "" : ", used by ") + User +
                             (Advice.empty() ? "" : ": ") + Advice);
  }
}
