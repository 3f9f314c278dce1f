// The host's main() of every program that wacc builds: it prepares a device, and hands over.
#include "backend/backend.h"
#include "hostcall/protocol.h"
#include "hostcall/server.h"
#include "program/drive.h"
#include "program/ending.h"
#include "program/session.h"
#include "program/trace.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { START_FAILURE_STATUS = 71 }; // EX_OSERR

static const uint64_t default_heap_bytes = UINT64_C(2) << 30;
static const uint64_t watchdog_slice_ms = 100;

extern const struct wa_module wa_program;

static int open_device(struct wa__settings *settings, struct wa__device **device) {
  struct wa__device_options options = {.owns_process = true, .progressed = wa__drive_wake};
  int count = wa__choose_backend(settings, &options, device);
  return count < 0 ? count : 0;
}

static int choose_shape(struct wa__device *device, struct wa__code *code,
                        const struct wa__settings *settings, struct wa__shape *shape) {
  struct wa__kernel *work = nullptr;
  int error = device->backend->find(code, "wa__work", &work);
  if (!error)
    error = device->backend->resident_shape(device, work, shape);
  if (error)
    return error;
  if (settings->blocks)
    shape->grid[0] = (uint32_t)settings->blocks;
  if (shape->grid[0] == 1 && shape->block[0] == 32) // A plain main() keeps a warp to itself.
    shape->grid[0] = 2;
  uint32_t most_blocks = WA__MAX_WORKERS / (shape->block[0] / 32);
  if (shape->grid[0] > most_blocks)
    shape->grid[0] = most_blocks;
  return 0;
}

static int start_threads(struct wa__device *device, struct wa__code *code,
                         const struct wa__settings *settings, const struct wa__config *config) {
  int error = wa__drive_prepare(device, code, config->control);
  if (error)
    return error;
  error = wa__server_start(config->hostcall, (uint32_t)settings->hostcall_slots,
                           !device->backend->is_gpu);
  if (error)
    return wa__fail(error, "cannot start the hostcall server: %s", strerror(-error));
  return wa__watch_for_ending(wa__drive_interrupt);
}

static void require(int error) {
  if (error) {
    (void)fprintf(stderr, "warpasync: %s\n", wa__last_error());
    _exit(START_FAILURE_STATUS);
  }
}

int main(int, char **argv) {
  wa__server_prepare();
  struct wa__settings settings;
  struct wa__device *device = nullptr;
  struct wa__code *code = nullptr;
  struct wa__shape shape;
  struct wa__config *config = nullptr;
  require(wa__read_settings(&settings));
  if (settings.trace_path)
    require(wa__trace_open(settings.trace_path));
  require(open_device(&settings, &device));
  require(device->backend->load(device, &wa_program, &code));
  require(choose_shape(device, code, &settings, &shape));
  require(wa__map_config(device, wa__server_area_bytes(), argv, &config));
  require(wa__allocate_heap(device, &settings, default_heap_bytes, config));

  if (!settings.slice_ms && device->has_watchdog)
    settings.slice_ms = watchdog_slice_ms;
  config->slice_ns = (int64_t)settings.slice_ms * 1000000;
  config->multiprocessors = (uint32_t)device->multiprocessors;
  config->workers = shape.grid[0] * (shape.block[0] / 32);
  config->seed = (uint32_t)settings.seed;
  config->tracing = settings.trace_path != nullptr;

  require(start_threads(device, code, &settings, config));
  wa__drive(config, &shape);
}
