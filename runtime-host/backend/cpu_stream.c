// A stream is a list of commands and a thread that runs them. An event is a place in such a list,
// and a graph is a list that is kept, in the order of its capture.
#include "backend/cpu_stream.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// It has been reached once `stream`, if there is one, has run `count` commands.
struct place {
  struct wa__stream *stream;
  uint64_t count;
};

struct command {
  struct command *next;
  enum { LAUNCH, COPY, FILL, CALL, REPLAY, WAIT } kind;
  struct place after;
  bool is_awaited;
  union {
    struct wa__launch launch;
    struct {
      char *to;
      const void *from;
      size_t count, item_bytes;
      uint32_t item;
    };
    struct {
      void (*function)(void *);
      void *context;
    };
    const struct wa__graph *graph;
  };
  _Alignas(16) char arguments[];
};

struct commands {
  struct command *first, *last;
};

// It is never freed, since events name it.
struct wa__stream {
  struct commands commands; // The first may be running.
  uint64_t queued, done;
  struct wa__graph *capture;
  pthread_cond_t has_work;
  bool has_thread;
  struct wa__stream *next_spare;
};

struct wa__event {
  struct place place;
  struct wa__graph *capture;
};

struct wa__graph {
  struct commands commands;
  struct place last_replay;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // Over all of those, and these:
static pthread_cond_t place_reached = PTHREAD_COND_INITIALIZER;
static struct wa__stream *spare_streams;
static char fault[2048];
static bool has_faulted; // Also read without the lock.

// A program with a device main() has one. A host service that uses the host API adds the other.
enum { LISTENERS = 2 };
static void (*listeners[LISTENERS])(void);

void wa__cpu_report_to(void (*progressed)(void)) {
  pthread_mutex_lock(&lock);
  bool is_second = listeners[0] && listeners[0] != progressed;
  __atomic_store_n(&listeners[is_second], progressed, __ATOMIC_RELEASE); // pairs with report()
  pthread_mutex_unlock(&lock);
}

static void report(void) {
  for (int i = 0; i < LISTENERS; i++) {
    void (*listener)(void) = __atomic_load_n(&listeners[i], __ATOMIC_ACQUIRE);
    if (listener)
      listener();
  }
}

void wa__cpu_stop(const char *message) {
  pthread_mutex_lock(&lock);
  if (!has_faulted)
    (void)snprintf(fault, sizeof fault, "%s", message);
  __atomic_store_n(&has_faulted, true, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&lock);
  report();
  for (;;)
    pause();
}

void wa__cpu_stop_if_faulted(void) {
  while (__atomic_load_n(&has_faulted, __ATOMIC_RELAXED))
    pause();
}

// Running commands.

static bool is_reached(struct place place) {
  return !place.stream || place.stream->done >= place.count;
}

static void fill(const struct command *command) {
  size_t bytes = command->count * command->item_bytes;
  memcpy(command->to, &command->item, command->item_bytes);
  for (size_t done = command->item_bytes; done < bytes; done *= 2)
    memcpy(command->to + done, command->to, done < bytes - done ? done : bytes - done);
}

static void run(const struct command *command) {
  wa__cpu_stop_if_faulted();
  if (command->kind == LAUNCH)
    wa__cpu_run(&command->launch);
  else if (command->kind == COPY)
    memcpy(command->to, command->from, command->count);
  else if (command->kind == FILL)
    fill(command);
  else if (command->kind == CALL)
    command->function(command->context);
}

static void *serve(void *argument) {
  struct wa__stream *stream = argument;
  pthread_setname_np(pthread_self(), "wa-stream");
  for (;;) {
    pthread_mutex_lock(&lock);
    while (!stream->commands.first)
      pthread_cond_wait(&stream->has_work, &lock);
    struct command *command = stream->commands.first;
    while (!is_reached(command->after))
      pthread_cond_wait(&place_reached, &lock);
    pthread_mutex_unlock(&lock);

    if (command->kind == REPLAY)
      for (const struct command *part = command->graph->commands.first; part; part = part->next)
        run(part);
    else
      run(command);

    pthread_mutex_lock(&lock);
    stream->commands.first = command->next;
    stream->done++;
    bool is_news = command->is_awaited || !command->next;
    pthread_mutex_unlock(&lock);
    free(command);
    if (is_news) {
      pthread_cond_broadcast(&place_reached);
      report();
    }
  }
  return nullptr;
}

// Queuing them.

// With the lock held.
static struct place end_of(struct wa__stream *stream) {
  if (stream->commands.first)
    stream->commands.last->is_awaited = true;
  return (struct place){stream, stream->queued};
}

// With the lock held.
static int append(struct wa__stream *stream, struct command model) {
  if (!stream->capture && !stream->has_thread) {
    int error = wa__start_thread(serve, stream, nullptr);
    if (error)
      return error;
    stream->has_thread = true;
  }
  size_t argument_bytes = model.kind == LAUNCH ? model.launch.argument_bytes : 0;
  struct command *command = malloc(sizeof *command + argument_bytes);
  if (!command)
    return wa__fail(-ENOMEM, "out of memory");
  *command = model;
  if (argument_bytes)
    command->launch.arguments = memcpy(command->arguments, model.launch.arguments, argument_bytes);

  struct commands *commands = stream->capture ? &stream->capture->commands : &stream->commands;
  *(commands->first ? &commands->last->next : &commands->first) = command;
  commands->last = command;
  if (!stream->capture) {
    stream->queued++;
    pthread_cond_signal(&stream->has_work);
  }
  return 0;
}

static int queue(struct wa__stream *stream, struct command model) {
  pthread_mutex_lock(&lock);
  int error = append(stream, model);
  pthread_mutex_unlock(&lock);
  return error;
}

int wa__cpu_queue_launch(struct wa__stream *stream, const struct wa__launch *launch) {
  return queue(stream, (struct command){.kind = LAUNCH, .launch = *launch});
}

int wa__cpu_copy(struct wa__device *, struct wa__stream *stream, void *to, const void *from,
                 size_t bytes) {
  return queue(stream, (struct command){.kind = COPY, .to = to, .from = from, .count = bytes});
}

int wa__cpu_fill(struct wa__device *, struct wa__stream *stream, void *to, size_t count,
                 uint32_t item, size_t item_bytes) {
  return queue(stream,
               (struct command){
                   .kind = FILL, .to = to, .count = count, .item_bytes = item_bytes, .item = item});
}

int wa__cpu_call(struct wa__device *, struct wa__stream *stream, void (*function)(void *),
                 void *context) {
  return queue(stream, (struct command){.kind = CALL, .function = function, .context = context});
}

// Streams and events.

int wa__cpu_create_stream(struct wa__device *, struct wa__stream **stream) {
  pthread_mutex_lock(&lock);
  *stream = spare_streams;
  if (*stream)
    spare_streams = (*stream)->next_spare;
  else if ((*stream = malloc(sizeof **stream)))
    **stream = (struct wa__stream){.has_work = PTHREAD_COND_INITIALIZER};
  pthread_mutex_unlock(&lock);
  return *stream ? 0 : wa__fail(-ENOMEM, "out of memory");
}

void wa__cpu_destroy_stream(struct wa__device *, struct wa__stream *stream) {
  pthread_mutex_lock(&lock);
  stream->capture = nullptr;
  stream->next_spare = spare_streams;
  spare_streams = stream;
  pthread_mutex_unlock(&lock);
}

// With the lock held.
static int state_of(struct place place) {
  if (has_faulted)
    return wa__fail(-EIO, "%s", fault);
  return is_reached(place) ? 0 : -EBUSY;
}

int wa__cpu_query(struct wa__device *, struct wa__stream *stream) {
  pthread_mutex_lock(&lock);
  int state = state_of((struct place){stream, stream->queued});
  pthread_mutex_unlock(&lock);
  return state;
}

int wa__cpu_create_event(struct wa__device *, struct wa__event **event) {
  *event = calloc(1, sizeof **event);
  return *event ? 0 : wa__fail(-ENOMEM, "out of memory");
}

int wa__cpu_record(struct wa__device *, struct wa__stream *stream, struct wa__event *event) {
  pthread_mutex_lock(&lock);
  *event = (struct wa__event){end_of(stream), stream->capture};
  pthread_mutex_unlock(&lock);
  return 0;
}

int wa__cpu_wait(struct wa__device *, struct wa__stream *stream, struct wa__event *event) {
  int error = 0;
  pthread_mutex_lock(&lock);
  if (event->capture)
    stream->capture = event->capture;
  else if (!is_reached(event->place))
    error = append(stream, (struct command){.kind = WAIT, .after = event->place});
  pthread_mutex_unlock(&lock);
  return error;
}

int wa__cpu_query_event(struct wa__device *, struct wa__event *event) {
  pthread_mutex_lock(&lock);
  int state = state_of(event->place);
  pthread_mutex_unlock(&lock);
  return state;
}

// Graphs.

int wa__cpu_begin_capture(struct wa__device *, struct wa__stream *stream) {
  struct wa__graph *graph = calloc(1, sizeof *graph);
  pthread_mutex_lock(&lock);
  stream->capture = graph;
  pthread_mutex_unlock(&lock);
  return graph ? 0 : wa__fail(-ENOMEM, "out of memory");
}

int wa__cpu_end_capture(struct wa__device *, struct wa__stream *stream, struct wa__graph **graph) {
  *graph = stream->capture;
  return 0;
}

int wa__cpu_replay(struct wa__device *, struct wa__stream *stream, struct wa__graph *graph) {
  pthread_mutex_lock(&lock);
  int error =
      append(stream, (struct command){.kind = REPLAY, .after = graph->last_replay, .graph = graph});
  if (!error)
    graph->last_replay = end_of(stream);
  pthread_mutex_unlock(&lock);
  return error;
}

void wa__cpu_destroy_graph(struct wa__device *, struct wa__graph *graph) {
  for (struct command *command; (command = graph->commands.first); free(command))
    graph->commands.first = command->next;
  free(graph);
}
