// Serves the device's C library: paths, directories, random bytes and the calendar.
#include "../../runtime-device/libc/host_services.h"
#include "op.h"
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static_assert((int)WA__LIBC_SERVICE_END <= (int)WA__SERVICE_COUNT);
static_assert(offsetof(struct tm, tm_isdst) == 8 * sizeof(int32_t));

typedef const struct wa__host_request request_t;

// Answers with all of `bytes`, or with `too_small` if the caller has no room for them.
static int64_t give(request_t *request, void *output, size_t *written, const void *bytes,
                    size_t size, int too_small) {
  if (size > request->output_size)
    return too_small;
  memcpy(output, bytes, size);
  *written = size;
  return (int64_t)size;
}

// Answers with the bytes that a system call has put in the output.
static int64_t gave(int64_t count, size_t *written) {
  *written = count < 0 ? 0 : count;
  return wa__or_errno(count);
}

static int64_t serve_stat(request_t *request, void *output, size_t *written) {
  struct stat status = {};
  if (fstatat(AT_FDCWD, request->input, &status, request->argument ? AT_SYMLINK_NOFOLLOW : 0) < 0)
    return -errno;
  return give(request, output, written, &status, sizeof status, -EINVAL);
}

static int64_t serve_access(request_t *request, void *, size_t *) {
  return wa__or_errno(access(request->input, (int)request->argument));
}

static int64_t serve_chmod(request_t *request, void *, size_t *) {
  return wa__or_errno(chmod(request->input, request->argument & 07777));
}

static int64_t serve_mkdir(request_t *request, void *, size_t *) {
  return wa__or_errno(mkdir(request->input, request->argument & 07777));
}

static int64_t serve_rmdir(request_t *request, void *, size_t *) {
  return wa__or_errno(rmdir(request->input));
}

static int64_t serve_chdir(request_t *request, void *, size_t *) {
  return wa__or_errno(chdir(request->input));
}

static int64_t serve_truncate(request_t *request, void *, size_t *) {
  return wa__or_errno(truncate(request->input, request->argument));
}

static int64_t with_two_paths(request_t *request, int (*call)(const char *, const char *)) {
  size_t first = strlen(request->input);
  return first < request->input_size
             ? wa__or_errno(call(request->input, request->input + first + 1))
             : -EINVAL;
}

static int64_t serve_link(request_t *request, void *, size_t *) {
  return with_two_paths(request, link);
}

static int64_t serve_symlink(request_t *request, void *, size_t *) {
  return with_two_paths(request, symlink);
}

static int64_t serve_readlink(request_t *request, void *output, size_t *written) {
  return gave(readlink(request->input, output, request->output_size), written);
}

static int64_t serve_realpath(request_t *request, void *output, size_t *written) {
  char path[PATH_MAX];
  if (!realpath(request->input, path))
    return -errno;
  return give(request, output, written, path, strlen(path) + 1, -ERANGE);
}

static int64_t serve_list(request_t *request, void *output, size_t *written) {
  int fd = open(request->input, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0)
    return -errno;
  alignas(struct dirent64) char batch[16 << 10] = {};
  size_t total = 0;
  ssize_t size;
  for (; (size = getdents64(fd, batch, sizeof batch)) > 0; total += size)
    if (total + size <= request->output_size)
      memcpy((char *)output + total, batch, size);
  int64_t result = size < 0 ? -errno : (int64_t)total;
  close(fd);
  *written = size == 0 && total <= request->output_size ? total : 0;
  return result;
}

static int64_t serve_random(request_t *request, void *output, size_t *written) {
  return gave(getrandom(output, request->output_size, 0), written);
}

static int64_t give_calendar(request_t *request, void *output, size_t *written,
                             const struct tm *date, time_t time) {
  struct wa__calendar calendar = {.utc_offset_s = (int32_t)date->tm_gmtoff, .time_s = time};
  memcpy(calendar.fields, date, sizeof calendar.fields);
  if (date->tm_zone)
    memcpy(calendar.zone, date->tm_zone, strnlen(date->tm_zone, sizeof calendar.zone - 1));
  return give(request, output, written, &calendar, sizeof calendar, -EINVAL);
}

