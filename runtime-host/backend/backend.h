// What the host needs from a back end: devices, code, memory, and streams of work.
//
// A function that fails returns a negative errno code and leaves the cause in wa__last_error().
// -EIO means that a kernel has faulted, which lasts. But for count() and open(), any threads may
// call them at once.
#ifndef WA_BACKEND_H
#define WA_BACKEND_H

#include "backend/image.h"

#include <pthread.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <warpasync/tensor_map.h>

struct wa__device_options {
  uint64_t stack_bytes; ///< For each thread; 0 for what the program needs.
  uint32_t seed;        ///< Non-zero: shuffle lanes and timing, where the back end can.
  int cpu_devices;      ///< How many the CPU back end has; 0 for one.
  bool owns_process;    ///< Nothing else uses the driver, so its settings are ours.

  /// Called from any thread at a fault, and when an event is reached or a stream runs empty, by a
  /// back end that learns of that unasked.
  void (*progressed)(void);
};

/// The first member of each back end's own record.
struct wa__device {
  const struct wa__backend *backend;
  bool has_watchdog;     ///< A kernel that runs for seconds is killed.
  bool reports_progress; ///< It calls `progressed`, so that there is no need to poll.
  char name[256];
  int capability, multiprocessors;
};

// Only the back end knows what these point to. On a GPU a stream is the driver's own, and may be
// NULL.
struct wa__code;
struct wa__kernel;
struct wa__stream;
struct wa__event;
struct wa__graph;

struct wa__shape {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes; ///< Beyond the kernel's block-shared variables.
};

enum wa__memory {
  WA__MEMORY_DEVICE, ///< Aligned to 256, with unknown contents.
  WA__MEMORY_MAPPED, ///< Zeroed pages that the host and every device reach at the same address.
};

struct wa__launch {
  struct wa__kernel *kernel;
  struct wa__shape shape; ///< It passes wa__check_shape().
  const void *arguments;  ///< Laid out as a struct, with no padding at its end. They are copied.
  size_t argument_bytes;
  bool persistent; ///< All blocks should run at once.
};

struct wa__backend {
  bool is_gpu;

  /// Comes first. Gives at least 1, or -ENODEV if the back end can use no device.
  int (*count)(const struct wa__device_options *options);
  int (*open)(const struct wa__device_options *options, int number, struct wa__device **device);

  /// Makes `device` the thread's current one for other users of the driver, until leave().
  void *(*enter)(struct wa__device *device);
  void (*leave)(struct wa__device *device, void *entered);

  /// Loads a module and every kernel in it, for the life of the process.
  int (*load)(struct wa__device *device, const struct wa_module *module, struct wa__code **code);

  /// Gives -ENOENT for no such name.
  int (*find)(struct wa__code *code, const char *name, struct wa__kernel **kernel);

  /// The shape in which a persistent kernel fills the device.
  int (*resident_shape)(struct wa__device *device, struct wa__kernel *kernel,
                        struct wa__shape *shape);

  /// Device memory that is not in use.
  int (*available_bytes)(struct wa__device *device, uint64_t *bytes);
  int (*allocate)(struct wa__device *device, enum wa__memory kind, uint64_t bytes, void **memory);

  /// Waits for every kernel that runs.
  void (*free)(struct wa__device *device, enum wa__memory kind, uint64_t bytes, void *memory);

  int (*create_stream)(struct wa__device *device, struct wa__stream **stream);
  void (*destroy_stream)(struct wa__device *device, struct wa__stream *stream);

  /// Never waits: 0 if all work on the stream has ended, -EBUSY, or -EIO. Another error
  /// leaves that open.
  int (*query)(struct wa__device *device, struct wa__stream *stream);

  // These queue work on a stream of `device`.

  /// Gives -EINVAL if this kernel cannot have this shape.
  int (*launch)(struct wa__device *device, struct wa__stream *stream,
                const struct wa__launch *launch);

  /// One side at least is device memory, and neither is pageable.
  int (*copy)(struct wa__device *device, struct wa__stream *stream, void *to, const void *from,
              size_t bytes);

  /// Writes `count` items of 1, 2 or 4 bytes.
  int (*fill)(struct wa__device *device, struct wa__stream *stream, void *to, size_t count,
              uint32_t item, size_t item_bytes);
  int (*call)(struct wa__device *device, struct wa__stream *stream, void (*function)(void *),
              void *context);

  /// Makes `event` stand for the stream's work so far.
  int (*record)(struct wa__device *device, struct wa__stream *stream, struct wa__event *event);

  /// Holds later work back for what `event`, of any device, stands for now.
  int (*wait)(struct wa__device *device, struct wa__stream *stream, struct wa__event *event);

  /// Follows the graph's earlier replays too. One thread at a time replays a graph.
  int (*replay)(struct wa__device *device, struct wa__stream *stream, struct wa__graph *graph);

  /// An event lasts as long as the process.
  int (*create_event)(struct wa__device *device, struct wa__event **event);

  /// As query().
  int (*query_event)(struct wa__device *device, struct wa__event *event);

  /// From here on, work for `stream`, and for streams that wait for its events, goes into a graph.
  int (*begin_capture)(struct wa__device *device, struct wa__stream *stream);

  /// `stream` has waited for all the others. None of them is used again.
  int (*end_capture)(struct wa__device *device, struct wa__stream *stream,
                     struct wa__graph **graph);

  /// Its replays have ended.
  void (*destroy_graph)(struct wa__device *device, struct wa__graph *graph);

  /// Completes a map whose layout is valid. Only a device of capability 90 or more is asked.
  int (*encode_map)(struct wa__device *device, wa_tensor_map *map);

  /// Hints that the host has written something that a kernel may be waiting for.
  void (*nudge)(void);
};

extern const struct wa__backend wa__cuda_backend;
extern const struct wa__backend wa__cpu_backend;

enum {
  WA__MAX_BLOCK_THREADS = 1024,
  WA__MAX_SHARED_BYTES = 227 << 10,
  WA__MAX_ARGUMENT_BYTES = 4096,
  WA__MAX_DEVICES = 64,
};

/// Gives -EINVAL for a shape that no device takes.
int wa__check_shape(const struct wa__shape *shape);

/// Sets this thread's message, and returns `code`.
__attribute__((format(printf, 2, 3))) int wa__fail(int code, const char *format, ...);
__attribute__((format(printf, 2, 0))) int wa__vfail(int code, const char *format,
                                                    va_list arguments);

/// The message of this thread's last failure.
const char *wa__last_error(void);

/// Starts a thread that takes no signal but those of its own faults. It is detached if `thread` is
/// NULL.
int wa__start_thread(void *(*run)(void *), void *argument, pthread_t *thread);

/// CLOCK_MONOTONIC.
int64_t wa__host_now_ns(void);

#endif
