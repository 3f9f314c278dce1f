// Serves reads. No block is held while a stream has nothing to give, and a large read of a file
// runs ahead on several threads while the device copies.
#include "op.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_CHUNKS_AHEAD = 30 };

static ssize_t read_now(const struct wa__descriptor *descriptor, char *data, size_t bytes) {
  if (S_ISSOCK(descriptor->mode))
    return recv(descriptor->fd, data, bytes, MSG_DONTWAIT);
  struct pollfd check = {.fd = descriptor->fd, .events = POLLIN};
  if (descriptor->proxy >= 0 && poll(&check, 1, 0) <= 0) {
    errno = EAGAIN;
    return -1;
  }
  return read(descriptor->fd, data, bytes);
}

static void read_stream(struct wa__op *op) {
  struct wa__descriptor *descriptor = op->descriptor;
  if (op->abort) {
    wa__op_finish(op, op->abort);
    return;
  }
  if (!wa__queue_has_turn(op)) {
    wa__staging_release(&op->block);
    return;
  }
  int error = -EAGAIN;
  if (!descriptor->drained) {
    size_t wanted = op->request.output_size;
    if (!wa__staging_acquire(op, wanted < WA__STREAM_CHUNK_BYTES ? wanted : WA__STREAM_CHUNK_BYTES,
                             op->output_skew))
      return;
    ssize_t count = read_now(descriptor, op->block->data, op->block->bytes);
    if (count > 0) {
      // The next read would most likely find nothing, so it leaves the asking to the watch.
      descriptor->drained = S_ISSOCK(descriptor->mode) && (descriptor->armed & UV_READABLE);
      op->block->bytes = (uint32_t)count;
      wa__op_lend(op, WA__REPLY_DRAIN_LAST);
      return;
    }
    error = count == 0 ? 0 : -errno;
  }
  wa__staging_release(&op->block);
  if (error == -EINTR || (error == -EAGAIN && !descriptor->impatient)) {
    error = wa__descriptor_watch(descriptor, UV_READABLE);
    if (!error)
      return;
  }
  wa__op_finish(op, error);
}

// One read into the rest of a chunk. Returns whether it got anything.
static bool fill_some(struct wa__block *chunk, int flags) {
  struct iovec rest = {chunk->data + chunk->filled, chunk->bytes - chunk->filled};
  off_t offset = chunk->offset < 0 ? -1 : chunk->offset + chunk->filled;
  ssize_t count = preadv2(chunk->op->descriptor->fd, &rest, 1, offset, flags);
  if (count > 0)
    chunk->filled += count;
  else if (count < 0 && !flags)
    chunk->error = -errno;
  return count > 0;
}

// After a full first chunk: claims the rest of the read, so that its chunks can go in any order.
static void claim_rest(const struct wa__block *chunk) {
  struct wa__op *op = chunk->op;
  int fd = op->descriptor->fd;
  off_t at = chunk->offset < 0 ? lseek(fd, 0, SEEK_CUR) : chunk->offset + chunk->filled;
  struct stat status;
  if (at < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size <= at)
    return;
  uint64_t rest = op->request.output_size - chunk->filled;
  if (rest > (uint64_t)(status.st_size - at))
    rest = status.st_size - at;
  if (chunk->offset < 0 && lseek(fd, (off_t)(at + rest), SEEK_SET) < 0)
    return;
  op->read.base = at - chunk->filled;
  op->read.claimed = chunk->filled + rest;
}

static void fill_chunk(uv_work_t *work) {
  struct wa__block *chunk = WA__OWNER(work, struct wa__block, work);
  while (chunk->filled < chunk->bytes && fill_some(chunk, 0))
    continue;
  if (chunk->claims && chunk->filled == chunk->bytes)
    claim_rest(chunk);
}

static void chunk_filled(uv_work_t *work, int) {
  struct wa__block *chunk = WA__OWNER(work, struct wa__block, work);
  struct wa__op *op = chunk->op;
  if (chunk->claims && op->read.claimed) {
    op->read.limit = op->read.claimed;
    op->read.parallel = true;
  }
  chunk->ready = true;
  op->jobs--;
  wa__op_wake(op);
}

