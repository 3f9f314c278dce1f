#include "compile.h"

#include "assembly.h"
#include "jobs.h"
#include "messages.h"

#include <stdlib.h>
#include <unistd.h>

struct list header_flags(void) {
  struct list flags = {};
  LIST_ADD(&flags, "-D__WARPASYNC__=1", "-nostdlibinc", "-isystem",
           installed("lib/warpasync/include"), "-isystem", installed("lib/warpasync/include/libc"));
  return flags;
}

static bool wants_colour(void) {
  const char *terminal = getenv("TERM");
  return isatty(STDERR_FILENO) && terminal && !equal(terminal, "dumb") && !getenv("NO_COLOR");
}

// Clang's command, but for what it should produce.
static struct job clang_job(const struct options *options, enum backend backend, const char *source,
                            const char *input) {
  struct job job = {.input = input, .log = temporary("messages")};
  struct list *command = &job.command;
  const char *config = installed(format("lib/warpasync/%s.cfg", backend_name(backend)));
  LIST_ADD(command, WA_CLANG, format("--config=%s", config), "-Qunused-arguments", "-O2");
  if (wants_colour())
    list_add(command, "-fcolor-diagnostics");
  if (backend == NVPTX)
    list_add(command, format("-march=%s", options->architecture ? options->architecture : "sm_70"));
  if (backend == CPU && options->sanitize_address)
    list_add(command, "-fsanitize=address");
  if (options->remarks) // They name the locals in a frame.
    list_add(command, "-fno-discard-value-names");
  list_extend(command, &options->compile_flags);
  struct list headers = header_flags();
  list_extend(command, &headers);
  LIST_ADD(command, "-x", "c", source);
  return job;
}

static void ask_for_rules(struct job *job, const struct options *options, const char *product,
                          const char *rules) {
  list_extend(&job->command, &options->dependency_flags);
  LIST_ADD(&job->command, "-MF", rules);
  if (!options->names_dependency_target)
    LIST_ADD(&job->command, "-MQ", product);
}

static const char *dependency_path(const struct options *options, const char *product) {
  if (options->dependency_file)
    return options->dependency_file;
  if (options->stage == STAGE_DEPENDENCIES)
    return options->output ? options->output : "-";
  return replace_extension(product, ".d");
}

// The back ends may include different headers. Make adds up the rules for one target.
static void write_rules(const char *path, const char *const rules[BACKENDS]) {
  const char *gpu = read_text(rules[NVPTX]);
  const char *cpu = read_text(rules[CPU]);
  if (!gpu || !cpu)
    return;
  FILE *file = open_output(path);
  fprintf(file, "%s%s", gpu, equal(gpu, cpu) ? "" : cpu);
  close_output(file, path);
}

bool preprocess(const struct options *options, const char *source) {
  struct job job = clang_job(options, NVPTX, source, nullptr);
  job.log = nullptr;
  LIST_ADD(&job.command, "-E", "-o", options->output ? options->output : "-");
  if (options->wants_dependencies) {
    const char *object = replace_extension(base_name(source), ".o");
    const char *product = options->output ? options->output : object;
    ask_for_rules(&job, options, product, dependency_path(options, product));
  }
  return job_run(&job);
}

bool compile(const struct options *options, const char *source, const char *product,
             const char *bitcode[BACKENDS]) {
  const char *input = equal(source, "-") ? save_standard_input() : nullptr;
  struct job jobs[BACKENDS];
  const char *rules[BACKENDS];
  for (enum backend backend = NVPTX; backend < BACKENDS; backend++) {
    struct job *job = &jobs[backend];
    *job = clang_job(options, backend, source, input);
    bitcode[backend] = temporary(format("%s.%s.bc", base_name(source), backend_name(backend)));
    rules[backend] = temporary("rules.d");
    if (options->wants_dependencies)
      ask_for_rules(job, options, product, rules[backend]);
    if (options->stage != STAGE_DEPENDENCIES)
      LIST_ADD(&job->command, format("-fplugin=%s", installed("lib/warpasync.so")),
               "-fplugin-arg-warpasync-defer");
    if (options->stage == STAGE_SYNTAX)
      list_add(&job->command, "-fsyntax-only");
    else if (options->stage != STAGE_DEPENDENCIES)
      LIST_ADD(&job->command, "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o",
               bitcode[backend]);
    job_start(job);
  }
  bool succeeded = job_succeeds(&jobs[NVPTX]);
  succeeded &= job_succeeds(&jobs[CPU]);
  print_merged_messages(job_messages(&jobs[NVPTX]), job_messages(&jobs[CPU]));
  if (succeeded && options->wants_dependencies)
    write_rules(dependency_path(options, product), rules);
  return succeeded;
}

bool write_object(const char *const bitcode[BACKENDS], const char *output) {
  struct job job = {};
  LIST_ADD(&job.command, WA_CLANG, "-c", write_object_assembly(bitcode), "-o", output);
  return job_run(&job);
}
