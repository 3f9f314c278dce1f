/// Runs kernels and composes GPU work from a host program, without blocking it. This header is
/// plain C, for any C11 or C++11 compiler; docs/host.md is its manual.
///
///   wa_op *steps[] = {wa_op_upload(x, input, bytes),
///                     wa_op_launch(&wa_program, "twice", wa_shape_1d(4, 256), &x, sizeof x),
///                     wa_op_download(output, x, bytes)};
///   if (wa_run(wa_op_sequence(steps, 3), NULL) < 0)
///     fprintf(stderr, "%s\n", wa_last_error());
///
/// An operation (wa_op) describes work, and does nothing. Submitting it queues that work on streams
/// and gives a job (wa_job), which can be waited for in several ways.
///
/// Any thread may call any function. One that returns an int gives 0, or a negative errno code with
/// the cause in wa_last_error(). Once a kernel has faulted, every job that has not ended, and every
/// later one, gives -EIO: as in CUDA, the process cannot use a device again. Any other error of
/// the driver's fails only the call or job that met it: -ENOMEM, -EINVAL, or else -EREMOTEIO.
///
/// A later release may add members at the end of any struct, where zero keeps today's meaning. So
/// give each one an initialiser. docs/compatibility.md has all that releases keep.
#ifndef WARPASYNC_HOST_H
#define WARPASYNC_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wa_module wa_module;
typedef struct wa_stream wa_stream;
typedef struct wa_buffer wa_buffer;
typedef struct wa_op wa_op;
typedef struct wa_job wa_job;
typedef struct wa_graph wa_graph;

/// The cause of the failure that this thread was just told of. Releasing something leaves it alone.
const char *wa_last_error(void);

/// Sets that text as by printf(), and returns `code`: for a custom operation, or a library that is
/// built on this one.
__attribute__((format(printf, 2, 3))) int wa_fail(int code, const char *format, ...);

// Devices. They are numbered from 0, and each is opened by its first use. A number that is too high
// gives -ENODEV wherever it stands.

/// How many devices there are: at least one; or -ENODEV, or -EINVAL for a bad WA_ variable. The
/// first use of any device chooses the back end by WA_BACKEND.
int wa_device_count(void);

typedef struct wa_device_info {
  char name[256];
  bool is_gpu;
  int capability;        ///< 90 for sm_90, and 0 on the CPU.
  int multiprocessors;   ///< Or cores.
  uint64_t pool_bytes;   ///< Device memory that the pool has taken from the driver.
  uint64_t cached_bytes; ///< The part of that which neither a reference nor a job holds.
} wa_device_info;

int wa_device_describe(int device, wa_device_info *info);

/// Gives the pool's cached memory back to the driver. That waits for any kernel which is running,
/// so releasing a buffer never does it.
int wa_device_trim(int device);

// Modules. One lasts as long as the process. On each device it keeps its statics, its heap and its
// open files from one launch to the next.

/// The device code that wacc linked into this program. `wacc --module` gives one another name.
extern const wa_module wa_program;

/// Makes a module of a copy of `ptx`, from wacc -S, Clang or nvcc. It runs only on a GPU. Returns
/// 0, -EINVAL if the text is not PTX, or -ENOMEM.
int wa_module_create(const char *ptx, const wa_module **module);

/// Loads `module` and all its kernels, which its first launch on `device` would otherwise do. That
/// may wait for kernels of other modules to end. Returns 0; -ENOEXEC, with the driver's log; or
/// -ENOMEM.
int wa_module_load(const wa_module *module, int device);

// Streams. Work on one stream runs in order.

int wa_stream_create(int device, wa_stream **stream);

/// Wraps a CUstream or cudaStream_t of the device's primary context, where NULL is the default
/// stream. It must last until this wrapper is released and its jobs have ended. On the CPU back
/// end, `handle` must come from wa_stream_handle().
int wa_stream_adopt(int device, void *handle, wa_stream **stream);

/// The CUstream, which is also a cudaStream_t. On the CPU back end, a value for wa_stream_adopt().
void *wa_stream_handle(const wa_stream *stream);
int wa_stream_device(const wa_stream *stream);

/// Queues a call of a host function, which holds up the stream and must not use CUDA or this API.
/// After a fault it may never be made.
int wa_stream_call(wa_stream *stream, void (*function)(void *context), void *context);

/// Its jobs go on. Accepts NULL, as do all the functions that release.
void wa_stream_release(wa_stream *stream);

// Buffers. Operations take plain addresses, anywhere in a buffer, and keep that buffer alive: from
// when they are made until their work has ended, whatever is released meanwhile.

