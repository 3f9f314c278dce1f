// Each warp is a thread of the timeline, with a slice for each turn of a task. An arrow leads from
// a spawn or a wake to the turn that it caused. Hostcalls are spans on tracks of their own.
#include "program/trace.h"
#include "backend/backend.h"
#include "executor/trace_event.h"
#include "hostcall/server.h"
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/internal/abi.h>

enum { ARROW_BITS = 18, BUFFER_BYTES = 1 << 20 };

// An arrow that has not reached its task. A collision loses an arrow, never an event.
struct arrow {
  uint64_t task, number;
};

static struct {
  pthread_mutex_t lock; // the polling thread writes; the main thread closes
  const char *path;
  FILE *file;
  int error;
  bool has_origin;
  int64_t origin_ns;
  uint64_t arrows_drawn;
  struct arrow *arrows;
  uint64_t last_ns;
  bool named[WA__MAX_WORKERS], running[WA__MAX_WORKERS];
} trace = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *service_name(unsigned service) {
  static const char *const names[] = {
      [WA__SERVICE_EMPTY] = "empty",       [WA__SERVICE_OPEN] = "open",
      [WA__SERVICE_CLOSE] = "close",       [WA__SERVICE_READ] = "read",
      [WA__SERVICE_WRITE] = "write",       [WA__SERVICE_PREAD] = "pread",
      [WA__SERVICE_PWRITE] = "pwrite",     [WA__SERVICE_LSEEK] = "lseek",
      [WA__SERVICE_FSTAT] = "fstat",       [WA__SERVICE_UNLINK] = "unlink",
      [WA__SERVICE_RENAME] = "rename",     [WA__SERVICE_FLUSH] = "flush",
      [WA__SERVICE_DUP] = "dup",           [WA__SERVICE_FTRUNCATE] = "ftruncate",
      [WA__SERVICE_FSYNC] = "fsync",       [WA__SERVICE_ISATTY] = "isatty",
      [WA__SERVICE_LISTEN] = "listen",     [WA__SERVICE_ACCEPT] = "accept",
      [WA__SERVICE_CONNECT] = "connect",   [WA__SERVICE_LOCAL_PORT] = "local port",
      [WA__SERVICE_SHUTDOWN] = "shutdown", [WA__SERVICE_FIND] = "find service",
      [WA__SERVICE_USER] = "user service", [WA__SERVICE_LAUNCH] = "launch",
  };
  if (service < sizeof names / sizeof *names && names[service])
    return names[service];
  return service >= WA__SERVICE_LIBC ? "C library" : "hostcall";
}

