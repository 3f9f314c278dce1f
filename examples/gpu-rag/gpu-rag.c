// Answers questions about a folder of text. The device indexes it, takes each question from
// standard input or a socket, finds the best passages, puts them into a prompt, and has GPT-2 go on
// from there.
//
// USES: gpt2
#include "index.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <warpasync/gpt2.h>

enum { LINE_BYTES = 1024, REPLY_BYTES = 48 << 10, ANSWER_BYTES = 8 << 10, RETRY_NS = 100000000 };
enum { TOP, TOKENS, PORT, EVALUATE, MODEL, HELP };

static long settings[] = {[TOP] = 3, [TOKENS] = 40, [PORT] = -1, [EVALUATE] = 0};
static wa_gpt2 *model;

struct reply {
  long size;
  char text[REPLY_BYTES];
};

// Runs in the kernel. The answer is the first line that is not empty.
static bool take_token(void *context, const wa_gpt2_token *token) {
  struct reply *reply = context;
  for (size_t i = 0; i < token->text_bytes; i++) {
    char c = token->text[i];
    if ((c == '\n' && reply->size) || reply->size == ANSWER_BYTES)
      return false;
    if (reply->size || (c != ' ' && c != '\n'))
      reply->text[reply->size++] = c;
  }
  return true;
}

// Returns 0 or an error of the model's. The best passage comes last, and so is the last to be cut.
static __warp_async long generate(const char *question, struct passage **found, int count,
                                  struct reply *reply) {
  static char prompt[MOST_TOP * (MOST_PASSAGE_BYTES + 2) + LINE_BYTES + 32];
  int size = 0;
  while (count-- > 0) {
    for (const char *c = found[count]->text; c < found[count]->text + found[count]->size; c++)
      if (*c != '\r' || is_newline(c)) // The model knows only LF well.
        prompt[size++] = (char)(*c == '\r' ? '\n' : *c);
    size += sprintf(prompt + size, "\n\n");
  }
  size += sprintf(prompt + size, "Question: %s\nAnswer:", question);
  int32_t *ids;
  long length = await wa_gpt2_encode(model, prompt, size, &ids);
  if (length < 0) { // Text in an older encoding loses its accents.
    for (int i = 0; i < size; i++)
      prompt[i] = (char)(prompt[i] & 0x80 ? '?' : prompt[i]);
    length = await wa_gpt2_encode(model, prompt, size, &ids);
  }
  if (length < 0)
    return length;
  long room = wa_gpt2_describe(model).config.context - settings[TOKENS];
  long dropped = length > room ? length - room : 0;
  wa_gpt2_request request = {.prompt = ids + dropped,
                             .prompt_count = length - dropped,
                             .max_tokens = settings[TOKENS],
                             .on_token = take_token,
                             .context = reply};
  long result = await wa_gpt2_generate(model, &request);
  free(ids);
  if (!reply->size) // An empty line would end the reply.
    reply->size = sprintf(reply->text, "The model has no answer.");
  reply->text[reply->size++] = '\n';
  return result < 0 ? result : 0;
}

static __warp_async void answer(const char *question, struct reply *reply) {
  static wa_mutex turn; // For the index and the model.
  await wa_lock(&turn);
  struct passage *found[MOST_TOP];
  int count = await search(question, (long)strlen(question), found, (int)settings[TOP]);
  reply->size = count ? 0 : sprintf(reply->text, "No passage has any of those words.\n");
  if (count && model && await generate(question, found, count, reply) < 0)
    FAIL(1, "%s", wa_gpt2_error(model));
  for (int i = 0; i < count; i++) {
    long line = found[i]->line;
    for (const char *c = found[i]->text; *c == ' ' || *c == '\r' || *c == '\n'; c++)
      line += is_newline(c);
    reply->size += sprintf(reply->text + reply->size, "[%d] %.4096s:%ld score %.3f\n", i + 1,
                           found[i]->path, line, found[i]->score);
  }
  reply->text[reply->size++] = '\n';
  wa_unlock(&turn);
}

