// The last link, which joins a program's device code to the host's.
#ifndef WACC_HOST_H
#define WACC_HOST_H

#include "options.h"

struct device_code {
  const char *image;       ///< From write_image_assembly().
  const char *cpu_code;    ///< An object.
  const char *cpu_runtime; ///< The prebuilt object that it needs, or null.
  bool has_main;
};

/// What a compiler and a linker need for code that uses warpasync/host.h.
struct list host_header_flags(void);
struct list host_libraries(enum product product);

/// Writes the options' product. Prints its own diagnostics.
[[nodiscard]] bool link_host(const struct options *options, const struct device_code *device,
                             const char *output);

#endif
