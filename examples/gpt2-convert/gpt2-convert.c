// gpt2-convert FROM TO f32|f16|bf16|int4: saves the GPT-2 folder FROM as TO, in that type.
// USES: nn
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <warpasync/nn.h>

// A file that `from` lacks, or that `to` has, is left alone. Keeps errno if it fails.
static bool copy_file(int from, int to, const char *name) {
  int in = openat(from, name, O_RDONLY);
  if (in < 0)
    return errno == ENOENT;
  int out = openat(to, name, O_WRONLY | O_CREAT | O_EXCL, 0666);
  ssize_t sent = out >= 0 || errno == EEXIST ? 0 : -1;
  while (out >= 0 && (sent = sendfile(out, in, nullptr, 1 << 30)) > 0) {
  }
  int error = errno;
  if (out >= 0 && sent < 0)
    unlinkat(to, name, 0);
  close(in);
  if (out >= 0)
    close(out);
  errno = error;
  return sent == 0;
}

static int copy_tokenizer(const char *from_path, const char *to_path) {
  const char *names[] = {"tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt",
                         "added_tokens.json"};
  int from = open(from_path, O_PATH), to = open(to_path, O_PATH), status = 0;
  for (size_t i = 0; i < sizeof names / sizeof *names && status == 0; i++)
    if (from < 0 || to < 0 || !copy_file(from, to, names[i])) {
      fprintf(stderr, "gpt2-convert: cannot copy %s to %s: %s\n", names[i], to_path,
              strerror(errno));
      status = 1;
    }
  return status;
}

int main(int argc, char **argv) {
  wa_dtype dtype = WA_F32;
  while (argc == 4 && wa_dtype_name(dtype) && strcmp(wa_dtype_name(dtype), argv[3]) != 0)
    dtype++;
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (helps || argc != 4 || !wa_dtype_name(dtype)) {
    fputs("usage: gpt2-convert FROM TO f32|f16|bf16|int4\n"
          "Saves the GPT-2 folder FROM as TO, with weights of that type.\n",
          helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  wa_gpt2_weights *weights;
  int result = wa_gpt2_weights_open(argv[1], dtype, &weights);
  if (result == 0 && (result = wa_gpt2_weights_save(weights, argv[2])) == 0)
    printf("%s: %.1f MB of %s\n", argv[2], (double)weights->bytes / 1e6, argv[3]);
  wa_gpt2_weights_release(weights);
  if (result < 0) {
    fprintf(stderr, "gpt2-convert: %s\n", wa_last_error());
    return 1;
  }
  return copy_tokenizer(argv[1], argv[2]);
}
