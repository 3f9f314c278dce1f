#include "link.h"

#include "assembly.h"
#include "host.h"
#include "jobs.h"
#include "messages.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_CAPABILITY = 90 };

const char *find_library(const struct options *options, const char *name) {
  static const char *const built_in[] = {"c", "m", "pthread", "rt", "dl", "atomic"};
  for (size_t i = 0; i < sizeof built_in / sizeof *built_in; i++)
    if (equal(name, built_in[i]))
      return nullptr;
  const char *file = name[0] == ':' ? name + 1 : format("lib%s.a", name);
  for (size_t i = 0; i < options->library_directories.count; i++) {
    const char *path = format("%s/%s", options->library_directories.items[i], file);
    if (access(path, F_OK) == 0)
      return path;
  }
  fail("cannot find -l%s: no -L directory holds %s (device code cannot use the host's libraries)",
       name, file);
}

static const char *prebuilt(const char *name) {
  return installed(format("lib/warpasync/prebuilt-%s", name));
}

// -O3 optimises the runtime with the program.
static bool uses_prebuilt(const struct options *options, enum backend backend) {
  return options->link_level < 3 && !(backend == CPU && options->sanitize_address);
}

static struct job linker_job(const struct options *options, enum backend backend,
                             const struct list *inputs, const char *output) {
  struct job job = {};
  struct list *command = &job.command;
  const char *name = backend_name(backend);
  LIST_ADD(command, installed("lib/warpasync/wa-link"), format("--target=%s", name),
           format("--runtime=%s", installed(format("lib/warpasync/runtime-%s.bc", name))),
           format("-O%d", options->link_level), "-o", output);
  if (backend == NVPTX && options->architecture)
    list_add(command, format("--march=%s", options->architecture));
  if (backend == NVPTX && options->remarks)
    list_add(command, "--remarks");
  if (backend == CPU && options->sanitize_address)
    list_add(command, "--sanitize-address");
  list_extend(command, inputs);
  return job;
}

bool write_ptx(const struct options *options, const char *bitcode, const char *output) {
  struct list inputs = {};
  list_add(&inputs, bitcode);
  const char *staged = stage_output(output);
  struct job job = linker_job(options, NVPTX, &inputs, staged);
  list_add(&job.command, "--partial");
  if (!job_run(&job))
    return false;
  deliver_output(staged, output);
  return true;
}

// Without -march, this machine's GPU or else the default, unless an object asked for more.
static const char *cubin_architecture(const struct options *options, const char *ptx) {
  if (options->architecture)
    return options->architecture;
  int capability = local_capability();
  if (!capability)
    capability = DEFAULT_CAPABILITY;
  static const char directive[] = "\n.target sm_";
  const char *text = read_text(ptx);
  const char *target = text ? strstr(text, directive) : nullptr;
  if (target) {
    char *suffix;
    long least = strtol(target + strlen(directive), &suffix, 10);
    int suffix_length = (int)strspn(suffix, "af");
    if (least > capability || suffix_length)
      return format("sm_%ld%.*s", least, suffix_length, suffix);
  }
  return format("sm_%d", capability);
}

static struct job ptxas_job(const struct options *options, const char *ptxas,
                            const char *architecture, const char *ptx, const char *output) {
  struct job job = {.log = temporary("messages")};
  LIST_ADD(&job.command, ptxas, format("-arch=%s", architecture), ptx, "-o", output);
  if (options->debug)
    list_add(&job.command, "--generate-line-info");
  // Recursion is legal, and wa-link has told the host how much stack to give it.
  list_add(&job.command, "--suppress-stack-size-warning");
  return job;
}

