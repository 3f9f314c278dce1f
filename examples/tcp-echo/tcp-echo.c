// A TCP echo server and its client, each on the GPU with a task for every connection.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>

enum { MESSAGES = 100, MOST_CONNECTIONS = 1000000, RETRY_NS = 10000000 };

static int fail(const char *what, long error) {
  fprintf(stderr, "tcp-echo: %s: %s\n", what, strerror((int)-error));
  return 1;
}

static __warp_async void echo(int fd) {
  char buffer[4096];
  long size;
  while ((size = await wa_read(fd, buffer, sizeof buffer)) > 0)
    if (await wa_write(fd, buffer, size) < 0)
      break;
  await wa_close(fd);
}

static __warp_async int serve(const char *host, int port) {
  int listener = await wa_listen(host, port);
  if (listener < 0)
    return fail(host, listener);
  printf("listening on %s port %d\n", host, await wa_local_port(listener));
  for (;;) {
    int fd = await wa_accept(listener);
    if (fd >= 0)
      wa_detach(wa_spawn(echo(fd)));
    else if (fd == -EMFILE || fd == -ENFILE) // until some connection has ended
      await wa_sleep(RETRY_NS);
    else
      return fail("accept", fd);
  }
}

// Sends `text` and reads it back, in as many pieces as TCP chooses. Returns 0 or an error.
static __warp_async long round_trip(int fd, const char *text, long size) {
  char back[64];
  long result = await wa_write(fd, text, size);
  for (long have = 0; result > 0 && have < size; have += result)
    result = await wa_read(fd, back + have, size - have);
  if (result <= 0)
    return result ? result : -ECONNRESET;
  return memcmp(back, text, size) == 0 ? 0 : -EBADMSG;
}

// Every lane makes its own calls, so one lane of each task does the talking.
static __warp_async void converse(const char *host, int port, long *errors) {
  if (!wa_leader())
    return;
  int fd = await wa_connect(host, port);
  long error = fd < 0 ? fd : 0;
  for (int i = 0; i < MESSAGES && !error; i++) {
    char text[64];
    int size = snprintf(text, sizeof text, "message %d of task %ld\n", i, wa_task_index());
    error = await round_trip(fd, text, size);
  }
  if (fd >= 0)
    await wa_close(fd);
  errors[wa_task_index()] = error;
}

static __warp_async int run_clients(const char *host, int port, int count) {
  long *errors = calloc(count, sizeof *errors);
  long error = errors ? await wa_parallel(count, converse(host, port, errors)) : -ENOMEM;
  int echoed = 0;
  for (int i = 0; i < count && error != -ENOMEM; i++) {
    echoed += errors[i] == 0;
    error = error ? error : errors[i];
  }
  free(errors);
  printf("%d of %d connections echoed %d messages\n", echoed, count, MESSAGES);
  return error ? fail(host, error) : 0;
}

// The number in `text` if it is from 0 to `most`, or else -1.
static int parse(const char *text, int most) {
  char *end;
  long number = strtol(text, &end, 10);
  return *text && !*end && number >= 0 && number <= most ? (int)number : -1;
}

__warp_async int main(int argc, char **argv) {
  int port = argc > 2 ? parse(argv[2], 65535) : -1;
  if (port >= 0 && argc <= 4 && strcmp(argv[1], "server") == 0)
    return await serve(argc > 3 ? argv[3] : "127.0.0.1", port);
  int count = argc > 3 ? parse(argv[3], MOST_CONNECTIONS) : 1;
  if (port >= 0 && argc <= 5 && count > 0 && strcmp(argv[1], "client") == 0)
    return await run_clients(argc > 4 ? argv[4] : "127.0.0.1", port, count);
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  fputs("usage: tcp-echo server PORT [HOST]\n"
        "       tcp-echo client PORT [CONNECTIONS [HOST]]\n"
        "HOST is 127.0.0.1 unless given. A server on port 0 takes any free port.\n",
        helps ? stdout : stderr);
  return helps ? 0 : 2;
}
