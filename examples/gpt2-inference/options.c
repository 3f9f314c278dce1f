#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: gpt2-inference --model DIR [OPTION...]\n"
    "Continues a text with GPT-2, in one launch. Timings go to standard error.\n"
    "\n"
    "  --model DIR         A Hugging Face folder, such as that of openai-community/gpt2\n"
    "  --adapter DIR       A LoRA adapter for it, from gpt2-lora or from peft\n"
    "  --prompt TEXT       The text to continue (default: \"The capital of France is\").\n"
    "                      If there are several, each has its turn.\n"
    "  --prompt-file FILE  Reads that text from a file, or with - from standard input\n"
    "  --tokens N          The most tokens to add (default: 50, or as many as fit)\n"
    "  --dtype TYPE        f32, f16, bf16 or int4 (default: f32; for a folder in int4, that\n"
    "                      type, or f16 with an adapter)\n"
    "  --temperature T     0 takes the likeliest token. That is the default, unless one of\n"
    "                      the next two is given, when it is 1.\n"
    "  --top-k K           Draws among the K likeliest tokens\n"
    "  --top-p P           Draws among the fewest whose probabilities reach P\n"
    "  --seed N            Of the draws (default: 0)\n"
    "  --logits FILE       Writes each token's logits, as f32\n"
    "  --tokenize          Prints only the prompt's ids\n"
    "  --perplexity        Prints only the prompt's perplexity\n";

static _Noreturn void refuse(const char *option, const char *wanted) {
  fprintf(stderr, "gpt2-inference: --%s %s: want %s\n", option, optarg, wanted);
  exit(2);
}

static uint64_t whole_number(const char *option, uint64_t most) {
  char *end;
  errno = 0;
  uint64_t value = strtoull(optarg, &end, 10);
  if (!isdigit((unsigned char)*optarg) || *end)
    refuse(option, "a whole number, 0 or more");
  if (errno || value > most)
    refuse(option, "a smaller number");
  return value;
}

static float real_number(const char *option, float least, float most, const char *wanted) {
  char *end;
  float value = strtof(optarg, &end);
  if (end == optarg || *end || !(value >= least && value <= most))
    refuse(option, wanted);
  return value;
}

static wa_dtype dtype_named(void) {
  static const struct {
    const char *name;
    wa_dtype dtype;
  } types[] = {{"f32", WA_F32}, {"f16", WA_F16}, {"bf16", WA_BF16}, {"int4", WA_I4}};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (strcmp(optarg, types[i].name) == 0)
      return types[i].dtype;
  refuse("dtype", "f32, f16, bf16 or int4");
}

static const char *find_mistake(const struct options *options, bool has_operands) {
  if (has_operands)
    return "every argument needs an option before it; quote a prompt that has spaces";
  if (!options->model)
    return "--model is missing";
  if (options->prompt_count && options->prompt_file)
    return "choose one of --prompt and --prompt-file";
  if (options->tokenize && options->perplexity)
    return "choose one of --tokenize and --perplexity";
  return nullptr;
}

struct options parse_options(int argc, char **argv) {
  static const struct option known[] = {{"model", required_argument, nullptr, 'm'},
                                        {"adapter", required_argument, nullptr, 'a'},
                                        {"prompt", required_argument, nullptr, 'P'},
                                        {"prompt-file", required_argument, nullptr, 'f'},
                                        {"tokens", required_argument, nullptr, 'n'},
                                        {"dtype", required_argument, nullptr, 'd'},
                                        {"temperature", required_argument, nullptr, 't'},
                                        {"top-k", required_argument, nullptr, 'k'},
                                        {"top-p", required_argument, nullptr, 'p'},
                                        {"seed", required_argument, nullptr, 's'},
                                        {"logits", required_argument, nullptr, 'l'},
                                        {"tokenize", no_argument, nullptr, 'T'},
                                        {"perplexity", no_argument, nullptr, 'x'},
                                        {"help", no_argument, nullptr, 'h'},
                                        {}};
  struct options options = {.request = {.max_tokens = -1, .temperature = -1}};
  if (!(options.prompts = calloc(argc + 1, sizeof *options.prompts))) {
    fputs("gpt2-inference: the device's heap is full; raise WA_HEAP\n", stderr);
    exit(1);
  }
  wa_gpt2_request *request = &options.request;
  for (int option; (option = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    switch (option) {
    case 'm':
      options.model = optarg;
      break;
    case 'a':
      options.adapter = optarg;
      break;
    case 'P':
      options.prompts[options.prompt_count++] = optarg;
      break;
    case 'f':
      options.prompt_file = optarg;
      break;
    case 'n':
      request->max_tokens = (int64_t)whole_number("tokens", INT64_MAX);
      break;
    case 'd':
      options.dtype = dtype_named();
      options.has_dtype = true;
      break;
    case 't':
      request->temperature = real_number("temperature", 0, FLT_MAX, "a number, 0 or more");
      break;
    case 'k':
      request->top_k = (int32_t)whole_number("top-k", INT32_MAX);
      break;
    case 'p':
      request->top_p = real_number("top-p", FLT_MIN, 1, "a number above 0, and at most 1");
      break;
    case 's':
      request->seed = whole_number("seed", UINT64_MAX);
      break;
    case 'l':
      options.logits_file = optarg;
      break;
    case 'T':
      options.tokenize = true;
      break;
    case 'x':
      options.perplexity = true;
      break;
    case 'h':
      fputs(usage, stdout);
      exit(0);
    default:
      fputs("gpt2-inference: --help lists the options\n", stderr);
      exit(2);
    }
  }
  const char *mistake = find_mistake(&options, optind < argc);
  if (mistake) {
    fprintf(stderr, "gpt2-inference: %s (--help lists the options)\n", mistake);
    exit(2);
  }
  if (request->temperature < 0)
    request->temperature = request->top_k || request->top_p ? 1 : 0;
  if (!options.prompt_count)
    options.prompts[options.prompt_count++] = "The capital of France is";
  return options;
}
