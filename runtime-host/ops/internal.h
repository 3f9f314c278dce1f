// What the parts behind warpasync/host.h share.
//
// One lock guards all bookkeeping. It is never held during a call to a back end or to the user.
#ifndef WA_OPS_INTERNAL_H
#define WA_OPS_INTERNAL_H

#include "backend/ptx.h"
#include "hostcall/list.h"
#include "program/settings.h"

#include <errno.h>
#include <warpasync/host.h>

enum {
  WA__JOB_STREAMS = 4,
  WA__POLICY_STREAMS = 8, ///< The driver has eight queues, so more would wait for each other.
  WA__SIZE_CLASSES = 529,
};

struct wa__host_device {
  struct wa__device *native;
  int number;
  wa_stream *streams[WA__POLICY_STREAMS];
  uint32_t turn;
  struct wa__link own_streams; ///< All that are neither adopted nor for a capture.
  struct wa__marker *spare_markers;

  struct wa__link idle_buffers[2][WA__SIZE_CLASSES]; ///< By enum wa__memory.
  uint64_t pool_bytes, cached_bytes;
};

/// An event, which goes back to its device when it has served.
struct wa__marker {
  struct wa__event *event;
  struct wa__host_device *device;
  struct wa__marker *next_spare;
};

struct wa_stream {
  struct wa__host_device *device;
  struct wa__stream *native;
  size_t references;
  bool is_adopted, captures;
  uint64_t last_holder;
  struct wa__link in_device;
  struct wa__link jobs, in_busy;
  struct wa__link downloaders; ///< The jobs whose downloads have yet to be made, oldest first.
  uint64_t downloader_count;   ///< How many there have been.

  /// Device buffers with no reference, whose unfinished work is all on this stream.
  struct wa__link retired_buffers[WA__SIZE_CLASSES];
};

// | References | Holds | A buffer of the pool is                                            |
// | some       | any   | in use                                                             |
// | none       | some  | retired, for `stream` alone to reuse; or, without one, in no list  |
// | none       | none  | idle, for anyone                                                   |
struct wa_buffer {
  char *data;
  size_t size, capacity;
  struct wa__host_device *device;
  enum wa__memory kind;
  int size_class; ///< 0 if it is adopted.

  size_t references; ///< By the user, by values, and by operations that are not yet queued.
  size_t holds;      ///< By jobs and graphs.
  uint64_t last_holder, maker;
  wa_stream *stream; ///< While it is held: the only stream to have used it, or NULL.
  struct wa__link link;

  void (*release)(void *context);
  void *context;
};

/// What a job or a graph has to keep alive.
struct wa__holdings {
  uint64_t id;
  struct wa__held {
    enum wa__held_kind { WA__HELD_BUFFER, WA__HELD_STREAM, WA__HELD_GRAPH } kind;
    void *object;
  } *all;
  size_t count, capacity;
};

/// A copy out of staging, which the end of a job makes.
struct wa__download {
  void *to;
  const void *from;
  size_t bytes;
  struct wa__download *next;
};

/// A policy at work.
struct wa__placement {
  wa_policy policy;
  wa_stream **streams; ///< WA__POLICY_STREAMS, if the policy names no stream of its own.
  uint32_t first, turn;
};

/// The state of a submission or a capture.
struct wa__run {
  wa_stream *stream;
  struct wa__placement *placement;
  wa_value value; ///< Of the last operation to finish. It is owned.
  int error;      ///< The first.
  char *message;

  struct wa__holdings holdings;
  struct wa__download *downloads, *last_download;
  bool captures, spans_devices;
  bool has_strays; ///< Some work could not be ordered before the end of `stream`.
};

/// Called when an operation's turn comes, and again after each operand that it returns, with that
/// one's value in `run`. It returns NULL once it has left its own value, or an error, there.
typedef wa_op *wa__advance(wa_op *op, struct wa__run *run);

/// The start of every operation. Its operands and buffers follow in the same allocation.
struct wa_op {
  wa__advance *advance;
  void (*dispose)(wa_op *op); ///< Or NULL.
  size_t uses;
  wa_op *parent;    ///< While it runs. While it is freed, the next to be.
  size_t steps;     ///< How many times it has advanced.
  wa_op **operands; ///< One that has been run is NULL.
  size_t operand_count;
  wa_buffer **buffers; ///< Each is held when its turn comes.
  size_t buffer_count;
  bool is_small; ///< Its memory can serve any other small one.

  // For one that is shared.
  bool is_shared;
  enum { WA__OP_NEW, WA__OP_RUNNING, WA__OP_QUEUED } state;
  pthread_t thread;
  uint64_t capture;
  struct wa__marker *marker;

  // The result of one that is shared, or is only a value or a failure; or what `next` was given.
  wa_value value;
  int error;
  char *message;
};

static inline int wa__out_of_memory(void) { return wa__fail(-ENOMEM, "out of memory"); }

