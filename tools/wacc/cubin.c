#include "cubin.h"

#include "jobs.h"
#include "toolchain.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_CAPABILITY = 90 };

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

bool write_cubin(const struct options *options, const char *ptx, const char *own_ptx,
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