// Turns op->block into the next chunk.
static void issue_chunk(struct wa__op *op) {
  struct wa__block *chunk = op->block;
  bool positioned = op->read.parallel || op->service == WA__SERVICE_PREAD;
  op->block = NULL;
  chunk->op = op;
  chunk->offset = positioned ? op->read.base + (int64_t)op->read.issued : -1;
  chunk->filled = 0;
  chunk->error = 0;
  chunk->claims = op->read.issued == 0 && chunk->bytes < op->read.limit;
  op->read.issued += chunk->bytes;
  op->read.chunk_count++;
  wa__list_append(&op->read.chunks, &chunk->link);

  // A short read of cached data costs less than the hand-over to another thread.
  chunk->ready = chunk->bytes <= WA__STREAM_CHUNK_BYTES && S_ISREG(op->descriptor->mode) &&
                 fill_some(chunk, RWF_NOWAIT) && chunk->filled == chunk->bytes;
  if (chunk->ready) {
    wa__op_wake(op);
  } else {
    op->jobs++;
    uv_queue_work(&wa__loop, &chunk->work, fill_chunk, chunk_filled);
  }
}

// Takes the first chunks that are ready, as one block, and drops those past the end.
static struct wa__block *take_ready_chunks(struct wa__op *op) {
  struct wa__block *taken = NULL;
  for (struct wa__link *first; (first = wa__list_first(&op->read.chunks));) {
    struct wa__block *chunk = WA__OWNER(first, struct wa__block, link);
    if (!chunk->ready || (taken && !wa__staging_can_join(taken, chunk)))
      break;
    wa__list_remove(first);
    op->read.chunk_count--;
    bool is_wanted = !op->read.ended && chunk->filled > 0;
    if (!op->read.ended) {
      op->done += chunk->filled;
      op->result = op->done ? (int64_t)op->done : chunk->error;
      op->read.ended = chunk->filled < chunk->bytes || op->done == op->read.limit;
    }
    chunk->bytes = chunk->filled;
    if (!is_wanted)
      wa__staging_release(&chunk);
    else if (taken)
      wa__staging_join(taken, chunk);
    else
      taken = chunk;
  }
  return taken;
}

// Lends what is ready, if the device has nothing. Returns false if that ended the op.
static bool hand_over_chunks(struct wa__op *op) {
  struct wa__block *ready = op->lent ? NULL : take_ready_chunks(op);
  if (!ready)
    return true;
  bool last = op->read.ended && op->read.chunk_count == 0;
  op->block = ready;
  wa__op_lend(op, last ? WA__REPLY_DRAIN_LAST : WA__REPLY_DRAIN);
  return !last;
}

static void issue_chunks(struct wa__op *op) {
  while (op->read.issued < op->read.limit) {
    uint64_t wanted = op->read.limit - op->read.issued;
    uint64_t skew = op->output_skew + op->read.issued;
    bool is_idle = op->read.chunk_count == 0 && !op->lent;
    bool has_block = is_idle ? wa__staging_acquire(op, wanted, skew)
                             : op->read.parallel && op->read.chunk_count < MOST_CHUNKS_AHEAD &&
                                   wa__staging_try(op, wanted, skew);
    if (!has_block)
      return;
    issue_chunk(op);
  }
}

// Once it has taken bytes from the file it goes on to its end, so that cancellation loses nothing.
static void read_file(struct wa__op *op) {
  if (op->abort && op->read.issued == 0) {
    wa__op_finish(op, op->abort);
    return;
  }
  if (op->returned)
    wa__staging_release(&op->block);
  if (!hand_over_chunks(op))
    return;
  if (op->read.ended) {
    if (op->read.chunk_count == 0 && !op->lent)
      wa__op_finish(op, op->result);
  } else if (op->read.parallel || wa__queue_has_turn(op)) {
    issue_chunks(op);
  } else {
    wa__staging_release(&op->block);
  }
}

void wa__serve_read(struct wa__op *op) {
  int error = wa__check_transfer(op, O_WRONLY, op->request.output_size);
  if (error || op->request.output_size == 0) {
    wa__op_finish(op, error);
    return;
  }
  op->read.limit = op->request.output_size;
  op->read.base = op->request.argument;
  wa__op_become(op, op->descriptor->is_stream ? read_stream : read_file);
}
