// An HTTP/1.1 server on the GPU, with a task for every connection, keep-alive and pipelining.
//
//   GET /           a greeting
//   GET /primes/N   how many primes are below N, counted on many warps
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <warpasync.h>

enum { HEAD_BYTES = 8192, MOST_PRIME = 10000000, NUMBERS_PER_TASK = 2048, RETRY_NS = 10000000 };

static const int64_t PATIENCE_NS = 30000000000; // for a whole request, or a response
static const int64_t LINGER_NS = 1000000000;

struct connection {
  int fd;
  long filled; // bytes in `input`
  char input[HEAD_BYTES];
  char target[64];
};

struct request {
  const char *refusal; // a status line, if the request cannot be understood
  bool is_get, is_head, keeps_alive;
  long body_bytes;
};

// Decimal digits up to the end of `text`, or -1 if there is anything else or the number is too
// large.
static long parse_number(const char *text, long most) {
  long number = 0;
  do {
    if (*text < '0' || *text > '9' || (number = number * 10 + (*text - '0')) > most)
      return -1;
  } while (*++text);
  return number;
}

// Ends the first part of `*rest` at `separator`, and moves `*rest` past it.
static char *cut(char **rest, char separator) {
  char *part = *rest;
  char *end = part;
  while (*end && *end != separator)
    end++;
  *rest = *end ? end + 1 : end;
  while (end > part && (end[-1] == '\r' || end[-1] == ' '))
    end--;
  *end = '\0';
  return part;
}

static void parse_header(char *line, struct request *request) {
  const char *name = cut(&line, ':');
  line += strspn(line, " \t");
  if (strcasecmp(name, "connection") == 0 && strcasecmp(line, "close") == 0)
    request->keeps_alive = false;
  else if (strcasecmp(name, "transfer-encoding") == 0)
    request->refusal = "501 Not Implemented";
  else if (strcasecmp(name, "content-length") == 0 &&
           (request->body_bytes = parse_number(line, 1L << 40)) < 0)
    request->refusal = "400 Bad Request";
}

static struct request parse_head(char *head, struct connection *connection) {
  char *line = cut(&head, '\n');
  const char *method = cut(&line, ' ');
  char *target = cut(&line, ' ');
  snprintf(connection->target, sizeof connection->target, "%s", cut(&target, '?'));
  struct request request = {.is_get = strcmp(method, "GET") == 0,
                            .is_head = strcmp(method, "HEAD") == 0,
                            .keeps_alive = strcmp(line, "HTTP/1.1") == 0};
  if (!request.keeps_alive && strcmp(line, "HTTP/1.0") != 0)
    request.refusal = "400 Bad Request";
  while (*head)
    parse_header(cut(&head, '\n'), &request);
  return request;
}

// The length of the request's head with its empty line, or 0 if that has not come yet.
static long head_length(const struct connection *connection) {
  const char *input = connection->input;
  for (long i = 2; i < connection->filled; i++)
    if (input[i] == '\n' && input[i - 1 - (input[i - 1] == '\r')] == '\n')
      return i + 1;
  return 0;
}

static long drop_input(struct connection *connection, long most) {
  long count = most < connection->filled ? most : connection->filled;
  connection->filled -= count;
  memmove(connection->input, connection->input + count, connection->filled);
  return count;
}

static __warp_async bool read_more(struct connection *connection) {
  long count = await wa_read(connection->fd, connection->input + connection->filled,
                        HEAD_BYTES - connection->filled);
  connection->filled += count > 0 ? count : 0;
  return count > 0;
}

// Takes one request, and drops its body. Returns false if the client has gone or fallen silent.
static __warp_async bool receive(struct connection *connection, struct request *request) {
  long length;
  while (!(length = head_length(connection))) {
    if (connection->filled == HEAD_BYTES) {
      *request = (struct request){.refusal = "431 Request Header Fields Too Large"};
      return true;
    }
    if (!await read_more(connection))
      return false;
  }
  connection->input[length - 1] = '\0';
  *request = parse_head(connection->input, connection);
  drop_input(connection, length);
  long left = request->refusal ? 0 : request->body_bytes;
  while ((left -= drop_input(connection, left)) > 0)
    if (!await read_more(connection))
      return false;
  return true;
}