typedef enum wa_memory {
  WA_MEMORY_DEVICE, ///< For kernels on one device.
  WA_MEMORY_PINNED, ///< For the host, and for copies that need no staging.
  WA_MEMORY_MAPPED, ///< For the host and for kernels, at the same address.
} wa_memory;

/// Takes `bytes` of unknown contents, aligned to 256, from the device's pool. The caller gets one
/// reference. Returns 0, -EINVAL or -ENOMEM.
int wa_buffer_create(int device, wa_memory kind, size_t bytes, wa_buffer **buffer);

/// Wraps memory of `kind` that something else allocated. Unless it is NULL, `release` is called, on
/// any thread, when no reference or job is left; after a fault, perhaps never.
int wa_buffer_adopt(int device, wa_memory kind, void *data, size_t bytes,
                    void (*release)(void *context), void *context, wa_buffer **buffer);

/// The address, which other CUDA libraries can use too. NULL for a null buffer.
void *wa_buffer_data(const wa_buffer *buffer);
size_t wa_buffer_size(const wa_buffer *buffer);

/// Adds a reference, and returns `buffer`.
wa_buffer *wa_buffer_retain(wa_buffer *buffer);

/// Drops a reference. It never waits.
void wa_buffer_release(wa_buffer *buffer);

// Operations. Each is used once: a function that takes a wa_op takes it over, even if it fails, and
// only wa_op_share() leaves it with the caller.
//
// Making one needs no check. A mistake gives an operation that fails when its turn comes, and NULL
// stands for one that ran out of memory. The first failure stops the submission: nothing later is
// queued, and the job ends with that error once the earlier work has.

/// What an operation gives. It is known as soon as the work is queued, before any of it has run.
/// Whoever is handed a value borrows it, and may retain its buffers.
typedef struct wa_value {
  wa_buffer *buffer;
  void *host;   ///< The user's own.
  size_t count; ///< Of `items`.
  const struct wa_value *items;
} wa_value;

/// Gives a copy of `value`, which has at most 64 levels and 2^20 items in all.
wa_op *wa_op_value(wa_value value);

/// Fails with `code`, a negative errno code, and a message made as by printf(). -EBUSY, which would
/// say that the job has not ended, becomes -EAGAIN; a code that is not negative becomes -EINVAL.
__attribute__((format(printf, 2, 3))) wa_op *wa_op_fail(int code, const char *format, ...);

/// Gives a new buffer on the operation's device, for the work that follows it. It may reuse memory
/// that earlier work on the same stream has yet to finish with.
wa_op *wa_op_allocate(wa_memory kind, size_t bytes);

/// Gives a new buffer of device memory, filled with zeros.
wa_op *wa_op_zeros(size_t bytes);

// The next four give an empty value. They fail with -EINVAL for a range that should lie within a
// buffer and does not.

/// Writes `count` copies of `item`, which is read now and has 1, 2, 4 or 8 bytes. `to` is aligned
/// to that size.
wa_op *wa_op_fill(void *to, size_t count, const void *item, size_t item_bytes);

/// Copies between buffers of any kinds and devices. The ranges must not overlap.
wa_op *wa_op_copy(void *to, const void *from, size_t bytes);

/// Copies from the host. Ordinary memory is read during submission, and is then free for other
/// uses. If `from` is in a buffer, this is wa_op_copy().
wa_op *wa_op_upload(void *to, const void *from, size_t bytes);

/// Copies to the host. Ordinary memory is written as the job ends, if it succeeds, and must last
/// until then. That is before any later job of its stream ends. If `to` is in a buffer, this is
/// wa_op_copy().
wa_op *wa_op_download(void *to, const void *from, size_t bytes);

/// Along y and z, 0 means 1.
typedef struct wa_shape {
  uint64_t grid[3];
  uint64_t block[3];
  uint64_t shared_bytes; ///< Of wa_block_memory().
} wa_shape;

static inline wa_shape wa_shape_1d(uint64_t blocks, uint64_t threads) {
  wa_shape shape = {{blocks, 1, 1}, {threads, 1, 1}, 0};
  return shape;
}

/// Runs the __warp_kernel named `kernel`, which is not static. `arguments`, which is read now, is a
/// struct with a member for each parameter, in order; wa-bindgen writes typed wrappers. Every
/// aligned pointer in it that points into a buffer keeps that buffer alive.
///
/// Fails with -ENOENT for no such kernel; or with -EINVAL for a shape that it cannot have,
/// arguments of another size, or a pointer to another device's memory.
wa_op *wa_op_launch(const wa_module *module, const char *kernel, wa_shape shape,
                    const void *arguments, size_t argument_bytes);

// The functions below that take a `context` call back during submission, on the submitting thread,
// and not at all after a failure.

