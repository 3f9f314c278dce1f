//===- Main.cpp - The command line of wa-link -----------------------------===//
//
// LLVM's own options, such as -time-passes and -print-after, work too.
//
//===----------------------------------------------------------------------===//

#include "Link.h"
#include "Passes.h"
#include "Pipeline.h"
#include "Prebuilt.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <unistd.h>

using namespace llvm;
using namespace warpasync;

namespace {

struct CommandLine {
  cl::OptionCategory Ours{"wa-link options"};
  cl::list<std::string> Inputs{cl::Positional, cl::OneOrMore, cl::desc("INPUT..."), cl::cat(Ours)};
  cl::opt<std::string> Output{"o", cl::Required, cl::desc("Output file"), cl::cat(Ours)};
  cl::opt<std::string> Target{"target", cl::Required, cl::desc("nvptx or cpu"), cl::cat(Ours)};
  cl::opt<std::string> Architecture{"march", cl::init("sm_70"),
                                    cl::desc("The oldest GPU to run on"), cl::cat(Ours)};
  cl::opt<char> Level{"O", cl::Prefix, cl::init('2'), cl::desc("Effort in code generation, 0 to 3"),
                      cl::cat(Ours)};
  cl::opt<std::string> Runtime{"runtime", cl::desc("The device runtime's bitcode"), cl::cat(Ours)};
  cl::opt<std::string> Prebuild{
      "prebuild", cl::desc("Compile the runtime alone, and keep its bitcode here"), cl::cat(Ours)};
  cl::opt<std::string> PrebuiltPath{"prebuilt", cl::desc("Use the runtime that --prebuild made"),
                                    cl::cat(Ours)};
  cl::opt<std::string> OwnPTX{"own-ptx", cl::desc("Also write the PTX without its prebuilt part"),
                              cl::cat(Ours)};
  cl::opt<bool> Partial{"partial", cl::desc("The inputs are only a part of a program"),
                        cl::cat(Ours)};
  cl::opt<bool> Remarks{"remarks", cl::desc("Print the passes' decisions"), cl::cat(Ours)};
  cl::opt<bool> Sanitize{"sanitize-address", cl::desc("Add AddressSanitizer to code for the CPU"),
                         cl::cat(Ours)};
  cl::opt<bool> EmitLLVM{"emit-llvm", cl::desc("Write LLVM IR as text"), cl::cat(Ours)};
  cl::opt<std::string> StopAfter{"stop-after-stage", cl::desc("Write LLVM IR after this stage"),
                                 cl::cat(Ours)};
};

} // namespace

static void initialiseTargets() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
}

static std::unique_ptr<TargetMachine> makeMachine(const Module &M, const CommandLine &Flags) {
  const Triple &Machine = M.getTargetTriple();
  std::string Problem;
  const Target *Backend = TargetRegistry::lookupTarget(Machine, Problem);
  if (!Backend)
    fail(Problem);
  const std::optional<CodeGenOptLevel> Level = CodeGenOpt::parseLevel(Flags.Level);
  if (!Level)
    fail("-O takes a level from 0 to 3");

  TargetOptions Settings;
  // A program takes prebuilt functions one by one: by section, or by the comments around their PTX.
  Settings.FunctionSections = Settings.DataSections = Settings.MCOptions.AsmVerbose =
      !Flags.Prebuild.empty();
  if (!isGPU(M)) {
    Settings.UseInitArray = true;
    // The medium model keeps statics of gigabytes from pushing the rest out of reach.
    std::unique_ptr<TargetMachine> CPU(Backend->createTargetMachine(
        Machine, "x86-64", "", Settings, Reloc::PIC_, CodeModel::Medium, *Level));
    CPU->setLargeDataThreshold(1 << 20);
    return CPU;
  }

  const std::string &Name = Flags.Architecture;
  const std::unique_ptr<MCSubtargetInfo> Known(Backend->createMCSubtargetInfo(Machine, "", ""));
  unsigned Number = 0;
  if (!Known->isCPUStringValid(Name) || StringRef(Name).substr(3).consumeInteger(10, Number) ||
      Number < 70)
    fail("'" + Name + "' is not a GPU architecture from sm_70 on");
  // Without optimisation the back end would leave the runtime's locals in memory too.
  return std::unique_ptr<TargetMachine>(Backend->createTargetMachine(
      Machine, Name, "+ptx" + std::to_string(lowestPTXVersion(M, Name)), Settings, Reloc::PIC_,
      std::nullopt, std::max(*Level, CodeGenOptLevel::Default)));
}

/// Without --march, the program needs the newest GPU that any of its files was compiled for.
static void inferArchitecture(const Module &M, CommandLine &Flags) {
  if (!isGPU(M) || Flags.Architecture.getNumOccurrences())
    return;
  for (const Function &F : M) {
    const StringRef Name = F.getFnAttribute("target-cpu").getValueAsString();
    if (Name.compare_numeric(Flags.Architecture) > 0)
      Flags.Architecture = Name.str();
  }
}