// Answers each line. Returns 0 at the end of the input, or an error.
[[gnu::noinline]] static __warp_async long converse(int in, int out) {
  struct reply reply;
  char bytes[LINE_BYTES], line[LINE_BYTES];
  long length = 0, got;
  do {
    if ((got = await wa_read(in, bytes, sizeof bytes)) < 0)
      return got;
    bytes[0] = (char)(got ? bytes[0] : '\n'); // The last line may lack its own.
    for (long i = 0; i < got || i == 0; i++) {
      if (bytes[i] != '\n' && bytes[i] != '\r') {
        if (length++ < LINE_BYTES - 1)
          line[length - 1] = bytes[i];
        continue;
      }
      if (length == 0)
        continue;
      if (length < LINE_BYTES) {
        line[length] = '\0';
        await answer(line, &reply);
      } else {
        reply.size = sprintf(reply.text, "A question has at most %d bytes.\n\n", LINE_BYTES - 1);
      }
      length = 0;
      long written = await wa_write(out, reply.text, reply.size);
      if (written < 0)
        return written;
    }
  } while (got);
  return 0;
}

static __warp_async void serve_client(int fd) {
  await converse(fd, fd);
  await wa_close(fd);
}

// Returns only an error.
static __warp_async int serve(int port) {
  int listener = await wa_listen("127.0.0.1", port);
  if (listener < 0)
    return listener;
  printf("listening on 127.0.0.1 port %d\n", await wa_local_port(listener));
  for (;;) {
    int fd = await wa_accept(listener);
    if (fd >= 0)
      wa_detach(wa_spawn(serve_client(fd)));
    else if (fd == -EMFILE || fd == -ENFILE) // until some connection has ended
      await wa_sleep(RETRY_NS);
    else
      return fd;
  }
}

// Asks the first whole sentence of 40 bytes or more, of passages that are evenly spread.
static __warp_async void evaluate(long wanted) {
  long asked = 0, first = 0, among = 0;
  wanted = wanted < passage_count ? wanted : passage_count;
  for (long i = 0; i < wanted; i++) {
    struct passage *own = &passages[i * passage_count / wanted], *found[MOST_TOP];
    const char *end = own->text + own->size, *from = own->text, *to;
    while ((to = next_sentence(from, end)) < end && to - from < 40)
      from = to;
    if (to - from < 40)
      continue;
    int count = await search(from, to - from, found, (int)settings[TOP]);
    asked++;
    first += count > 0 && found[0] == own;
    while (count-- > 0)
      among += found[count] == own;
  }
  printf("of %ld sentences, %ld found their own passage first, and %ld among the best %ld\n", asked,
         first, among, settings[TOP]);
}

static _Noreturn void usage(int status) {
  fputs("usage: gpu-rag FOLDER [--model DIR] [--top K] [--tokens N] [--port P | --evaluate N]\n"
        "Answers each line of standard input, or of connections to port P, from the K passages\n"
        "that match it best. With no model, it only names them. --evaluate instead asks a\n"
        "sentence from each of N passages, and counts those that find their own.\n",
        status ? stderr : stdout);
  exit(status);
}

__warp_async int main(int argc, char **argv) {
  static const struct option options[] = {{"top", 1, NULL, TOP},
                                          {"tokens", 1, NULL, TOKENS},
                                          {"port", 1, NULL, PORT},
                                          {"evaluate", 1, NULL, EVALUATE},
                                          {"model", 1, NULL, MODEL},
                                          {"help", 0, NULL, HELP},
                                          {}};
  static const long most[] = {MOST_TOP, 512, 65535, 1000000000};
  const char *model_folder = NULL;
  for (int i; (i = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    char *end;
    if (i > MODEL)
      usage(i == HELP ? 0 : 2);
    if (i == MODEL)
      model_folder = optarg;
    else if ((settings[i] = strtol(optarg, &end, 10)) < (i != PORT) || settings[i] > most[i] ||
             end == optarg || *end)
      FAIL(2, "--%s %s: want a whole number from %d to %ld", options[i].name, optarg, i != PORT,
           most[i]);
  }
  if (argc - optind != 1 || (settings[EVALUATE] && settings[PORT] >= 0))
    usage(2);
  await index_folder(argv[optind]);
  fprintf(stderr, "%ld passages\n", passage_count);
  if (settings[EVALUATE]) {
    await evaluate(settings[EVALUATE]);
    return fflush(stdout) != 0;
  }
  if (model_folder) {
    if (await wa_gpt2_open(model_folder, &model) < 0 || await wa_gpt2_load(model, WA_F32) < 0)
      FAIL(1, "%s", wa_gpt2_error(model));
    if (settings[TOKENS] >= wa_gpt2_describe(model).config.context)
      FAIL(2, "--tokens %ld leaves no room for a prompt in the model's context", settings[TOKENS]);
  }
  long error = settings[PORT] < 0 ? await converse(0, 1) : await serve((int)settings[PORT]);
  if (error)
    FAIL(1, "%s: %s", settings[PORT] < 0 ? "standard input or output" : "cannot listen",
         strerror((int)-error));
  return 0;
}
