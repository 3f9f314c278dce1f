// Reads a target of the user's own: a text file with a point on each line.
#include "scene.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LINE_BYTES = 1024 };

static const double farthest = 1e6;

/// Reads up to LF, CRLF or CR. Returns false at the end of the file.
static bool read_line(FILE *file, const char *path, long number, char *line) {
  int size = 0, c;
  while ((c = getc(file)) != EOF && c != '\n' && c != '\r') {
    if (c == 0 || size == LINE_BYTES - 1)
      errx(1, "%s:%ld: want text in ASCII or UTF-8, with lines of under %d bytes", path, number,
           LINE_BYTES);
    line[size++] = (char)c;
  }
  line[size] = '\0';
  if (c == '\r' && (c = getc(file)) != '\n' && c != EOF)
    ungetc(c, file);
  if (ferror(file))
    err(1, "%s", path);
  return c != EOF || size > 0;
}

/// Returns the count of coordinates, or 0 for a mistake. One kind of separator must part them all,
/// so that a decimal comma is not taken for one.
static int parse_point(const char *at, float point[3]) {
  char separator = 0;
  for (int count = 0; count < 3;) {
    char *end;
    at += strspn(at, " \t\"");
    double value = strtod(at, &end);
    if (end == at || !(fabs(value) <= farthest))
      return 0;
    point[count++] = (float)value;
    at = end + strspn(end, " \t\"");
    if (!at[strspn(at, ",; \t")] || (*at == '#' && at > end))
      return count;
    char found = (char)(*at == ',' || *at == ';' ? *at++ : ' ');
    if (at == end || (separator && found != separator))
      return 0;
    separator = found;
  }
  return 0;
}

/// Whether the row names the columns, with x first.
static bool is_header(const char *at) {
  at += *at == '"';
  return tolower((unsigned char)*at) == 'x';
}

static void read_points(FILE *file, const char *path, struct target *target) {
  char line[LINE_BYTES];
  for (long number = 1; read_line(file, path, number, line); number++) {
    const char *at = line + (number == 1 && strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    at += strspn(at, " \t");
    bool is_comment =
        *at == '#' && !(isupper((unsigned char)at[1]) && strpbrk(at, "/!?") && !strchr(at, ' '));
    if (is_comment || !at[strspn(at, ",; \t")] || (!target->count && is_header(at)))
      continue;
    if (target->count == MOST_BODIES)
      errx(1, "%s has more than %d points", path, MOST_BODIES);
    int axes = parse_point(at, target->points[target->count++]);
    if (axes < 2 || (target->axes && axes != target->axes))
      errx(1,
           "%s:%ld: want x and y, or x, y and z, in every row alike, as numbers such as -1.5 "
           "within %g",
           path, number, farthest);
    target->axes = axes;
  }
  if (target->count < 2)
    errx(1, "%s has %d points; want 2 or more", path, target->count);
}

struct target read_target(const char *folder) {
  struct stat status;
  if (stat(folder, &status) < 0)
    err(1, "%s", folder);
  if (!S_ISDIR(status.st_mode))
    errx(1, "%s is a file; want a folder that has target.txt", folder);
  char path[PATH_MAX + sizeof "/target.txt"];
  snprintf(path, sizeof path, "%s/target.txt", folder);
  struct target target = {};
  FILE *file = fopen(path, "r");
  if (file) {
    if (!(target.points = calloc(MOST_BODIES, sizeof *target.points)))
      errx(1, "out of memory");
    read_points(file, path, &target);
    fclose(file);
  } else if (errno == ENOENT) {
    warnx("there is no %s, so the target is the built-in one", path);
  } else {
    err(1, "%s", path);
  }
  return target;
}
