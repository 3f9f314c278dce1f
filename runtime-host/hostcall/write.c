// Serves writes and prints, which share their descriptor's queue and so keep their order.
#include "op.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  PRINT_BATCH_BYTES = 256 << 10,
  HOLD_PRINTS_ABOVE_BYTES = 4 << 20,
  ALLOW_PRINTS_BELOW_BYTES = 2 << 20,
};

static struct {
  uint32_t jobs;
  bool broken_pipe_kills;
} output;

static uint64_t printed[3], written[3]; // bytes, by descriptor; other threads read them too

static uint64_t unwritten(int fd) { return printed[fd] - written[fd]; }

void wa__output_open(bool broken_pipe_kills) {
  output = (typeof(output)){.broken_pipe_kills = broken_pipe_kills};
  for (int fd = 1; fd <= 2; fd++)
    __atomic_store_n(&written[fd], printed[fd], __ATOMIC_RELAXED);
}

bool wa__output_pending(void) { return unwritten(1) || unwritten(2) || output.jobs; }

bool wa__output_has_written(struct wa__output_mark *mark) {
  bool has_written = true;
  for (int fd = 1; fd <= 2; fd++) {
    if (!mark->has_counts)
      mark->printed[fd] = __atomic_load_n(&printed[fd], __ATOMIC_RELAXED);
    has_written &= __atomic_load_n(&written[fd], __ATOMIC_RELAXED) >= mark->printed[fd];
  }
  mark->has_counts = true;
  return has_written;
}

int wa__check_transfer(const struct wa__op *op, int wrong_access, uint64_t size) {
  if (op->descriptor->access == wrong_access)
    return -EBADF;
  if (op->service != WA__SERVICE_PREAD && op->service != WA__SERVICE_PWRITE)
    return 0;
  if (op->descriptor->is_stream)
    return -ESPIPE;
  return op->request.argument < 0 || size > (uint64_t)(INT64_MAX - op->request.argument) ? -EINVAL
                                                                                         : 0;
}

// Nobody is there to take a print's error, so a broken pipe ends the process as it would in C.
static void die_of_broken_pipe(void) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGPIPE);
  (void)signal(SIGPIPE, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &only, NULL);
  (void)raise(SIGPIPE);
}

static void end_write(struct wa__op *op, int64_t result) {
  if (op->service == WA__SERVICE_PRINT) {
    int fd = op->request.target;
    __atomic_store_n(&written[fd], written[fd] + op->request.input_size, __ATOMIC_RELAXED);
    if (unwritten(fd) < ALLOW_PRINTS_BELOW_BYTES)
      wa__ring_hold_printing(fd, false);
    wa__ring_note_printing(fd, result < 0 ? (int)result : 0);
    if (result == -EPIPE && output.broken_pipe_kills)
      die_of_broken_pipe();
    if (result < 0 && !op->descriptor->print_error)
      op->descriptor->print_error = (int)result;
  }
  wa__op_finish(op, result);
}

static void advance(struct wa__op *op, size_t count) {
  op->write.data += count;
  op->write.bytes -= count;
  op->done += count;
}

// On a pool thread.
static void write_to_file(struct wa__op *op) {
  int fd = op->descriptor->fd;
  op->result = 0;
  while (op->write.bytes > 0 && op->result == 0) {
    ssize_t count =
        op->service == WA__SERVICE_PWRITE
            ? pwrite(fd, op->write.data, op->write.bytes, op->request.argument + (off_t)op->done)
            : write(fd, op->write.data, op->write.bytes);
    if (count > 0)
      advance(op, count);
    else if (count == 0 || errno != EINTR)
      op->result = count == 0 ? -EIO : -errno;
  }
}

