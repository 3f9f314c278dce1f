// Modules, and the session of each on a device: its heap, and its rings to the hostcall server.
#include "hostcall/server.h"
#include "ops/internal.h"
#include "program/session.h"

#include <stdlib.h>
#include <string.h>

static const uint64_t default_heap_bytes = 64 << 20;

#pragma weak wa_program // A process may have only modules of other names.

// Each step of a load is kept, so that one which ran out of memory can go on later.
struct session {
  struct wa__code *code;
  struct wa__config *config;
  bool is_served;
  struct wa__kernel **kernels; // By signature. It is set last, and released to any thread.
};

struct wa__module {
  const wa_module *image;
  struct wa__signature *signatures;
  size_t count;
  struct wa__module *next;
  struct session sessions[WA__MAX_DEVICES];
};

static struct wa__module *modules; // It only grows, and each is released to any thread.
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static char *staging; // Set once the server runs. All sessions use the first one's.

static struct wa__module *first_module(void) { return __atomic_load_n(&modules, __ATOMIC_ACQUIRE); }

static struct wa__module *known_module(const wa_module *image) {
  struct wa__module *module = first_module();
  while (module && module->image != image)
    module = module->next;
  return module;
}

static struct wa__module *add_module(const wa_module *image) {
  struct wa__module *module = calloc(1, sizeof *module);
  if (!module || wa__read_signatures(image->ptx, &module->signatures, &module->count)) {
    free(module);
    return nullptr;
  }
  module->image = image;
  module->next = modules;
  __atomic_store_n(&modules, module, __ATOMIC_RELEASE);
  return module;
}

static int find_module(const wa_module *image, struct wa__module **module) {
  if (!image)
    return wa__fail(-EINVAL, "the module is null");
  if ((*module = known_module(image)))
    return 0;
  pthread_mutex_lock(&listing);
  *module = known_module(image);
  if (!*module)
    *module = add_module(image);
  pthread_mutex_unlock(&listing);
  return *module ? 0 : wa__out_of_memory();
}

int wa_module_create(const char *ptx, const wa_module **module) {
  *module = nullptr;
  if (!ptx || !strstr(ptx, ".version") || !strstr(ptx, ".target"))
    return wa__fail(-EINVAL, "the text is not PTX: it lacks .version or .target");
  size_t bytes = strlen(ptx) + 1;
  wa_module *image = malloc(sizeof *image + bytes);
  if (!image)
    return wa__out_of_memory();
  *image = (wa_module){.ptx = memcpy(image + 1, ptx, bytes)};
  struct wa__module *listed = nullptr;
  int error = find_module(image, &listed);
  if (error)
    free(image);
  else
    *module = image;
  return error;
}

int wa__find_kernel(const wa_module *image, const char *name, struct wa__module **module,
                    const struct wa__signature **signature) {
  int error = find_module(image, module);
  if (error)
    return error;
  if (!name)
    return wa__fail(-EINVAL, "the kernel's name is null");
  *signature = wa__find_signature((*module)->signatures, (*module)->count, name);
  if (!*signature || strncmp(name, "wa__", 4) == 0)
    return wa__fail(-ENOENT,
                    "the module has no kernel '%s'; it must be a __warp_kernel that is not static",
                    name);
  return 0;
}

// Loading.

// The CPU's code has one copy of its statics, so its devices share a session.
static struct session *session_of(struct wa__module *module, const struct wa__host_device *device) {
  return &module->sessions[wa__ops_backend->is_gpu ? device->number : 0];
}

static int serve(struct wa__config *config) {
  int error = 0;
  if (staging) {
    error = wa__server_add_area(config->hostcall);
  } else {
    wa__server_prepare_as_guest();
    wa__server_listen(wa__ops_backend->nudge);
    error = wa__server_start(config->hostcall, (uint32_t)wa__ops_settings.hostcall_slots,
                             !wa__ops_backend->is_gpu);
    staging = error ? nullptr : config->staging;
  }
  config->staging = staging;
  if (error == -ENOSPC)
    return wa__fail(error, "a process can load modules %d times in all", WA__MAX_AREAS);
  return error ? wa__fail(error, "cannot start the hostcall server: %s", strerror(-error)) : 0;
}

static int query_stream(void *context) {
  const wa_stream *stream = context;
  return wa__ops_backend->query(stream->device->native, stream->native);
}

