//===- Errors.cpp - Report errors, remarks and crashes --------------------===//

#include "Link.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <unistd.h>

using namespace llvm;

namespace {

class Diagnostics : public DiagnosticHandler {
public:
  explicit Diagnostics(bool WantRemarks) : WantRemarks(WantRemarks) {}

  bool isAnyRemarkEnabled() const override { return WantRemarks; }
  bool isAnalysisRemarkEnabled(StringRef Pass) const override { return wants(Pass); }
  bool isMissedOptRemarkEnabled(StringRef Pass) const override { return wants(Pass); }
  bool isPassedOptRemarkEnabled(StringRef Pass) const override { return wants(Pass); }

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    const auto *Remark = dyn_cast<DiagnosticInfoOptimizationBase>(&Info);
    if (Remark && !wants(Remark->getPassName()))
      return true;
    std::string Text;
    raw_string_ostream Stream(Text);
    DiagnosticPrinterRawOStream Printer(Stream);
    Info.print(Printer);
    StringRef Message = StringRef(Text).rtrim();
    Message.consume_front("<unknown>:0:0: ");
    errs() << "wa-link: " << LLVMContext::getDiagnosticMessagePrefix(Info.getSeverity()) << ": "
           << Message << '\n';
    return true;
  }

private:
  bool wants(StringRef Pass) const { return WantRemarks && Pass == "warpasync"; }
  bool WantRemarks;
};

} // namespace

void warpasync::printDiagnostics(LLVMContext &Context, bool WantRemarks) {
  Context.setDiagnosticHandler(std::make_unique<Diagnostics>(WantRemarks));
}

void warpasync::stopAfterErrors(const LLVMContext &Context) {
  if (Context.getDiagHandlerPtr()->HasErrors)
    _exit(1);
}

void warpasync::fail(const Twine &Message) {
  errs() << "wa-link: error: " << Message << '\n';
  _exit(1);
}

static void reportCrash(int /*Signal*/) {
  static constexpr StringLiteral Message =
      "wa-link: error: internal error: LLVM crashed on this program; "
      "WA_LINK_BACKTRACE=1 shows where\n";
  [[maybe_unused]] const ssize_t Written = write(STDERR_FILENO, Message.data(), Message.size());
  _exit(1);
}

void warpasync::installFailureHandlers(const char *Program) {
  install_fatal_error_handler([](void * /*Data*/, const char *Reason, bool /*WantsDump*/) {
    fail("LLVM cannot compile this program: " + StringRef(Reason).split('\n').first);
  });
  if (getenv("WA_LINK_BACKTRACE")) {
    sys::PrintStackTraceOnErrorSignal(Program);
    return;
  }
  // A stack of its own lets the handler report an overflow too.
  static std::array<char, 1 << 16> Stack;
  const stack_t Alternate = {.ss_sp = Stack.data(), .ss_flags = 0, .ss_size = Stack.size()};
  sigaltstack(&Alternate, nullptr);
  struct sigaction Action = {};
  Action.sa_handler = reportCrash;
  Action.sa_flags = SA_ONSTACK;
  for (const int Signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP})
    sigaction(Signal, &Action, nullptr);
}
