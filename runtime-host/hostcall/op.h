// What the parts of the server share. All of it runs on the polling thread, unless it says not.
//
// A call in progress is an op. Whatever may let it go on (a block, its turn, readiness, the end of
// a job, cancellation) only wakes it. Its step function then runs, looks at the whole state, and
// does what it can, so a spare wake is harmless. An op ends only in its own step.
#ifndef WA_OP_H
#define WA_OP_H

#include "list.h"
#include "server.h"
#include <errno.h>
#include <uv.h>

struct wa__op;
typedef void wa__step(struct wa__op *op);

enum {
  WA__STREAM_CHUNK_BYTES = 64 << 10,
  WA__MAX_PAYLOAD_BYTES = 1 << 30, ///< For calls whose whole input or output the host holds.
  WA__URGENCY_OF_PRINT = WA__URGENCIES,
};

/// A piece of staging.
struct wa__block {
  struct wa__link link; ///< Among the free blocks, or a file read's chunks.
  char *start;          ///< Aligned to 16.
  uint8_t size_class;
  uint8_t span; ///< 0 while it is free. Otherwise 1, plus the neighbours that are joined to it.

  // What it holds, or is to hold.
  char *data;
  uint32_t bytes;

  // While it is a chunk of a file read.
  struct wa__op *op;
  uv_work_t work;
  int64_t offset; ///< In the file, or -1 for the file's position.
  uint32_t filled;
  int error;
  bool ready;
  bool claims; ///< It is the first of several.
};

/// Ops that take turns at one direction of a descriptor. The first has the turn.
struct wa__queue {
  struct wa__link ops;
  uint32_t by_urgency[WA__URGENCY_OF_PRINT + 1];
};

struct wa__op {
  struct wa__host_request request;
  uint64_t token; ///< 0 once the device expects no more of it.
  uint8_t service, urgency, input_skew, output_skew;
  wa__step *step;
  int abort; ///< -ECANCELED or -EBADF, once it should end early.

  struct wa__link in_all, in_ready, in_queue;
  struct wa__link in_wait; ///< Waiting for a block, a retry or a thread.
  struct wa__op *next_with_hash, *next_answered;

  struct wa__descriptor *descriptor; ///< Holds a reference.
  struct wa__queue *queue;
  struct wa__block *block; ///< The host may use it.
  struct wa__block *lent;  ///< The device may use it. It comes back as `block`.
  bool returned;           ///< `block` came from the device, and is not a new one.

  char *input, *output; ///< From malloc().
  size_t output_bytes;
  uint64_t done; ///< Bytes moved so far.
  int64_t result;

  uv_work_t work;
  wa__step *job;
  uint32_t jobs; ///< On pool threads now.
  bool worked;   ///< A job has ended, and the step has not yet looked at its result.

  union {
    struct {
      const char *data; ///< In `input` or `block`.
      size_t bytes, capacity;
    } write;
    struct {
      struct wa__link chunks;
      uint32_t chunk_count;
      uint64_t issued, limit;
      uint64_t claimed; ///< From the first chunk's job: the size of a range that starts at `base`.
      int64_t base;
      bool parallel, ended;
    } read;
    struct {
      struct addrinfo *all, *next;
    } addresses;
    struct {
      int fd;
      unsigned mode;
    } file;
  };
};

/// A system call's result, or the negative errno code of its failure.
static inline int64_t wa__or_errno(int64_t result) { return result < 0 ? -errno : result; }

// server.c

extern uv_loop_t wa__loop;

/// Ends the process, for when the server itself has no memory to go on with.
_Noreturn void wa__server_die(const char *cause);

/// From any thread: has the polling thread wake `op`, which is counted in op->jobs until then.
void wa__server_hand_back(struct wa__op *op);

/// The device has asked to exit.
void wa__server_begin_exit(int status);

/// wa__server_start() without the thread, for a caller that runs wa__server_pass() itself.
int wa__server_open(struct wa__hostcall_area *area, uint32_t slots);