// Left to itself, ptxas takes a kernel and all that it calls as one function, in time that grows
// with the square of their size. One function at a time is linear, but calls cost more. It fails if
// a function needs more registers than the bounds of a kernel that calls it allow.
static bool assemble_by_function(const struct options *options, const char *ptxas,
                                 const char *architecture, const char *ptx, const char *runtime,
                                 const char *output) {
  const char *nvlink = format("%.*snvlink", (int)(strlen(ptxas) - strlen("ptxas")), ptxas);
  const char *text = read_text(ptx);
  if (access(nvlink, X_OK) != 0 || !text || strstr(text, "setmaxnreg.")) // It would be ignored.
    return false;
  const char *object = temporary("functions.cubin");
  struct job compile = ptxas_job(options, ptxas, architecture, ptx, object);
  // The executor's kernel has 128 registers.
  LIST_ADD(&compile.command, "--compile-only", "--device-function-maxrregcount=128",
           "--split-compile=4");
  struct job link = {.log = temporary("messages")};
  LIST_ADD(&link.command, nvlink, format("-arch=%s", architecture), "--suppress-stack-size-warning",
           object, "-o", output);
  if (runtime)
    list_add(&link.command, runtime);
  if (!job_run(&compile) || !job_run(&link))
    return false;
  fputs(job_messages(&compile), stderr);
  return true;
}

// Leaves *cubin null where ptxas is missing or does not know the GPU: the driver can compile PTX.
// `own_ptx`, if there is one, lacks the prebuilt runtime.
static bool assemble(const struct options *options, const char *ptx, const char *own_ptx,
                     const char **cubin) {
  const char *ptxas = options->cubin ? find_ptxas() : nullptr;
  if (!ptxas)
    return true;
  const char *architecture = cubin_architecture(options, ptx);
  const char *output = temporary("program.cubin");
  const char *runtime = format("%s/prebuilt-%s.cubin", installed("lib/warpasync"), architecture);
  if ((own_ptx && access(runtime, F_OK) == 0 &&
       assemble_by_function(options, ptxas, architecture, own_ptx, runtime, output)) ||
      (options->link_level < 3 &&
       assemble_by_function(options, ptxas, architecture, ptx, nullptr, output))) {
    *cubin = output;
    return true;
  }
  struct job job = ptxas_job(options, ptxas, architecture, ptx, output);
  bool succeeded = job_run(&job);
  const char *messages = job_messages(&job);
  if (!succeeded && (strstr(messages, "'gpu-name'") || strstr(messages, "Unsupported .version"))) {
    if (options->verbose)
      warn("%s cannot assemble this program for %s, so the driver will when it runs", ptxas,
           architecture);
    return true;
  }
  fputs(messages, stderr);
  *cubin = output;
  return succeeded;
}

bool write_program(const struct options *options, const struct list inputs[BACKENDS],
                   const char *output) {
  const char *code[BACKENDS] = {temporary("program.ptx"), temporary("program.o")};
  const char *own_ptx = uses_prebuilt(options, NVPTX) ? temporary("own.ptx") : nullptr;
  struct job jobs[BACKENDS];
  for (enum backend backend = NVPTX; backend < BACKENDS; backend++) {
    jobs[backend] = linker_job(options, backend, &inputs[backend], code[backend]);
    if (uses_prebuilt(options, backend))
      list_add(&jobs[backend].command,
               format("--prebuilt=%s", prebuilt(format("%s.bc", backend_name(backend)))));
    if (backend == NVPTX && own_ptx)
      list_add(&jobs[backend].command, format("--own-ptx=%s", own_ptx));
    jobs[backend].log = temporary("messages");
    job_start(&jobs[backend]);
  }
  const char *cubin = nullptr;
  bool succeeded = job_succeeds(&jobs[NVPTX]) && assemble(options, code[NVPTX], own_ptx, &cubin);
  succeeded &= job_succeeds(&jobs[CPU]);
  print_merged_messages(job_messages(&jobs[NVPTX]), job_messages(&jobs[CPU]));
  if (!succeeded)
    return false;
  const char *ptx = read_text(code[NVPTX]);
  struct device_code device = {.image = write_image_assembly(options->module, code[NVPTX], cubin,
                                                             options->product == PRODUCT_OBJECT),
                               .cpu_code = code[CPU],
                               .cpu_runtime =
                                   uses_prebuilt(options, CPU) ? prebuilt("cpu.o") : nullptr,
                               .has_main = ptx && strstr(ptx, ".entry wa__work(")};
  return link_host(options, &device, output);
}
