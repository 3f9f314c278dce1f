// The host's side of the hostcall protocol: one polling thread a process, which makes no CUDA call.
#ifndef WA_SERVER_H
#define WA_SERVER_H

#include "../../runtime-device/hostcall/protocol.h"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// Notes which descriptors the process inherited, since the device may use no others, and ignores
/// SIGPIPE. Call it first in main(), before anything opens a file or starts a thread.
void wa__server_prepare(void);

/// Takes the place of that in a process which is somebody else's, and changes nothing of it. The
/// device gets copies of the three standard descriptors, and no others.
void wa__server_prepare_as_guest(void);

/// The size of wa__config.hostcall. Its contents need no preparation, and hold no pointer.
size_t wa__server_area_bytes(void);

/// Starts the polling thread on `area`, which is page-aligned, before wa__setup is launched.
/// Each ring has `slots`: a power of two from 4 to WA__RING_SLOTS, or 0 for the most.
/// `shares_cpu` says that the device is emulated, so that spinning would slow it down.
/// Returns 0 or a negative errno code.
int wa__server_start(struct wa__hostcall_area *area, uint32_t slots, bool shares_cpu);

enum { WA__MAX_AREAS = 128 };

/// Serves another module or device too. Its area has no staging of its own, and it has no executor.
/// One thread at a time may call this. Returns 0 or -ENOSPC.
int wa__server_add_area(struct wa__hostcall_area *area);

/// Starts as zeros.
struct wa__output_mark {
  int area;
  uint32_t ticket;
  bool has_ticket, has_counts;
  uint64_t printed[3];
};

/// Whether all that kernels had printed by the first call with this `mark` is written. It never
/// waits, and any thread may call it, even before the server has started.
bool wa__server_has_written(struct wa__output_mark *mark);

/// Whether the device has asked to exit and all its output is written. If so, sets `*status`. The
/// kernel never ends after that: the caller ends the process.
bool wa__server_exited(int *status);

/// Whether replies wait that the device has not taken, so that a parked executor has work.
bool wa__server_has_replies(void);

/// Sleeps until wa__server_exited(), or until a signal is handled or `timeout_ns` have passed. It
/// may return early. One thread at a time.
void wa__server_wait(int64_t timeout_ns);

/// Ends the current or next wa__server_wait(). A signal handler may call it.
void wa__server_wake(void);

/// Has the polling thread call `listener` whenever it has given the device replies or room. Call it
/// before wa__server_start().
void wa__server_listen(void (*listener)(void));

/// After a fault or an interrupt: writes out all that the device has printed, and serves no more
/// calls. Gives up after `timeout_ns`, since a pipe may have no reader.
void wa__server_flush(int64_t timeout_ns);

/// Ends the thread and frees everything. A process that is about to exit need not call it.
void wa__server_stop(void);

/// A call to a service, with all its input. It is valid until it is answered.
struct wa__host_request {
  int32_t target;
  int64_t argument;
  const char *input; ///< Aligned for any type, and followed by a NUL.
  size_t input_size;
  size_t output_size; ///< The most that the caller can take.
};

/// Has `handler` serve `service`. Call it before wa__server_start(). The handler runs on the
/// polling thread, so it must not block; it, or any thread later, must call wa__server_reply()
/// once.
typedef void wa__handler(struct wa__host_request *request, void *context);
void wa__server_add(enum wa__service service, wa__handler *handler, void *context);

/// Answers `request`, from any thread. Copies as much of `output` as the caller can take. `result`
/// has 61 bits. A reply is quickest when it has no output, or `result` equals `output_size`.
void wa__server_reply(struct wa__host_request *request, int64_t result, const void *output,
                      size_t output_size);

/// Has `work` serve `service` on a pool thread, where it may block. `output` has room for
/// request->output_size bytes. It returns the call's result, and sets `*written`, which starts at
/// 0.
typedef int64_t wa__blocking_handler(const struct wa__host_request *request, void *output,
                                     size_t *written);
void wa__server_add_blocking(enum wa__service service, wa__blocking_handler *work);

#endif