/// A user's own operation: `queue` puts work on `stream`, through wa_stream_handle() or
/// wa_stream_call(), with the device's context current. It returns 0, or a code as for
/// wa_op_fail(), with the cause set by wa_fail(). The value is empty.
wa_op *wa_op_custom(int (*queue)(wa_stream *stream, void *context), void *context);

/// `op`, which also keeps `buffer` alive: for one that a custom operation uses, or that a kernel
/// reaches through a pointer in memory.
wa_op *wa_op_hold(wa_op *op, wa_buffer *buffer);

// Combinators. They nest to any depth.

/// `op`, and after it the operation that `next` makes from its value. Gives that one's value. The
/// value of `op` lasts until all of that one has been queued.
wa_op *wa_op_then(wa_op *op, wa_op *(*next)(wa_value value, void *context), void *context);

/// `op`, giving a copy of what `change` makes of its value.
wa_op *wa_op_map(wa_op *op, wa_value (*change)(wa_value value, void *context), void *context);

/// Each after the one before. Gives the value of the last.
wa_op *wa_op_sequence(wa_op *const *ops, size_t count);

/// All at once, on different streams if the policy has them. What follows waits for all. Gives
/// their values as `items`.
wa_op *wa_op_zip(wa_op *const *ops, size_t count);

/// Makes `count` operations that share `op`, and each give one of its `items`. They fail with
/// -EINVAL if it has another number of them.
void wa_op_unzip(wa_op *op, wa_op **parts, size_t count);

/// Returns a second use of `op`; the caller still has the first. The work is queued once, as part
/// of the first job to reach it. Every use gives its value or its error, and is ordered after it,
/// on whichever stream or device.
wa_op *wa_op_share(wa_op *op);

/// Where work goes. The first member that is not zero decides, and a null policy is all zeros.
typedef struct wa_policy {
  /// Asked for the stream of the job, and of each branch of a zip but the first. It returns one
  /// that stays the caller's, or NULL to fail with -EINVAL.
  wa_stream *(*choose)(void *context);
  void *context;

  /// Everything in order on this stream, the branches of a zip too.
  wa_stream *stream;

  /// Jobs take turns on four streams of this device. A zip spreads over up to eight.
  int device;
} wa_policy;

/// `op` under a policy of its own, in order with what comes before and after it.
wa_op *wa_op_on(wa_op *op, const wa_policy *policy);

/// Drops an operation without running it.
void wa_op_release(wa_op *op);

// Jobs.

/// Queues the work of `op`, and does not wait for it. Any failure is the job's result. NULL stands
/// for a job that ran out of memory, and every function takes it as that.
wa_job *wa_submit(wa_op *op, const wa_policy *policy);

/// Submits, waits, and returns the job's result.
int wa_run(wa_op *op, const wa_policy *policy);

/// Waits for the job's result. By then all that its kernels printed has been written. A wait spins
/// for a millisecond at most, and then sleeps.
int wa_job_wait(wa_job *job);

/// The same, but gives -EBUSY if the job has not ended within `timeout_ns`, which may be 0.
int wa_job_poll(wa_job *job, int64_t timeout_ns);

/// Has `callback` called once the job has ended, even if it is released first. All callbacks run on
/// one thread of the library's, where wa_last_error() has the cause of a failure. They may use this
/// API. Returns 0, -EEXIST if the job has had a callback, or -ENOMEM.
int wa_job_notify(wa_job *job, void (*callback)(int result, void *context), void *context);

/// A descriptor for epoll or libuv, which is readable from when the job has ended, or a negative
/// errno code. It belongs to the job: do not read it, and stop watching it before the release.
int wa_job_fd(wa_job *job);

/// The operation's value, which lasts until the release. It is empty if the submission failed.
wa_value wa_job_value(const wa_job *job);

/// The work goes on.
void wa_job_release(wa_job *job);

// Graphs.

/// Records the work of `op` on `device`, without running it. The graph keeps every buffer that the
/// work uses or allocates, and each replay uses the same ones. So to update an input, copy to its
/// buffer before the replay.
///
/// Returns 0, the operation's failure, or -ENOTSUP if it has a copy to or from ordinary host
/// memory, a replay or a wa_op_on(). A shared operation that has been submitted is waited for and
/// left out; one that has not belongs to this graph alone.
int wa_graph_capture(wa_op *op, int device, wa_graph **graph);

/// Runs the graph with one call to the driver, after its earlier replays, and gives the captured
/// operation's value. Fails with -EINVAL on another device.
wa_op *wa_op_replay(wa_graph *graph);

/// The captured operation's value, which lasts until the release.
wa_value wa_graph_value(const wa_graph *graph);

/// Replays that have been made go on.
void wa_graph_release(wa_graph *graph);

#ifdef __cplusplus
}
#endif

#endif
