// Breadth-first search and PageRank. The device reads and parses the file, builds the graph, and
// decides after each level or iteration whether there is another.
//
// HOST: host/gunzip.c
// FLAGS: --host=-lz
#include "graph.h"

#include <getopt.h>
#include <string.h>

static _Noreturn void usage(int status) {
  fputs("usage: graph-algorithms bfs [--source N] [--directed] [--repeat N] FILE | --rmat SCALE\n"
        "       graph-algorithms pagerank [--top N] [--directed] [--repeat N] FILE | --rmat SCALE\n"
        "FILE is an edge list or a Matrix Market file, and may be gzipped. bfs prints the size of\n"
        "each level, and pagerank the top nodes. --repeat reports the best time.\n",
        status ? stderr : stdout);
  exit(status);
}

static long whole_number(const char *option, long least, long most) {
  char *end;
  long number = strtol(optarg, &end, 10);
  if (end == optarg || *end || number < least || number > most)
    FAIL(2, "%s %s: want a whole number from %ld to %ld", option, optarg, least, most);
  return number;
}

static uint32_t find_node(const struct edge_list *list, long name) {
  uint32_t low = 0;
  for (uint32_t step = 1U << 30; step; step /= 2)
    if (low + step < list->nodes && name_of(list, low + step) <= name)
      low += step;
  if (name >= 0 && name_of(list, low) != name)
    FAIL(1, "the graph has no node %ld; its first is %u", name, name_of(list, 0));
  return low;
}

__warp_async int main(int argc, char **argv) {
  static const struct option options[] = {{"source", 1, NULL, 's'},
                                          {"top", 1, NULL, 't'},
                                          {"directed", 0, NULL, 'd'},
                                          {"repeat", 1, NULL, 'r'},
                                          {"rmat", 1, NULL, 'g'},
                                          {"help", 0, NULL, 'h'},
                                          {}};
  long source = -1, top = 0, repeats = 1, scale = 0;
  bool is_directed = false;
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    if (option == 's')
      source = whole_number("--source", 0, MOST_NODES);
    else if (option == 't')
      top = whole_number("--top", 1, 1000);
    else if (option == 'r')
      repeats = whole_number("--repeat", 1, 1000);
    else if (option == 'g')
      scale = whole_number("--rmat", 1, 26);
    else if (!(is_directed = option == 'd'))
      usage(option == 'h' ? 0 : 2);
  }
  if (argc - optind != (scale ? 1 : 2))
    usage(2);
  bool searches = strcmp(argv[optind], "bfs") == 0;
  if (!searches && strcmp(argv[optind], "pagerank") != 0)
    usage(2);
  if (searches ? top : source >= 0)
    FAIL(2, "%s takes no %s", argv[optind], searches ? "--top" : "--source");

  struct edge_list list =
      scale ? await make_rmat((int)scale, is_directed) : await read_edges(argv[optind + 1], is_directed);
  fprintf(stderr, "%u nodes, %u %sdirected edges\n", list.nodes, list.count,
          list.is_directed ? "" : "un");
  int64_t ns = searches ? await search(&list, find_node(&list, source), repeats)
                        : await rank(&list, top ? top : 10, repeats);
  fprintf(stderr, "%.3f ms\n", (double)ns / 1e6);
  if (fflush(stdout) != 0)
    FAIL(1, "cannot write to standard output");
  return 0;
}
