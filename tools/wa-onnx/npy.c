// NumPy's files of one array, little-endian.
#include "tool.h"

#include <sys/stat.h>

static const struct {
  wa_dtype type;
  char code[4];
} types[] = {{WA_F32, "<f4"}, {WA_F16, "<f2"}, {WA_F64, "<f8"}, {WA_I8, "|i1"},
             {WA_I16, "<i2"}, {WA_I32, "<i4"}, {WA_I64, "<i8"}, {WA_U8, "|u1"},
             {WA_U16, "<u2"}, {WA_U32, "<u4"}, {WA_U64, "<u8"}, {WA_BOOL, "|b1"}};
enum { TYPES = sizeof types / sizeof *types, MAX_HEADER = 4096 };

static const char *after_key(const char *header, const char *key) {
  const char *at = strstr(header, key);
  return at ? at + strlen(key) + strspn(at + strlen(key), " '(") : "";
}

static int parse_header(const char *path, const char *header, wa_array *array) {
  const char *code = after_key(header, "'descr':"), *at = after_key(header, "'shape':");
  int kind = 0;
  while (kind < TYPES && (strncmp(code, types[kind].code, 3) != 0 || code[3] != '\''))
    kind++;
  if (kind == TYPES)
    return wa_fail(-ENOTSUP, "%s: want little-endian reals, integers or bools", path);
  array->dtype = types[kind].type;
  int64_t span = wa_dtype_bits(array->dtype) / 8; // A size of 0 does not excuse the others.
  array->bytes = span;
  while (*at != ')') {
    size_t digits = strspn(at, "0123456789");
    int64_t size = strtoll(at, nullptr, 10);
    if (!digits || digits > 18 || array->rank == WA_MAX_RANK ||
        __builtin_mul_overflow(span, size ? size : 1, &span))
      return wa_fail(-EINVAL, "%s: want a shape of at most %d sizes", path, WA_MAX_RANK);
    array->shape[array->rank++] = size;
    array->bytes *= size;
    at += digits + strspn(at + digits, ", ");
  }
  return 0;
}

/// NumPy saves a transposed array so: its first axis is the one that changes fastest.
static bool read_fortran_order(FILE *file, const wa_array *array, char *to) {
  size_t item = wa_dtype_bits(array->dtype) / 8;
  for (size_t i = 0; i < array->bytes / item; i++) {
    size_t place = 0, rest = i;
    for (int axis = 0; axis < array->rank; axis++) {
      place = (place * array->shape[axis]) + (rest % array->shape[axis]);
      rest /= array->shape[axis];
    }
    if (fread(to + (place * item), item, 1, file) != 1)
      return false;
  }
  return true;
}

static int read_stream(const char *path, FILE *file, wa_array **array) {
  unsigned char start[8];
  char header[MAX_HEADER + 1] = "";
  uint32_t length = 0;
  struct stat status;
  if (fread(start, 8, 1, file) != 1 || memcmp(start, "\x93NUMPY", 6) != 0 ||
      fread(&length, start[6] == 1 ? 2 : 4, 1, file) != 1 || length > MAX_HEADER ||
      fread(header, length, 1, file) != 1 || fstat(fileno(file), &status) < 0)
    return wa_fail(-EINVAL, "%s is not a .npy file", path);
  const char *order = after_key(header, "'fortran_order':");
  bool is_transposed = strncmp(order, "True", 4) == 0;
  if (!is_transposed && strncmp(order, "False", 5) != 0)
    return wa_fail(-EINVAL, "%s does not say in which order its elements are", path);
  wa_array head = {};
  int result = parse_header(path, header, &head);
  if (result < 0)
    return result;
  if ((uint64_t)(status.st_size - ftell(file)) != head.bytes)
    return wa_fail(-EINVAL, "%s does not have the %zu bytes that its shape needs", path,
                   head.bytes);
  if (!(*array = malloc(sizeof head + head.bytes)))
    return wa_fail(-ENOMEM, "%s: out of memory", path);
  head.data = *array + 1;
  **array = head;
  bool is_read = is_transposed ? read_fortran_order(file, &head, (char *)(*array + 1))
                               : fread(*array + 1, 1, head.bytes, file) == head.bytes;
  return is_read ? 0 : wa_fail(-EIO, "cannot read %s", path);
}

int read_npy(const char *path, wa_array **array) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return wa_fail(-errno, "cannot open %s: %m", path);
  int result = read_stream(path, file, array);
  fclose(file);
  return result;
}

int write_npy(const char *path, const wa_array *array) {
  int kind = 0;
  while (kind < TYPES && types[kind].type != array->dtype)
    kind++;
  if (kind == TYPES)
    return wa_fail(-ENOTSUP, "%s: NumPy has no %s; use .pb", path, wa_dtype_name(array->dtype));
  char header[256];
  int length =
      sprintf(header, "{'descr': '%s', 'fortran_order': False, 'shape': (", types[kind].code);
  for (int axis = 0; axis < array->rank; axis++)
    length += sprintf(header + length, "%" PRId64 ",", array->shape[axis]);
  memcpy(header + length, ")}", 3);
  FILE *file = fopen(path, "wb");
  if (!file)
    return wa_fail(-errno, "cannot write %s: %m", path);
  // Version 1.0, and a header of 246 bytes, after which the data is aligned.
  bool is_written = fprintf(file, "\x93NUMPY\1%c\xf6%c%-245s\n", 0, 0, header) == 256 &&
                    fwrite(array->data, 1, array->bytes, file) == array->bytes;
  return fclose(file) == 0 && is_written ? 0 : wa_fail(-errno, "cannot write %s: %m", path);
}