// Writes what the stream takes without waiting. Returns 0 once it has all, or an errno code < 0.
static int write_to_stream(struct wa__op *op) {
  const struct wa__descriptor *descriptor = op->descriptor;
  while (op->write.bytes > 0) {
    ssize_t count;
    if (S_ISSOCK(descriptor->mode)) {
      count = send(descriptor->fd, op->write.data, op->write.bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
    } else if (descriptor->proxy < 0) {
      count = write(descriptor->fd, op->write.data, op->write.bytes);
    } else {
      struct pollfd check = {.fd = descriptor->fd, .events = POLLOUT};
      if (poll(&check, 1, 0) <= 0)
        return -EAGAIN;
      count = write(descriptor->fd, op->write.data,
                    op->write.bytes < PIPE_BUF ? op->write.bytes : PIPE_BUF);
    }
    if (count <= 0)
      return count == 0 || errno == EINTR ? -EAGAIN : -errno;
    advance(op, count);
  }
  return 0;
}

// Moves unwritten data out of staging before a wait that may be long. Returns 0 or -ENOMEM.
static int vacate_block(struct wa__op *op) {
  if (op->block && op->write.bytes > 0) {
    free(op->input);
    op->input = malloc(op->write.bytes);
    if (!op->input)
      return -ENOMEM;
    op->write.data = memcpy(op->input, op->write.data, op->write.bytes);
  }
  wa__staging_release(&op->block);
  return 0;
}

// Writes the data in hand. Returns 0 once that is done, 1 if the op must wait, or an error.
static int write_in_hand(struct wa__op *op) {
  struct wa__descriptor *descriptor = op->descriptor;
  if (op->write.bytes == 0)
    return 0;
  if (!descriptor->is_stream) {
    output.jobs++;
    wa__op_work(op, write_to_file);
    return 1;
  }
  int error = write_to_stream(op);
  if (error != -EAGAIN || (descriptor->impatient && op->token))
    return error;
  error = vacate_block(op);
  if (!error)
    error = wa__descriptor_watch(descriptor, UV_WRITABLE);
  return error ? error : 1;
}

static void write_step(struct wa__op *op) {
  if (op->jobs > 0 || op->lent)
    return;
  int state = 0;
  if (op->worked) {
    op->worked = false;
    output.jobs--;
    state = (int)op->result;
  }
  if (op->returned && op->block) {
    op->returned = false;
    op->write.data = op->block->data;
    op->write.bytes = op->block->bytes;
  }

  uint64_t size = op->request.input_size;
  if (state == 0 && op->abort && (op->done < size || size == 0))
    state = op->abort;
  if (state == 0 && !wa__queue_has_turn(op)) {
    state = vacate_block(op);
    if (state == 0)
      return;
  }
  if (state == 0)
    state = write_in_hand(op);
  if (state > 0)
    return;
  if (state < 0 || op->done == size) {
    bool counts = state == 0 || (op->done > 0 && (state == -ECANCELED || state == -EAGAIN));
    end_write(op, counts ? (int64_t)op->done : state);
    return;
  }

  uint64_t wanted = size - op->done;
  if (op->descriptor->is_stream && wanted > WA__STREAM_CHUNK_BYTES)
    wanted = WA__STREAM_CHUNK_BYTES;
  if (!wa__staging_acquire(op, wanted, op->input_skew + op->done))
    return;
  wa__staging_widen(op->block, wanted);
  wa__op_lend(op, WA__REPLY_FILL);
}

void wa__serve_write(struct wa__op *op) {
  int error = wa__check_transfer(op, O_RDONLY, op->request.input_size);
  if (error) {
    wa__op_finish(op, error);
    return;
  }
  op->write.data = op->input;
  op->write.bytes = op->input ? op->request.input_size : 0;
  wa__op_become(op, write_step);
}

void wa__serve_flush(struct wa__op *op) {
  if (op->abort) {
    wa__op_finish(op, op->abort);
  } else if (wa__queue_has_turn(op)) {
    int error = op->descriptor->print_error;
    op->descriptor->print_error = 0;
    wa__ring_note_printing(op->request.target, 0);
    wa__op_finish(op, error);
  }
}

// The print at the end of the queue if `size` more bytes fit in it, or else a new one, or NULL.
static struct wa__op *print_with_room(struct wa__descriptor *descriptor, int fd, size_t size) {
  struct wa__link *last = wa__list_last(&descriptor->writes.ops);
  struct wa__op *op = last ? WA__OWNER(last, struct wa__op, in_queue) : NULL;
  bool follows_print = op && op->service == WA__SERVICE_PRINT && op->request.target == fd;
  if (follows_print && op->jobs == 0 && !op->worked &&
      size <= op->write.capacity - op->request.input_size)
    return op;

  // A run of prints gets ever larger buffers, and one between other calls stays small.
  size_t capacity = follows_print ? op->request.input_size * 8 : 0;
  capacity = size + 256 + (capacity < PRINT_BATCH_BYTES ? capacity : PRINT_BATCH_BYTES);
  char *buffer = malloc(capacity);
  struct wa__message message = {
      .target = fd, .service = WA__SERVICE_PRINT, .urgency = WA__URGENCY_OF_PRINT};
  op = buffer ? wa__op_create(&message, NULL, write_step) : NULL;
  if (!op) {
    free(buffer);
    return NULL;
  }
  op->write.data = op->input = buffer;
  op->write.capacity = capacity;
  wa__queue_join(op, descriptor, &descriptor->writes);
  wa__op_wake_after_batch(op);
  return op;
}

void wa__print(int fd, const char *text, size_t size) {
  struct wa__descriptor *descriptor = wa__descriptor_find(fd);
  if (!descriptor || size == 0)
    return;
  struct wa__op *op = print_with_room(descriptor, fd, size);
  if (!op) {
    descriptor->print_error = -ENOMEM;
    return;
  }
  memcpy(op->input + op->request.input_size, text, size);
  op->request.input_size += size;
  op->write.bytes += size;
  __atomic_store_n(&printed[fd], printed[fd] + size, __ATOMIC_RELAXED);
  if (unwritten(fd) > HOLD_PRINTS_ABOVE_BYTES)
    wa__ring_hold_printing(fd, true);
}