static void runPipeline(Module &M, const CommandLine &Flags, Prebuilt *Runtime) {
  const std::unique_ptr<TargetMachine> Machine = makeMachine(M, Flags);
  M.setDataLayout(Machine->createDataLayout());

  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager Components;
  ModuleAnalysisManager Modules;
  PassInstrumentationCallbacks Callbacks;
  StandardInstrumentations Instrumentation(M.getContext(), /*DebugLogging=*/false);
  Instrumentation.registerCallbacks(Callbacks, &Modules);
  PipelineTuningOptions Tuning;
  Tuning.SLPVectorization = true;
  PassBuilder PB(Machine.get(), Tuning, std::nullopt, &Callbacks);
  PB.registerModuleAnalyses(Modules);
  PB.registerCGSCCAnalyses(Components);
  PB.registerFunctionAnalyses(Functions);
  PB.registerLoopAnalyses(Loops);
  PB.crossRegisterProxies(Loops, Functions, Components, Modules);

  Options Opts;
  Opts.RuntimePath = Flags.Runtime;
  Opts.WholeRuntime = !Flags.Prebuild.empty();
  Opts.WholeProgram = !Flags.Partial && !Opts.WholeRuntime;
  Opts.SanitizeAddress = Flags.Sanitize && !isGPU(M);
  Opts.StopAfter = Flags.StopAfter;
  if (Opts.WholeRuntime) {
    Opts.AfterDialect = selectEntries;
  } else if (Runtime) {
    Opts.AfterDialect = [=](Module &Program) { Runtime->substitute(Program); };
    Opts.BeforeSizing = [=](Module &Program) { Runtime->bind(Program); };
  }
  ModulePassManager MPM;
  addWholePipeline(MPM, PB, Opts);
  MPM.run(M, Modules);
}

static void generateCode(Module &M, const CommandLine &Flags, Prebuilt *Runtime,
                         raw_pwrite_stream &Stream) {
  // A new machine, since the version of PTX depends on what the pipeline has kept.
  const std::unique_ptr<TargetMachine> Machine = makeMachine(M, Flags);
  if (Runtime)
    Runtime->dropBodies(M);
  legacy::PassManager Passes;
  if (Machine->addPassesToEmitFile(Passes, Stream, nullptr,
                                   isGPU(M) ? CodeGenFileType::AssemblyFile
                                            : CodeGenFileType::ObjectFile))
    fail("this LLVM cannot write code for " + M.getTargetTriple().str());
  Passes.run(M);
}

static void writeFile(StringRef Path, function_ref<void(raw_ostream &)> Write) {
  if (Error Failure = writeToOutput(Path, [&](raw_ostream &File) {
        Write(File);
        return Error::success();
      }))
    fail(toString(std::move(Failure)));
}

static void parseCommandLine(CommandLine &Flags, MutableArrayRef<char *> Words) {
  // LLVM's code generator has taken the name --stop-after.
  SmallVector<std::string> Storage(Words.begin(), Words.end());
  SmallVector<const char *> Arguments;
  for (std::string &Word : Storage) {
    if (StringRef Stage = Word; Stage.consume_front("--stop-after="))
      Word = "--stop-after-stage=" + Stage.str();
    Arguments.push_back(Word.c_str());
  }
  cl::HideUnrelatedOptions(Flags.Ours);
  cl::ParseCommandLineOptions(static_cast<int>(Arguments.size()), Arguments.data(),
                              "Links the device code of a warpasync program\n");
  if (Flags.Target != "nvptx" && Flags.Target != "cpu")
    fail("--target is '" + Flags.Target + "', but must be nvptx or cpu");
  if (!Flags.StopAfter.empty() && !is_contained(StageNames, Flags.StopAfter))
    fail("there is no stage '" + Flags.StopAfter + "'; choose from " + join(StageNames, ", "));
}

int main(int Count, char **Words) {
  installFailureHandlers(Words[0]);
  initialiseTargets();
  CommandLine Flags;
  parseCommandLine(Flags, {Words, static_cast<size_t>(Count)});

  const bool WantsIR = Flags.EmitLLVM || !Flags.StopAfter.empty();
  LLVMContext Context;
  printDiagnostics(Context, Flags.Remarks);
  const std::unique_ptr<Module> Program = linkInputs(Flags.Inputs, Flags.Target, Context);
  inferArchitecture(*Program, Flags);
  std::unique_ptr<Prebuilt> Runtime;
  if (!Flags.PrebuiltPath.empty())
    Runtime = std::make_unique<Prebuilt>(Flags.PrebuiltPath, Context);
  runPipeline(*Program, Flags, Runtime.get());
  stopAfterErrors(Context);
  if (!Flags.Prebuild.empty()) {
    exportEntries(*Program);
    writeFile(Flags.Prebuild, [&](raw_ostream &File) { WriteBitcodeToFile(*Program, File); });
  }

  SmallString<0> Result;
  raw_svector_ostream Stream(Result);
  if (WantsIR)
    Program->print(Stream, nullptr);
  else
    generateCode(*Program, Flags, Runtime.get(), Stream);
  stopAfterErrors(Context);
  if (!Flags.OwnPTX.empty())
    writeFile(Flags.OwnPTX, [&](raw_ostream &File) { File << Result; });
  if (Runtime && isGPU(*Program) && !WantsIR)
    Result = Runtime->complete(Result);
  writeFile(Flags.Output, [&](raw_ostream &File) { File << Result; });
  reportAndResetTimings();
  outs().flush();
  // Taking the module apart would only cost time.
  _exit(0);
}
