#include "link.h"

#include "assembly.h"
#include "cubin.h"
#include "host.h"
#include "jobs.h"
#include "messages.h"

#include <string.h>
#include <unistd.h>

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
  bool succeeded = job_succeeds(&jobs[NVPTX]);
  const char *ptx = succeeded ? read_text(code[NVPTX]) : nullptr;
  bool has_main = ptx && strstr(ptx, ".entry wa__work(");
  // The prebuilt cubin links only with a program that has main().
  const char *cubin = nullptr;
  succeeded = succeeded && write_cubin(options, code[NVPTX], has_main ? own_ptx : nullptr, &cubin);
  succeeded &= job_succeeds(&jobs[CPU]);
  print_merged_messages(job_messages(&jobs[NVPTX]), job_messages(&jobs[CPU]));
  if (!succeeded)
    return false;
  struct device_code device = {.image = write_image_assembly(options->module, code[NVPTX], cubin,
                                                             options->product == PRODUCT_OBJECT),
                               .cpu_code = code[CPU],
                               .cpu_runtime =
                                   uses_prebuilt(options, CPU) ? prebuilt("cpu.o") : nullptr,
                               .has_main = has_main};
  return link_host(options, &device, output);
}
