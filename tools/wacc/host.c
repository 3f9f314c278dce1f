#include "host.h"

#include "jobs.h"
#include "toolchain.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct list host_header_flags(void) {
  struct list flags = {};
  LIST_ADD(&flags, "-idirafter", installed("include"));
  return flags;
}

struct list host_libraries(enum product product) {
  struct list flags = {};
  // Debian's archive of libuv is not position-independent.
  const char *libuv =
      product == PRODUCT_LIBRARY ? "-l:libuv.so.1" : installed("lib/warpasync/libuv.a");
  LIST_ADD(&flags, installed("lib/libwarpasync-host.a"), libuv, "-pthread", "-ldl", "-lm");
  return flags;
}

// The module is its only global symbol, so one program can link several.
static bool write_host_object(const struct options *options, const struct device_code *device,
                              const char *output) {
  const char *joined = temporary("module.o");
  struct job join = {};
  LIST_ADD(&join.command, WA_CLANG, "-fuse-ld=lld", "-r", device->image, device->cpu_code, "-o",
           joined);
  if (device->cpu_runtime)
    LIST_ADD(&join.command, device->cpu_runtime, "-Wl,--gc-sections", "-Xlinker",
             format("--undefined=%s", options->module));
  struct job hide = {};
  LIST_ADD(&hide.command, WA_LLVM_BIN "/llvm-objcopy",
           format("--keep-global-symbol=%s", options->module), joined, output);
  // The sanitizer's objects share this common symbol, and a local one would have no storage.
  if (options->sanitize_address)
    list_add(&hide.command, "--keep-global-symbol=___asan_globals_registered");
  return job_run(&join) && job_run(&hide);
}

// A library exports the whole host API, but keeps its runtime to itself: the process that loads it
// may have another.
static void add_library_flags(struct list *command) {
  const char *script = temporary("exports.map");
  FILE *file = open_output(script);
  fputs("{ local: wa__*; };\n", file);
  close_output(file, script);
  LIST_ADD(command, "-shared", "-fPIC", "-Wl,-Bsymbolic", "-Wl,--undefined-glob=wa_[a-z]*",
           "-Xlinker", format("--version-script=%s", script));
  // Threads of the runtime run its code until the process ends.
  list_add(command, "-Wl,-z,nodelete");
}

static struct job host_link_job(const struct options *options, const struct device_code *device,
                                const char *output) {
  struct job job = {};
  struct list *command = &job.command;
  LIST_ADD(command, WA_CLANG, "-fuse-ld=lld", "-Wl,--gc-sections,--as-needed", device->image,
           device->cpu_code, "-o", output);
  if (device->cpu_runtime)
    list_add(command, device->cpu_runtime);
  if (options->product == PRODUCT_LIBRARY)
    add_library_flags(command);
  if (options->host_inputs.count) {
    struct list headers = host_header_flags();
    LIST_ADD(command, "-Qunused-arguments", "-std=gnu23", "-O2");
    list_extend(command, &headers);
    list_extend(command, &options->compile_flags);
    list_extend(command, &options->host_inputs);
  }
  struct list libraries = host_libraries(options->product);
  list_extend(command, &libraries);
  if (options->sanitize_address)
    list_add(command, "-fsanitize=address");
  list_extend(command, &options->host_link_flags);
  return job;
}

// The runtime's main(), which starts the device's, is linked only where the host's code has none.
static bool write_executable(const struct options *options, const struct device_code *device,
                             const char *output) {
  const char *members = temporary("members.txt");
  struct job job = host_link_job(options, device, output);
  LIST_ADD(&job.command, "-Xlinker", format("--why-extract=%s", members));
  if (!job_run(&job))
    return false;
  const char *linked = read_text(members);
  if (!linked || device->has_main == (strstr(linked, "libwarpasync-host.a(main.") != nullptr))
    return true;
  struct stat file;
  if (stat(output, &file) == 0 && S_ISREG(file.st_mode))
    unlink(output);
  fail(device->has_main ? "both the device code and the --host code define main()"
                        : "neither the device code nor any --host code defines main()");
}

bool link_host(const struct options *options, const struct device_code *device,
               const char *output) {
  if (device->has_main && options->product == PRODUCT_LIBRARY)
    fail("-shared: the device code defines main(), which a library cannot run");
  const char *staged = stage_output(output);
  bool succeeded = false;
  if (options->product == PRODUCT_OBJECT) {
    succeeded = write_host_object(options, device, staged);
  } else if (options->product == PRODUCT_LIBRARY) {
    struct job job = host_link_job(options, device, staged);
    succeeded = job_run(&job);
  } else {
    succeeded = write_executable(options, device, staged);
  }
  if (succeeded)
    deliver_output(staged, output);
  return succeeded;
}
