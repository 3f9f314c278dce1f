// libFuzzer's target for the parsers of formats and numbers. An input is a format, a NUL and a
// text.
// LINT: host
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int our_snprintf(char *, size_t, const char *, ...);
int our_sscanf(const char *, const char *, ...);
double our_strtod(const char *, char **);

#define FOUR(x) x, x, x, x
#define MANY(x) FOUR(FOUR(FOUR(x))), FOUR(FOUR(x)) // more than a format of 80 bytes can name

// Each argument may be taken as any type. As a pointer it leads here, where anything fits.
static alignas(16) char scratch[1024];

static void print(const char *format, size_t capacity, double real) {
  // The first eight doubles travel apart from the other arguments. A ninth would be a pointer.
  size_t percents = 0;
  for (const char *at = format; *at; at++)
    percents += *at == '%';
  if (percents > 8)
    return;
  memcpy(scratch, "a\0\0\0b\0\0\0\0\0\0\0\0\0\0", 16);
  char *cut = malloc(capacity);
  char whole[256];
  int length = our_snprintf(cut, capacity, format, FOUR(real), FOUR(real), MANY(scratch));
  memcpy(scratch, "a\0\0\0b\0\0\0\0\0\0\0\0\0\0", 16);
  if (length != our_snprintf(whole, sizeof whole, format, FOUR(real), FOUR(real), MANY(scratch)))
    abort();
  if (length >= 0 && capacity && strncmp(cut, whole, capacity - 1) != 0)
    abort();
  free(cut);
}

static void scan(const char *format, const char *text) {
  if (!strchr(format, 'm')) // what it allocated could not be found again
    our_sscanf(text, format, MANY(scratch));
  memset(scratch, 0, sizeof scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *format = strndup((const char *)data, size);
  size_t used = strlen(format) + (strlen(format) < size);
  char *text = strndup((const char *)data + used, size - used);

  char *got_end;
  char *want_end;
  double got = our_strtod(text, &got_end);
  double want = strtod(text, &want_end);
  // glibc 2.36 misrounds some hexadecimal subnormals.
  bool comparable = __builtin_fabs(want) > __DBL_MIN__ || !strpbrk(text, "xX");
  if (got_end != want_end || (comparable && got != want && want == want))
    abort();

  if (!strchr(format, 'm')) // %m prints errno, which the first call may change
    print(format, size % 16, got);
  scan(format, text);
  free(format);
  free(text);
  return 0;
}