static int run_setup(struct wa__host_device *device, const struct session *session) {
  struct wa__launch launch = {.shape = {.grid = {1, 1, 1}, .block = {32, 1, 1}},
                              .arguments = (const void *)&session->config,
                              .argument_bytes = sizeof(void *)};
  wa_stream *stream = nullptr;
  int error = wa__stream_create(device, false, &stream);
  if (error)
    return error;
  error = wa__ops_backend->find(session->code, "wa__setup", &launch.kernel);
  if (!error)
    error = wa__ops_backend->launch(device->native, stream->native, &launch);
  launch.argument_bytes = 0;
  if (!error && !wa__ops_backend->find(session->code, "wa__start_module", &launch.kernel))
    error = wa__ops_backend->launch(device->native, stream->native, &launch);
  int state = wa__poll_until(query_stream, stream, INT64_MAX);
  wa_stream_release(stream);
  return state ? state : error;
}

static int open_session(struct wa__host_device *device, struct session *session) {
  int error = 0;
  if (!session->config) {
    struct wa__config *config = nullptr;
    error = wa__map_config(device->native,
                           staging ? sizeof(struct wa__hostcall_area) : wa__server_area_bytes(),
                           nullptr, &config);
    __atomic_store_n(&session->config, config, __ATOMIC_RELEASE); // to wa__kernel_exited()
  }
  if (!error && !session->is_served)
    session->is_served = !(error = serve(session->config));
  if (!error && !session->config->heap)
    error =
        wa__allocate_heap(device->native, &wa__ops_settings, default_heap_bytes, session->config);
  return error ? error : run_setup(device, session);
}

static int load(struct wa__module *module, struct wa__host_device *device) {
  struct session *session = session_of(module, device);
  struct wa__kernel **kernels = (struct wa__kernel **)calloc(module->count + 1, sizeof(void *));
  if (!kernels)
    return wa__out_of_memory();
  int error =
      session->code ? 0 : wa__ops_backend->load(device->native, module->image, &session->code);
  // On a GPU it has no parameter if the module uses neither the heap nor hostcalls.
  const struct wa__signature *setup =
      wa__find_signature(module->signatures, module->count, "wa__setup");
  if (!error && setup)
    error = setup->count || !wa__ops_backend->is_gpu ? open_session(device, session)
                                                     : run_setup(device, session);
  if (error) {
    free((void *)kernels);
    return error;
  }
  for (size_t i = 0; i < module->count; i++)
    (void)wa__ops_backend->find(session->code, module->signatures[i].name, &kernels[i]);
  __atomic_store_n(&session->kernels, kernels, __ATOMIC_RELEASE);
  return 0;
}

static struct wa__kernel **kernels_on(struct wa__module *module, struct wa__host_device *device) {
  return __atomic_load_n(&session_of(module, device)->kernels, __ATOMIC_ACQUIRE);
}

static int load_once(struct wa__module *module, struct wa__host_device *device) {
  if (kernels_on(module, device))
    return 0;
  pthread_mutex_lock(&loading);
  int error = kernels_on(module, device) ? 0 : load(module, device);
  pthread_mutex_unlock(&loading);
  return error;
}

int wa_module_load(const wa_module *module, int device) {
  struct wa__module *known = nullptr;
  struct wa__host_device *found = nullptr;
  int error = find_module(module, &known);
  if (!error)
    error = wa__device_at(device, &found);
  return error ? error : load_once(known, found);
}

void wa__load_all(struct wa__host_device *device) {
  struct wa__module *module = nullptr;
  (void)find_module(&wa_program, &module);
  for (module = first_module(); module; module = module->next)
    (void)load_once(module, device);
}

int wa__kernel_on(struct wa__module *module, const struct wa__signature *signature,
                  const struct wa__run *run, struct wa__kernel **kernel) {
  struct wa__host_device *device = run->stream->device;
  struct wa__kernel **loaded = kernels_on(module, device);
  if (loaded && (*kernel = loaded[signature - module->signatures]))
    return 0;
  if (run->captures &&
      !kernels_on(module, device)) // A load waits for the device, which a capture forbids.
    return wa__fail(
        -ENOEXEC, "the module of kernel '%s' is not loaded; call wa_module_load before the capture",
        signature->name);
  int error = load_once(module, device);
  if (error)
    return error;
  *kernel = kernels_on(module, device)[signature - module->signatures];
  return *kernel ? 0 : wa__fail(-ENOENT, "the module has no kernel '%s'", signature->name);
}

bool wa__kernel_exited(int *status) {
  for (struct wa__module *module = first_module(); module; module = module->next) {
    for (int i = 0; i < WA__MAX_DEVICES; i++) {
      const struct wa__config *config =
          __atomic_load_n(&module->sessions[i].config, __ATOMIC_ACQUIRE);
      uint64_t exit = config ? __atomic_load_n(&config->control->exit, __ATOMIC_RELAXED) : 0;
      *status = (int)(uint32_t)exit;
      if (exit)
        return true;
    }
  }
  return false;
}