// `date` points into `calendar`.
static bool take_calendar(request_t *request, struct wa__calendar *calendar, struct tm *date) {
  if (request->input_size < sizeof *calendar)
    return false;
  memcpy(calendar, request->input, sizeof *calendar);
  calendar->zone[sizeof calendar->zone - 1] = 0;
  *date = (struct tm){.tm_gmtoff = calendar->utc_offset_s, .tm_zone = calendar->zone};
  memcpy(date, calendar->fields, sizeof calendar->fields);
  return true;
}

static int64_t serve_localtime(request_t *request, void *output, size_t *written) {
  time_t time = request->argument;
  struct tm date;
  tzset();
  return localtime_r(&time, &date) ? give_calendar(request, output, written, &date, time)
                                   : -EOVERFLOW;
}

static int64_t serve_mktime(request_t *request, void *output, size_t *written) {
  struct wa__calendar calendar;
  struct tm date;
  if (!take_calendar(request, &calendar, &date))
    return -EINVAL;
  date.tm_wday = -1; // stays so only on a failure
  time_t time = mktime(&date);
  return date.tm_wday < 0 ? -EOVERFLOW : give_calendar(request, output, written, &date, time);
}

static int64_t serve_strftime(request_t *request, void *output, size_t *written) {
  struct wa__calendar calendar;
  struct tm date;
  if (!take_calendar(request, &calendar, &date))
    return -EINVAL;
  if (request->output_size == 0)
    return 0;
  size_t length = strftime(output, request->output_size, request->input + sizeof calendar, &date);
  ((char *)output)[length] = 0;
  *written = length + 1;
  return (int64_t)length;
}

// The rest never block, and run on the polling thread.

static void serve_real_time(struct wa__host_request *request, void *) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  wa__server_reply(request, sizeof now, &now, sizeof now);
}

static void serve_process_id(struct wa__host_request *request, void *) {
  wa__server_reply(request, getpid(), NULL, 0);
}

static int64_t open_pipe(void) {
  int fds[2];
  if (pipe2(fds, O_CLOEXEC | O_NONBLOCK) < 0)
    return -errno;
  int reader = wa__descriptor_install(wa__descriptor_create(fds[0], S_IFIFO, O_RDONLY), -1);
  int writer = wa__descriptor_install(wa__descriptor_create(fds[1], S_IFIFO, O_WRONLY), -1);
  if (reader >= 0 && writer >= 0)
    return reader | (int64_t)writer << 32;
  wa__descriptor_release(wa__descriptor_remove(reader < 0 ? writer : reader));
  return reader < 0 ? reader : writer;
}

static void serve_pipe(struct wa__host_request *request, void *) {
  wa__server_reply(request, open_pipe(), NULL, 0);
}

void wa__libc_services_add(void) {
  static const struct {
    int service;
    wa__blocking_handler *work;
  } blocking[] = {
      {WA__LIBC_STAT, serve_stat},         {WA__LIBC_ACCESS, serve_access},
      {WA__LIBC_CHMOD, serve_chmod},       {WA__LIBC_MKDIR, serve_mkdir},
      {WA__LIBC_RMDIR, serve_rmdir},       {WA__LIBC_CHDIR, serve_chdir},
      {WA__LIBC_TRUNCATE, serve_truncate}, {WA__LIBC_LINK, serve_link},
      {WA__LIBC_SYMLINK, serve_symlink},   {WA__LIBC_READLINK, serve_readlink},
      {WA__LIBC_REALPATH, serve_realpath}, {WA__LIBC_LIST, serve_list},
      {WA__LIBC_RANDOM, serve_random},     {WA__LIBC_LOCALTIME, serve_localtime},
      {WA__LIBC_MKTIME, serve_mktime},     {WA__LIBC_STRFTIME, serve_strftime},
  };
  for (size_t i = 0; i < sizeof blocking / sizeof *blocking; i++)
    wa__server_add_blocking(blocking[i].service, blocking[i].work);
  wa__server_add((int)WA__LIBC_REAL_TIME, serve_real_time, NULL);
  wa__server_add((int)WA__LIBC_PROCESS_ID, serve_process_id, NULL);
  wa__server_add((int)WA__LIBC_PIPE, serve_pipe, NULL);
}