static __warp_async void count_primes(int limit, int *total) {
  int count = 0;
  for (int n = 2 + (int)wa_task_index() * 32 + wa_lane(); n < limit; n += wa_task_count() * 32) {
    int divisor = 2;
    while (divisor * divisor <= n && n % divisor != 0)
      divisor++;
    count += divisor * divisor > n;
  }
  count = wa_sum(count);
  if (wa_leader())
    __atomic_fetch_add(total, count, __ATOMIC_RELAXED);
}

// Returns the status line. Writes `body` only with a status of 200.
static __warp_async const char *route(const char *target, char body[static 64]) {
  if (strcmp(target, "/") == 0) {
    strcpy(body, "Hello from the GPU");
    return "200 OK";
  }
  if (strncmp(target, "/primes/", 8) != 0)
    return "404 Not Found";
  int limit = (int)parse_number(target + 8, MOST_PRIME);
  int total = 0;
  if (limit < 0)
    return "400 Bad Request";
  if (await wa_parallel(limit / NUMBERS_PER_TASK + 1, count_primes(limit, &total)) < 0)
    return "503 Service Unavailable";
  snprintf(body, 64, "%d", total);
  return "200 OK";
}

// Returns whether the connection can take another request.
static __warp_async bool respond(const struct connection *connection, struct request request) {
  char body[64] = "";
  const char *status = request.refusal;
  if (!status)
    status = request.is_get || request.is_head ? await route(connection->target, body)
                                               : "405 Method Not Allowed";
  const char *text = body[0] ? body : status;
  bool stays = request.keeps_alive && !request.refusal;
  char response[256];
  int size = snprintf(response, sizeof response,
                      "HTTP/1.1 %s\r\nAllow: GET, HEAD\r\nContent-Type: text/plain\r\n"
                      "Content-Length: %zu\r\n%s\r\n%s%s",
                      status, strlen(text) + 1, stays ? "" : "Connection: close\r\n",
                      request.is_head ? "" : text, request.is_head ? "" : "\n");
  return await wa_write(connection->fd, response, size) == size && stays;
}

static __warp_async bool exchange(struct connection *connection) {
  struct request request;
  return await receive(connection, &request) && await respond(connection, request);
}

// Closing with input unread would reset the connection, and the client might miss the response.
static __warp_async void linger(struct connection *connection) {
  await wa_shutdown(connection->fd, SHUT_WR);
  do
    connection->filled = 0;
  while (await read_more(connection));
}

static __warp_async void serve(int fd) {
  struct connection connection;
  connection.fd = fd;
  connection.filled = 0;
  for (bool stays = true; stays;)
    await wa_timeout(PATIENCE_NS, stays = exchange(&connection));
  await wa_timeout(LINGER_NS, linger(&connection));
  await wa_close(fd);
}

__warp_async int main(int argc, char **argv) {
  int port = argc > 1 ? (int)parse_number(argv[1], 65535) : 8080;
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (port < 0 || argc > 3) {
    fputs("usage: http-server [PORT [HOST]]\n"
          "Listens on port 8080 of 127.0.0.1 unless told otherwise. Try / and /primes/1000000.\n",
          helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  const char *host = argc > 2 ? argv[2] : "127.0.0.1";
  int listener = await wa_listen(host, port);
  int fd = listener;
  if (listener >= 0)
    printf("listening on %s port %d\n", host, await wa_local_port(listener));
  while (fd >= 0 || (listener >= 0 && (fd == -EMFILE || fd == -ENFILE))) {
    fd = await wa_accept(listener);
    if (fd >= 0)
      wa_detach(wa_spawn(serve(fd)));
    else
      await wa_sleep(RETRY_NS); // until some connection has ended
  }
  fprintf(stderr, "http-server: %s port %d: %s\n", host, port, strerror(-fd));
  return 1;
}