/// Reads a batch of messages and runs every op that can go on, after polling libuv if `poll_loop`.
/// Returns whether any op ran.
bool wa__server_pass(bool poll_loop);

// ring.c

void wa__ring_open(struct wa__hostcall_area *area, uint32_t slots);
void wa__ring_close(void);

/// Gives a batch of whole messages to wa__dispatch().
void wa__ring_read(void);

/// From any thread: whether every message that was whole at the first call has been dispatched.
bool wa__ring_has_read(struct wa__output_mark *mark);

/// Gives every whole print in the ring to wa__dispatch(), passing over slots never written.
void wa__ring_salvage(void);
void wa__ring_reply(uint64_t token, enum wa__reply_kind kind, int64_t value);

/// Drops all later replies.
void wa__ring_mute(void);

/// Ends a batch of replies. Returns a number that changes with each message and reply.
uint32_t wa__ring_publish(void);
void wa__ring_hold_printing(int fd, bool hold);

/// Has prints to `fd` give `error` on the device from now on: 0 or a negative errno code.
void wa__ring_note_printing(int fd, int error);

// dispatch.c

/// Checks and starts any message. `input` is its inline input, good only during the call.
void wa__dispatch(const struct wa__message *message, const char *input);

// op.c

/// A new op with a copy of any inline input, or NULL without memory.
struct wa__op *wa__op_create(const struct wa__message *message, const char *input, wa__step *step);
struct wa__op *wa__op_find(uint64_t token);
void wa__op_wake(struct wa__op *op);

/// Wakes `op` after the present batch of messages, or after a few milliseconds.
void wa__op_wake_after_batch(struct wa__op *op);
void wa__op_retry_soon(struct wa__op *op);

/// Gives `op` another step, and wakes it.
void wa__op_become(struct wa__op *op, wa__step *step);
void wa__op_abort(struct wa__op *op, int error);

/// Runs `job` on a pool thread, then sets op->worked and wakes `op`.
void wa__op_work(struct wa__op *op, wa__step *job);

/// Lends op->block, with its `data` and `bytes`. WA__REPLY_DRAIN_LAST ends the op.
void wa__op_lend(struct wa__op *op, enum wa__reply_kind kind);

/// Ends `op`, which has nothing lent. It is freed, at once or after its jobs.
void wa__op_finish(struct wa__op *op, int64_t result);

/// A step that gives the device op->output, then op->result.
void wa__op_answer(struct wa__op *op);

/// Runs the ops that have been woken, and returns whether there were any.
bool wa__ops_run(bool batch_has_ended);
bool wa__ops_exist(void);
void wa__ops_abort_all(void);
void wa__ops_open(void);

/// Frees every op, once no job runs.
void wa__ops_close(void);

// staging.c

size_t wa__staging_bytes(void);
void wa__staging_open(char *staging);

/// Whether op->block is set, with `data` at `skew` and `bytes` as near to `wanted` as a block goes.
/// If not, `op` waits for one, and is woken with it.
bool wa__staging_acquire(struct wa__op *op, uint64_t wanted, uint64_t skew);

/// The same for a block that `op` can do without: it never waits, nor makes others wait.
bool wa__staging_try(struct wa__op *op, uint64_t wanted, uint64_t skew);

/// Brings the `bytes` of a block that holds nothing yet nearer to `wanted`, with free neighbours.
void wa__staging_widen(struct wa__block *block, uint64_t wanted);

/// Whether the data of `next` goes on where that of `block` ends, and one loan may hold both.
bool wa__staging_can_join(const struct wa__block *block, const struct wa__block *next);

/// Makes `next` a part of `block`, until that is released.
void wa__staging_join(struct wa__block *block, const struct wa__block *next);

/// Where the data of `block` lies in staging.
uint32_t wa__staging_offset(const struct wa__block *block);

