// Serves the file calls that move no bulk data.
#include "op.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int flags_of(const struct wa__op *op) { return (int)op->request.argument; }

// On a pool thread, which O_NONBLOCK keeps from waiting for the other end of a FIFO.
static void open_path(struct wa__op *op) {
  // Staging has no alignment that O_DIRECT would accept.
  int flags = (flags_of(op) & ~(O_DIRECT | O_ASYNC)) | O_NONBLOCK | O_CLOEXEC | O_NOCTTY;
  int fd = open(op->input, flags, (mode_t)(op->request.argument >> 32 & 07777));
  op->result = wa__or_errno(fd);
  struct stat status = {};
  if (fd >= 0)
    fstat(fd, &status);
  else if (errno == ENXIO)
    stat(op->input, &status);
  op->file.mode = status.st_mode;
}

// Whether a FIFO has or has had a writer, found without taking any of its data.
static bool has_met_writer(int fd) {
  struct pollfd check = {.fd = fd, .events = POLLIN};
  int scratch[2];
  if (poll(&check, 1, 0) > 0 || pipe2(scratch, O_CLOEXEC) != 0)
    return true;
  bool met = tee(fd, scratch[1], 1, SPLICE_F_NONBLOCK) != 0;
  close(scratch[0]);
  close(scratch[1]);
  return met;
}

static void end_open(struct wa__op *op) {
  const struct wa__descriptor *descriptor = op->descriptor;
  if (S_ISFIFO(descriptor->mode) && descriptor->access == O_RDONLY && !descriptor->impatient &&
      !has_met_writer(descriptor->fd)) {
    if (op->abort)
      wa__op_finish(op, op->abort);
    else
      wa__op_retry_soon(op);
    return;
  }
  op->descriptor->references++;
  wa__op_finish(op, wa__descriptor_install(op->descriptor, -1));
}

void wa__serve_open(struct wa__op *op) {
  if (op->jobs > 0)
    return;
  if (!op->worked) {
    if (op->abort)
      wa__op_finish(op, op->abort);
    else
      wa__op_work(op, open_path);
    return;
  }
  op->worked = false;
  bool impatient = flags_of(op) & O_NONBLOCK;
  bool would_wait = op->result == -EWOULDBLOCK || (op->result == -ENXIO && S_ISFIFO(op->file.mode));
  if (would_wait && !impatient) {
    wa__op_retry_soon(op);
    return;
  }
  struct wa__descriptor *descriptor =
      op->result < 0
          ? NULL
          : wa__descriptor_create((int)op->result, op->file.mode, flags_of(op) & O_ACCMODE);
  if (!descriptor) {
    wa__op_finish(op, op->result < 0 ? op->result : -ENOMEM);
    return;
  }
  descriptor->impatient = impatient;
  wa__queue_join(op, descriptor, &descriptor->others);
  wa__descriptor_release(descriptor);
  wa__op_become(op, end_open);
}

// On a pool thread: closing a file may wait for its data to be stored, and report that it was not.
static void close_file(struct wa__op *op) { op->result = wa__or_errno(close(op->file.fd)); }

void wa__serve_close(struct wa__op *op) {
  if (op->jobs > 0)
    return;
  if (op->worked) {
    wa__op_finish(op, op->result);
    return;
  }
  struct wa__descriptor *descriptor = wa__descriptor_remove(op->request.target);
  bool may_wait = descriptor && descriptor->references == 1 && !descriptor->is_stream &&
                  descriptor->access != O_RDONLY;
  if (may_wait) {
    op->file.fd = descriptor->fd;
    descriptor->fd = -1;
    wa__op_work(op, close_file);
  }
  int result = descriptor ? 0 : -EBADF;
  wa__descriptor_release(descriptor);
  if (!may_wait)
    wa__op_finish(op, result);
}

void wa__serve_dup(struct wa__op *op) {
  int64_t number = op->request.argument;
  if (number < -1 || number >= sysconf(_SC_OPEN_MAX) || number > WA__MAX_TARGET) {
    wa__op_finish(op, -EBADF);
  } else if (number == op->request.target) {
    wa__op_finish(op, number);
  } else {
    wa__descriptor_release(wa__descriptor_remove((int)number));
    op->descriptor->references++;
    wa__op_finish(op, wa__descriptor_install(op->descriptor, (int)number));
  }
}

void wa__serve_isatty(struct wa__op *op) {
  wa__op_finish(op, isatty(op->descriptor->fd) ? 1 : -ENOTTY);
}

static void seek(struct wa__op *op) {
  int whence = op->request.output_size <= SEEK_HOLE ? (int)op->request.output_size : -1;
  op->result = wa__or_errno(lseek(op->descriptor->fd, op->request.argument, whence));
}

void wa__serve_lseek(struct wa__op *op) {
  if (op->descriptor->is_stream) {
    wa__op_finish(op, -ESPIPE);
  } else if (op->request.output_size <= SEEK_CUR && wa__queue_has_turn(op)) {
    seek(op); // these two never touch the disk
    wa__op_finish(op, op->result);
  } else {
    wa__op_become(op, wa__serve_file_job);
  }
}

static void get_status(struct wa__op *op) {
  struct stat *status = calloc(1, sizeof *status);
  op->output = (char *)status;
  if (!status)
    op->result = -ENOMEM;
  else if (op->request.output_size < sizeof *status)
    op->result = -EINVAL;
  else
    op->result = fstat(op->descriptor->fd, status) == 0 ? (int64_t)sizeof *status : -errno;
  op->output_bytes = op->result > 0 ? sizeof *status : 0;
}

// On a pool thread.
static void run_file_job(struct wa__op *op) {
  switch (op->service) {
  case WA__SERVICE_LSEEK:
    seek(op);
    break;
  case WA__SERVICE_FSTAT:
    get_status(op);
    break;
  case WA__SERVICE_FTRUNCATE:
    op->result = wa__or_errno(ftruncate(op->descriptor->fd, op->request.argument));
    break;
  case WA__SERVICE_FSYNC:
    op->result = wa__or_errno(fsync(op->descriptor->fd));
    break;
  case WA__SERVICE_UNLINK:
    op->result = wa__or_errno(unlink(op->input));
    break;
  default: {
    size_t first = strlen(op->input);
    op->result = first < op->request.input_size
                     ? wa__or_errno(rename(op->input, op->input + first + 1))
                     : -EINVAL;
  }
  }
}

void wa__serve_file_job(struct wa__op *op) {
  if (op->jobs > 0)
    return;
  if (op->worked) {
    wa__queue_leave(op);
    wa__op_become(op, wa__op_answer);
  } else if (op->abort) {
    wa__op_finish(op, op->abort);
  } else if (!op->queue || wa__queue_has_turn(op)) {
    wa__op_work(op, run_file_job);
  }
}