// The length of the well-formed UTF-8 character at `text`, which ends in a NUL, or 0.
static int character_bytes(const unsigned char *text) {
  unsigned first = text[0];
  if (first < 0x80)
    return 1;
  if (first < 0xc2 || first > 0xf4)
    return 0;
  int bytes = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  uint32_t code = first & 0x7fU >> bytes;
  for (int i = 1; i < bytes; i++) {
    if ((text[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  bool is_overlong = code < (bytes == 4 ? 0x10000U : bytes == 3 ? 0x800U : 0x80U);
  return is_overlong || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : bytes;
}

static void write_text(const char *text) {
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    int bytes = character_bytes(at);
    if (bytes == 0)
      fputs("\\ufffd", trace.file);
    else if (*at < ' ' || *at == '"' || *at == '\\')
      fprintf(trace.file, "\\u%04x", *at);
    else
      fprintf(trace.file, "%.*s", bytes, (const char *)at);
    at += bytes ? bytes : 1;
  }
}

// Leaves the record open for more members. `name` may be NULL.
static void begin_record(char phase, const char *name, uint32_t warp, uint64_t ns) {
  fprintf(trace.file, ",\n{\"ph\":\"%c\",\"pid\":1,\"tid\":%" PRIu32 ",\"ts\":%" PRIu64 ".%03u",
          phase, warp + 1, ns / 1000, (unsigned)(ns % 1000));
  if (!name)
    return;
  fputs(",\"name\":\"", trace.file);
  write_text(name);
  fputc('"', trace.file);
}

static void name_warp(uint32_t warp) {
  if (warp >= WA__MAX_WORKERS || trace.named[warp])
    return;
  trace.named[warp] = true;
  begin_record('M', "thread_name", warp, 0);
  fprintf(trace.file, ",\"args\":{\"name\":\"warp %" PRIu32 "\"}}", warp);
}

static struct arrow *arrow_to(uint64_t task) {
  return &trace.arrows[task * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ARROW_BITS)];
}

static void write_wake(const char *name, const struct wa__trace_event *event, uint64_t ns) {
  begin_record('X', name, event->warp, ns);
  fprintf(trace.file, ",\"dur\":0,\"args\":{\"task\":\"%#" PRIx64 "\"}}", event->id);
  struct arrow *arrow = arrow_to(event->id);
  if (!event->value)
    return; // the task was running or queued already
  *arrow = (struct arrow){event->id, ++trace.arrows_drawn};
  begin_record('s', "wake", event->warp, ns);
  fprintf(trace.file, ",\"cat\":\"wake\",\"id\":%" PRIu64 "}", arrow->number);
}

static void write_run(const char *name, const struct wa__trace_event *event, uint64_t ns) {
  // wa__run_main(), the executor's wrapper around main(), as the compiler names it.
  begin_record('B', strcmp(name, "wa_run_main") == 0 ? "main" : name, event->warp, ns);
  fprintf(trace.file, ",\"args\":{\"task\":\"%#" PRIx64 "\"", event->id);
  if (event->value >= 0)
    fprintf(trace.file, ",\"index\":%" PRId64, event->value);
  fputs("}}", trace.file);
  struct arrow *arrow = arrow_to(event->id);
  if (!arrow->number || arrow->task != event->id)
    return;
  begin_record('f', "wake", event->warp, ns);
  fprintf(trace.file, ",\"cat\":\"wake\",\"bp\":\"e\",\"id\":%" PRIu64 "}", arrow->number);
  *arrow = (struct arrow){};
}

static void write_stop(uint32_t warp, const char *then, uint64_t ns) {
  begin_record('E', nullptr, warp, ns);
  fprintf(trace.file, ",\"args\":{\"then\":\"%s\"}}", then);
}

static const char *outcome(int64_t request) {
  if (request == WA__REQUEST_DONE)
    return "it ends";
  return request == WA__REQUEST_YIELD ? "it yields" : "it waits";
}

// Perfetto gives each id a track, and names that after its first span. So the id has the service
// too.
static void write_call(bool begins, const struct wa__trace_event *event, uint64_t ns) {
  begin_record(begins ? 'b' : 'e', service_name(event->service), event->warp, ns);
  fprintf(trace.file,
          ",\"cat\":\"hostcall\",\"id2\":{\"local\":\"%#" PRIx64 "/%u\"},\"args\":{\"%s\":%" PRId64
          "}}",
          event->id, (unsigned)event->service, begins ? "target" : "result", event->value);
}

static void write_event(const struct wa__trace_event *event, int64_t time_ns, const char *name) {
  if (!trace.has_origin)
    trace.origin_ns = time_ns;
  trace.has_origin = true;
  uint64_t ns = time_ns > trace.origin_ns ? (uint64_t)time_ns - (uint64_t)trace.origin_ns : 0;
  trace.last_ns = ns > trace.last_ns ? ns : trace.last_ns;
  name_warp(event->warp);
  if (event->warp < WA__MAX_WORKERS &&
      (event->kind == WA__TRACE_RUN || event->kind == WA__TRACE_STOP))
    trace.running[event->warp] = event->kind == WA__TRACE_RUN;
  switch (event->kind) {
  case WA__TRACE_SPAWN:
    write_wake("spawn", event, ns);
    break;
  case WA__TRACE_WAKE:
    write_wake("wake", event, ns);
    break;
  case WA__TRACE_RUN:
    write_run(name, event, ns);
    break;
  case WA__TRACE_STOP:
    write_stop(event->warp, outcome(event->value), ns);
    break;
  case WA__TRACE_CALL:
  case WA__TRACE_REPLY:
    write_call(event->kind == WA__TRACE_CALL, event, ns);
    break;
  }
}

static void serve(struct wa__host_request *request, void *) {
  struct wa__trace_event event;
  bool is_whole = request->input_size >= sizeof event &&
                  request->input_size <= sizeof event + WA__TRACE_NAME_BYTES;
  pthread_mutex_lock(&trace.lock);
  if (is_whole && trace.file && !trace.error) {
    memcpy(&event, request->input, sizeof event);
    write_event(&event, request->argument, request->input + sizeof event);
    if (ferror(trace.file))
      trace.error = errno ? -errno : -EIO;
  }
  pthread_mutex_unlock(&trace.lock);
  wa__server_reply(request, is_whole ? 0 : -EINVAL, nullptr, 0);
}

int wa__trace_open(const char *path) {
  // The buffer follows the arrows. Both last as long as the process.
  trace.arrows = calloc(1, (sizeof *trace.arrows << ARROW_BITS) + BUFFER_BYTES);
  trace.file = trace.arrows ? fopen(path, "we") : nullptr;
  if (!trace.file)
    return wa__fail(-errno, "cannot create '%s' for WA_TRACE: %s", path, strerror(errno));
  trace.path = path;
  setvbuf(trace.file, (char *)(trace.arrows + (1 << ARROW_BITS)), _IOFBF, BUFFER_BYTES);
  // Viewers accept a bare array without its end, so even a killed program leaves a trace.
  fputs("[{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"warpasync\"}}",
        trace.file);
  wa__server_add(WA__SERVICE_TRACE, serve, nullptr);
  return 0;
}

void wa__trace_close(void) {
  pthread_mutex_lock(&trace.lock);
  if (trace.file) {
    for (uint32_t warp = 0; warp < WA__MAX_WORKERS; warp++)
      if (trace.running[warp])
        write_stop(warp, "the program ends", trace.last_ns);
    fputs("]\n", trace.file);
    if (fclose(trace.file) != 0 && !trace.error)
      trace.error = -errno;
    trace.file = nullptr;
    if (trace.error)
      fprintf(stderr, "warpasync: the trace in '%s' is cut short: %s\n", trace.path,
              strerror(-trace.error));
  }
  pthread_mutex_unlock(&trace.lock);
}