/// A user's code for a failure, as a job may end with it: -EBUSY would say that it still runs.
static inline int wa__users_code(int code) {
  return code == -EBUSY ? -EAGAIN : code < 0 ? code : -EINVAL;
}

// device.c

/// Both are set once any device is open.
extern const struct wa__backend *wa__ops_backend;
extern struct wa__settings wa__ops_settings;

void wa__lock(void);
void wa__unlock(void);

int wa__device_at(int number, struct wa__host_device **device);

/// Gives -EIO if any open device has faulted.
int wa__check_devices(void);

/// Whether nothing runs on the device's own streams.
bool wa__device_is_idle(struct wa__host_device *device);

int wa__stream_create(struct wa__host_device *device, bool captures, wa_stream **stream);
wa_stream *wa__stream_retain(wa_stream *stream);

/// A marker for the work on `stream` so far.
int wa__mark(wa_stream *stream, struct wa__marker **marker);
void wa__marker_release(struct wa__marker *marker);

// module.c

struct wa__module;

int wa__find_kernel(const wa_module *image, const char *name, struct wa__module **module,
                    const struct wa__signature **signature);

/// Loads the module first, if it has to and may.
int wa__kernel_on(struct wa__module *module, const struct wa__signature *signature,
                  const struct wa__run *run, struct wa__kernel **kernel);

/// Tries to load every module that is known.
void wa__load_all(struct wa__host_device *device);

/// Whether a kernel has called exit(), and with what.
bool wa__kernel_exited(int *status);

// buffer.c

/// A buffer for the work that `run` queues next, which holds it.
int wa__buffer_for(struct wa__run *run, enum wa__memory kind, size_t bytes, wa_buffer **buffer);
int wa__memory_of(wa_memory kind, enum wa__memory *memory);

/// A new reference to the buffer that `address` is in, or NULL.
wa_buffer *wa__buffer_at(const void *address);

/// Notes that the work which `run` queues next uses `buffer`.
int wa__hold_buffer(struct wa__run *run, wa_buffer *buffer);

/// Gives -EINVAL, naming `user`, if only another device than that of `run` reaches `buffer`.
int wa__check_reach(const struct wa__run *run, const wa_buffer *buffer, const char *user);

/// Ends a hold, with the lock held. Returns whether the caller has to wa__buffer_destroy() it.
bool wa__buffer_let_go(wa_buffer *buffer);
void wa__buffer_destroy(wa_buffer *buffer);

// holdings.c

void wa__holdings_open(struct wa__holdings *holdings);

/// Takes over a hold or a reference, unless it fails.
int wa__holdings_add(struct wa__holdings *holdings, enum wa__held_kind kind, void *object);
void wa__holdings_release(struct wa__holdings *holdings);

/// Keeps it all alive for ever, as work that uses it may still run.
void wa__holdings_abandon(struct wa__holdings *holdings);

// value.c. The items of a value that is owned have a count of references.

/// An owned copy of a user's value.
int wa__value_import(wa_value value, wa_value *copy);

/// Room for the items of an owned value, all empty, or NULL.
wa_value *wa__value_items(size_t count);
wa_value wa__value_retain(wa_value value);

/// Leaves it empty.
void wa__value_release(wa_value *value);

// op.c

/// `bytes` that start with a wa_op and are otherwise zero, which take `operands` over and have room
/// for `buffer_room` buffers. Gives NULL without memory, or if an operand is NULL.
void *wa__make_op(size_t bytes, wa__advance *advance, wa_op *const *operands, size_t count,
                  size_t buffer_room);

/// Releases `op`, and gives one that fails with `error` and wa__last_error().
wa_op *wa__refuse(wa_op *op, int error);

// run.c

/// Notes `error`, if any, with wa__last_error(). Returns whether the run has had none.
bool wa__run_check(struct wa__run *run, int error);

/// Queues `op` on run->stream, and releases it.
void wa__run_op(struct wa__run *run, wa_op *op);

/// The stream on which `placement` starts, or that of a zip's later `branch`. `run` holds it.
int wa__first_stream(struct wa__run *run, struct wa__placement *placement, wa_stream **stream);
int wa__branch_stream(struct wa__run *run, size_t branch, wa_stream **stream);

/// Makes later work on `stream` follow `marker`.
int wa__follow(struct wa__run *run, wa_stream *stream, const struct wa__marker *marker);

/// Makes later work on run->stream follow that on `other`, even after a failure.
void wa__join(struct wa__run *run, wa_stream *other);

// job.c

/// Tells whoever waits that there may be news.
void wa__jobs_progressed(void);

/// Ends the jobs whose work has.
void wa__jobs_reap(void);

/// Polls until `is_over` gives something other than -EBUSY, and returns that, or -EBUSY at the end
/// of `timeout_ns`.
int wa__poll_until(int (*is_over)(void *context), void *context, int64_t timeout_ns);

#endif
