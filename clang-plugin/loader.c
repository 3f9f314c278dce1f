// lib/warpasync.so, which Clang is given. The plugin proper would fail to load into any other
// version of Clang, or crash it, so this looks first.
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NEEDED_VERSION = 22 };

[[gnu::constructor]] static void load_plugin(void) {
  void (*get_version)(unsigned *, unsigned *, unsigned *) = dlsym(RTLD_DEFAULT, "LLVMGetVersion");
  unsigned major = 0;
  if (get_version)
    get_version(&major, nullptr, nullptr);
  if (major != NEEDED_VERSION) {
    fprintf(stderr, "warpasync: error: the plugin needs Clang %d, but this is ", NEEDED_VERSION);
    if (major)
      fprintf(stderr, "Clang %u", major);
    else
      fputs("an older Clang, or one without a shared libLLVM", stderr);
    fprintf(stderr, "; run clang-%d, or wacc\n", NEEDED_VERSION);
    _exit(1);
  }

  Dl_info self;
  char real[PATH_MAX];
  char *path = nullptr;
  if (dladdr(load_plugin, &self) && realpath(self.dli_fname, real) &&
      asprintf(&path, "%s/warpasync/plugin.so", dirname(real)) > 0 &&
      dlopen(path, RTLD_LAZY | RTLD_GLOBAL)) {
    free(path);
    return;
  }
  const char *cause = dlerror();
  fprintf(stderr, "warpasync: error: cannot load the plugin: %s\n", cause ? cause : "no path");
  _exit(1);
}
