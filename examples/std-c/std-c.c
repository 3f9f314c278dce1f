// Ordinary C, with nothing of the dialect in it, running on the GPU. It counts the words of a file,
// writes the counts to another, and looks up the words of a line from standard input.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct word {
  char *text;
  long count;
};

// A hash table that is never more than half full. Its capacity is a power of two.
struct table {
  struct word *slots;
  size_t capacity, used;
};

[[noreturn]] static void die(const char *what) {
  perror(what);
  exit(EXIT_FAILURE);
}

static void *or_exit(void *result, const char *what) {
  if (!result)
    die(what);
  return result;
}

static struct table make_table(size_t capacity) {
  return (struct table){or_exit(calloc(capacity, sizeof(struct word)), "calloc"), capacity, 0};
}

static struct word *slot_for(const struct table *table, const char *text) {
  size_t hash = 0;
  for (const char *c = text; *c; c++)
    hash = hash * 31 + (unsigned char)*c;
  for (;; hash++) {
    struct word *slot = &table->slots[hash & (table->capacity - 1)];
    if (!slot->text || strcmp(slot->text, text) == 0)
      return slot;
  }
}

static void grow(struct table *table) {
  struct table larger = make_table(2 * table->capacity);
  for (size_t i = 0; i < table->capacity; i++)
    if (table->slots[i].text)
      *slot_for(&larger, table->slots[i].text) = table->slots[i];
  larger.used = table->used;
  free(table->slots);
  *table = larger;
}

static void count_word(struct table *table, const char *text) {
  if (2 * table->used == table->capacity)
    grow(table);
  struct word *word = slot_for(table, text);
  if (!word->text) {
    word->text = or_exit(strdup(text), "strdup");
    table->used++;
  }
  word->count++;
}

// Lowers the case of `line`, turns all but letters into spaces, and starts strtok() on it.
static char *first_word(char *line) {
  for (char *c = line; *c; c++)
    *c = isalpha((unsigned char)*c) ? tolower((unsigned char)*c) : ' ';
  return strtok(line, " ");
}

static void count_file(struct table *table, const char *path) {
  FILE *file = or_exit(fopen(path, "r"), path);
  long words = 0;
  size_t letters = 0;
  char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, file) >= 0;) {
    for (char *text = first_word(line); text; text = strtok(NULL, " ")) {
      count_word(table, text);
      letters += strlen(text);
      words++;
    }
  }
  if (ferror(file))
    die(path);
  free(line);
  fclose(file);
  printf("%ld words, %zu different, %.2f letters on average\n", words, table->used,
         words ? (double)letters / words : 0);
}

static int commonest_first(const void *left, const void *right) {
  const struct word *a = left;
  const struct word *b = right;
  if (a->count != b->count)
    return a->count > b->count ? -1 : 1;
  return strcmp(a->text, b->text);
}

static void write_counts(const struct table *table, FILE *out, size_t most) {
  struct word *sorted = or_exit(calloc(table->used + 1, sizeof *sorted), "calloc");
  size_t count = 0;
  for (size_t i = 0; i < table->capacity; i++)
    if (table->slots[i].text)
      sorted[count++] = table->slots[i];
  qsort(sorted, count, sizeof *sorted, commonest_first);
  for (size_t i = 0; i < count && i < most; i++)
    fprintf(out, "%ld %s\n", sorted[i].count, sorted[i].text);
  free(sorted);
}

int main(int argc, char **argv) {
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc < 2 || argc > 3 || helps) {
    fputs("usage: std-c TEXT [COUNTS]\n"
          "Counts the words of the file TEXT, and writes the counts to COUNTS, or prints the top "
          "ten.\n"
          "Then it looks up the words of a line from standard input.\n",
          helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  struct table table = make_table(4);
  count_file(&table, argv[1]);
  if (argc == 3) {
    FILE *out = or_exit(fopen(argv[2], "w"), argv[2]);
    write_counts(&table, out, table.used);
    if (fclose(out) != 0)
      die(argv[2]);
  } else {
    write_counts(&table, stdout, 10);
  }

  puts("Words to look up:");
  char line[256];
  if (fgets(line, sizeof line, stdin))
    for (char *text = first_word(line); text; text = strtok(NULL, " "))
      printf("%s: %ld\n", text, slot_for(&table, text)->count);
  if (fflush(stdout) != 0)
    die("standard output");
  return 0;
}