/// Frees `*block`, if any, and clears the pointer.
void wa__staging_release(struct wa__block **block);

// descriptor.c

struct wa__descriptor {
  int fd;         ///< The host's own, which the device never learns.
  unsigned mode;  ///< st_mode
  int access;     ///< O_RDONLY, O_WRONLY or O_RDWR
  bool is_stream; ///< It has readiness to wait for. Calls on anything else block a pool thread.
  bool impatient; ///< The device asked for O_NONBLOCK.
  bool drained;   ///< The last read emptied it, and it has not been readable since.
  int print_error;
  uint32_t references;

  /// Where `fd` is a stream that blocks, because other processes share its flags: an epoll
  /// descriptor that stands in for it before libuv, which would set O_NONBLOCK. Otherwise -1.
  int proxy;
  uv_poll_t poll;
  bool has_poll;
  int armed, awaited; ///< UV_READABLE and UV_WRITABLE: what libuv watches, and what ops want.

  struct wa__queue reads, writes; ///< A file has one position, and uses `writes` for both.
  struct wa__queue others;        ///< These take no turns.
};

void wa__descriptors_note_inherited(void);

/// Instead of that: the device gets the standard three, and its closing them leaves the host's
/// open.
void wa__descriptors_borrow_standard(void);
int wa__descriptors_open(void);
void wa__descriptors_close(void);

/// Wraps `fd`, which has O_NONBLOCK if it is a stream. Without memory, closes it and returns NULL.
struct wa__descriptor *wa__descriptor_create(int fd, unsigned mode, int access);
void wa__descriptor_release(struct wa__descriptor *descriptor);
struct wa__descriptor *wa__descriptor_find(int number);

/// Gives the caller's reference to `number`, which is free, or to the lowest free number if that is
/// -1. Returns the number, or a negative errno code. `descriptor` may be NULL.
int wa__descriptor_install(struct wa__descriptor *descriptor, int number);

/// Frees `number`, aborts the ops that used it, and gives the caller its reference, or NULL.
struct wa__descriptor *wa__descriptor_remove(int number);

/// Wakes the first of the reads or writes when the stream is ready. Returns 0 or an errno code < 0.
int wa__descriptor_watch(struct wa__descriptor *descriptor, int event);

// queue.c

/// Puts `op` at the end of `queue`, which is one of `descriptor`'s.
void wa__queue_join(struct wa__op *op, struct wa__descriptor *descriptor, struct wa__queue *queue);
void wa__queue_leave(struct wa__op *op);
bool wa__queue_has_turn(const struct wa__op *op);

/// If the first op waits for the device, gives the turn to one that is more urgent.
void wa__queue_unblock(struct wa__queue *queue);
void wa__queue_wake_first(struct wa__queue *queue);

// The first step of each service. One that takes a descriptor starts with op->descriptor set.

wa__step wa__serve_read;                                        // read.c
wa__step wa__serve_write, wa__serve_flush;                      // write.c
wa__step wa__serve_open, wa__serve_close, wa__serve_dup;        // files.c
wa__step wa__serve_lseek, wa__serve_isatty, wa__serve_file_job; // files.c
wa__step wa__serve_listen, wa__serve_accept, wa__serve_connect; // net.c
wa__step wa__serve_local_port, wa__serve_shutdown;              // net.c
wa__step wa__serve_find, wa__serve_user;                        // service.c

// libc.c

void wa__libc_services_add(void);

// write.c

/// The error, if any, of a read or write of `size` bytes that `wrong_access` rules out.
int wa__check_transfer(const struct wa__op *op, int wrong_access, uint64_t size);

void wa__print(int fd, const char *text, size_t size);

/// Whether printed text is unwritten, or a pool thread is writing.
bool wa__output_pending(void);

/// From any thread: whether all that wa__print() had been given by the first call is written.
bool wa__output_has_written(struct wa__output_mark *mark);
void wa__output_open(bool broken_pipe_kills);

#endif
