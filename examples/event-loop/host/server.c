// A libuv server with one thread, which goes on answering while the GPU works. A connection sends
// one line and gets one back:
//
//   ping            pong
//   primes 1000000  78498
#include "prime-kernels.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum { LARGEST_LIMIT = 1000000000, BACKLOG = 1024 };

struct client {
  uv_tcp_t socket;
  char request[64];
  size_t request_bytes;

  wa_job *job;
  uv_poll_t job_watcher;
  uint32_t limit, primes;

  uv_write_t writing;
  char reply[256];
};

[[noreturn]] static void die(const char *what, const char *cause) {
  fprintf(stderr, "event-loop: %s: %s\n", what, cause);
  exit(1);
}

static void on_closed(uv_handle_t *socket) { free(socket->data); }

static void hang_up(struct client *client) { uv_close((uv_handle_t *)&client->socket, on_closed); }

static void on_written(uv_write_t *writing, int) { hang_up(writing->handle->data); }

static void answer(struct client *client, const char *heading, const char *text) {
  snprintf(client->reply, sizeof client->reply, "%s%.200s\n", heading, text);
  uv_buf_t buffer = uv_buf_init(client->reply, strlen(client->reply));
  if (uv_write(&client->writing, (uv_stream_t *)&client->socket, &buffer, 1, on_written) < 0)
    hang_up(client);
}

// The GPU's part.

static void finish_job(struct client *client) {
  char number[16];
  int result = wa_job_wait(client->job);
  snprintf(number, sizeof number, "%u", client->primes);
  answer(client, result < 0 ? "error: " : "", result < 0 ? wa_last_error() : number);
  wa_job_release(client->job);
}

static void on_watcher_closed(uv_handle_t *watcher) { finish_job(watcher->data); }

// The job has ended, so finish_job() will not have to wait.
static void on_job_ended(uv_poll_t *watcher, int, int) {
  uv_close((uv_handle_t *)watcher, on_watcher_closed);
}

static wa_op *count_into(wa_value zeros, void *context) {
  struct client *client = context;
  uint32_t *total = wa_buffer_data(zeros.buffer);
  wa_op *steps[] = {
      launch_count_primes(wa_shape_1d((client->limit >> 17) + 1, 256), client->limit, total),
      wa_op_download(&client->primes, total, sizeof *total)};
  return wa_op_sequence(steps, 2);
}

static void start_job(struct client *client) {
  client->job = wa_submit(wa_op_then(wa_op_zeros(sizeof(uint32_t)), count_into, client), nullptr);
  int fd = wa_job_fd(client->job);
  if (fd < 0 || uv_poll_init(client->socket.loop, &client->job_watcher, fd) < 0) {
    finish_job(client); // With no descriptor to watch, it has to wait: the job writes to `client`.
    return;
  }
  client->job_watcher.data = client;
  uv_poll_start(&client->job_watcher, UV_READABLE, on_job_ended);
}

// Requests.

static bool parse_number(const char *text, uint32_t most, uint32_t *number) {
  char *end;
  unsigned long value = strtoul(text, &end, 10);
  *number = value;
  return *text >= '0' && *text <= '9' && !*end && value <= most;
}

static void serve(struct client *client) {
  char *line = client->request;
  line[strcspn(line, "\r\n")] = '\0';
  if (strcmp(line, "ping") == 0)
    answer(client, "", "pong");
  else if (strncmp(line, "primes ", 7) == 0 &&
           parse_number(line + 7, LARGEST_LIMIT, &client->limit))
    start_job(client);
  else
    answer(client, "error: ", "say 'ping', or 'primes N' with N up to 1000000000");
}

static void lend_room(uv_handle_t *socket, size_t, uv_buf_t *room) {
  struct client *client = socket->data;
  *room = uv_buf_init(client->request + client->request_bytes,
                      sizeof client->request - 1 - client->request_bytes);
}

static void on_read(uv_stream_t *socket, ssize_t bytes, const uv_buf_t *) {
  struct client *client = socket->data;
  client->request_bytes += bytes > 0 ? bytes : 0;
  if (bytes >= 0 && !memchr(client->request, '\n', client->request_bytes))
    return;
  uv_read_stop(socket);
  if (bytes == UV_ENOBUFS)
    answer(client, "error: ", "the line is too long");
  else if (bytes > 0 || (bytes == UV_EOF && client->request_bytes))
    serve(client);
  else
    hang_up(client);
}

static void on_connection(uv_stream_t *listener, int status) {
  if (status < 0)
    return;
  struct client *client = calloc(1, sizeof *client);
  if (!client)
    die("cannot accept", "out of memory");
  uv_tcp_init(listener->loop, &client->socket);
  client->socket.data = client;
  uv_stream_t *socket = (uv_stream_t *)&client->socket;
  if (uv_accept(listener, socket) < 0 || uv_read_start(socket, lend_room, on_read) < 0)
    hang_up(client);
}

int main(int argc, char **argv) {
  uint32_t port = 0;
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc > 2 || (argc == 2 && !parse_number(argv[1], UINT16_MAX, &port))) {
    fputs("usage: event-loop [PORT]\n"
          "Listens on 127.0.0.1, by default on any free port. Send it 'ping' or 'primes N'.\n",
          helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  signal(SIGPIPE, SIG_IGN);
  if (wa_module_load(&wa_program, 0) < 0) // Or else the first request would hold up the loop.
    die("cannot load the kernels", wa_last_error());

  uv_tcp_t listener;
  struct sockaddr_in address;
  uv_tcp_init(uv_default_loop(), &listener);
  uv_ip4_addr("127.0.0.1", (int)port, &address);
  int error = uv_tcp_bind(&listener, (struct sockaddr *)&address, 0);
  if (!error)
    error = uv_listen((uv_stream_t *)&listener, BACKLOG, on_connection);
  if (!error)
    error = uv_tcp_getsockname(&listener, (struct sockaddr *)&address, &(int){sizeof address});
  if (error)
    die("cannot listen", uv_strerror(error));
  printf("listening on 127.0.0.1 port %d\n", ntohs(address.sin_port));
  fflush(stdout);
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
