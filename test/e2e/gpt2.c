// The one-launch decoder, on seeded models, against a reference in double precision.
//
// TIMEOUT: 180
// USES: gpt2
// FLAGS: -Iruntime-device -Itools/wa-bench
// HOST: ../../tools/wa-bench/host/gpt2_checks.c
#include "harness.h"
#include "host/gpt2_checks.h"
#include "nn/gpt2/model.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static const wa_gpt2_config small = {.layers = 3,
                                     .heads = 2,
                                     .width = 32,
                                     .mlp_width = 96,
                                     .context = 64,
                                     .vocabulary = 37,
                                     .end_token = -1,
                                     .epsilon = 1e-5F};

static wa_gpt2 *model;
static struct reference_call reference = {.folder = "seeded"};
static int32_t prompt[MOST_TOKENS];

// What the last generation gave.
static struct {
  int count, stop_after, vocabulary;
  wa_gpt2_token tokens[MOST_TOKENS];
  float logits[1 << 17];
} seen;

static bool record(void *, const wa_gpt2_token *token) {
  CHECK_EQ(token->index, seen.count);
  CHECK_STR(token->text, "");
  memcpy(seen.logits + (seen.count * seen.vocabulary), token->logits,
         seen.vocabulary * sizeof(float));
  seen.tokens[seen.count++] = *token;
  return seen.count != seen.stop_after;
}

__attribute__((noinline)) static __warp_async void seed(wa_gpt2_config config) {
  struct seed_call call = {"seeded", config, config.width};
  CHECK_EQ(
      await wa_service_call(await wa_service_find("seed-gpt2"), &call, sizeof call, NULL, 0), 0);
  for (int i = 0; i < MOST_TOKENS; i++)
    prompt[i] = ((i * i) + (7 * i) + 3) % config.vocabulary;
  seen.vocabulary = config.vocabulary;
}

__attribute__((noinline)) static __warp_async void load(wa_dtype dtype) {
  await wa_gpt2_close(model);
  if (await wa_gpt2_open("seeded", &model) < 0 || await wa_gpt2_load(model, dtype) < 0) {
    printf("FAIL load: %s\n", wa_gpt2_error(model));
    exit(1);
  }
  reference.dtype = dtype;
}

__attribute__((noinline)) static __warp_async int generate(wa_gpt2_request request) {
  request.prompt = request.prompt ? request.prompt : prompt;
  request.on_token = record;
  seen.count = 0;
  int result = await wa_gpt2_generate(model, &request);
  CHECK_EQ(seen.count, result < 0 ? 0 : result);
  return result;
}

static int likeliest(const float *logits) {
  int best = 0;
  for (int id = 1; id < seen.vocabulary; id++)
    best = logits[id] > logits[best] ? id : best;
  return best;
}

// Compares the last generation's logits, whose spread is about 2, with the reference's.
__attribute__((noinline)) static __warp_async void check_logits(int prompt_count) {
  // The reference has the same weights. So what differs is f32 arithmetic, and the cache's rounding
  // to 11 or 8 bits.
  double tolerance = reference.dtype == WA_F32 ? 1e-4 : reference.dtype == WA_BF16 ? 8e-2 : 1e-2;
  reference.first = prompt_count - 1;
  reference.count = reference.first + seen.count;
  for (int at = 0; at < reference.count; at++) {
    reference.tokens[at] = at < prompt_count ? prompt[at] : seen.tokens[at - prompt_count].id;
    reference.depths[at] =
        at < reference.first ? INT32_MAX : seen.tokens[at - reference.first].layers;
  }
  size_t bytes = sizeof(double) * seen.count * seen.vocabulary;
  double *wanted = malloc(bytes);
  CHECK_EQ(
      await wa_service_call(await wa_service_find("reference-gpt2"), &reference, sizeof reference,
                             wanted, bytes),
           bytes);
  for (int i = 0; i < seen.count; i++) {
    const double *want = wanted + (i * seen.vocabulary);
    double mass = 0;
    for (int id = 0; id < seen.vocabulary; id++) {
      CHECK_NEAR(seen.logits[(i * seen.vocabulary) + id], want[id], tolerance);
      mass += exp(want[id]);
    }
    CHECK_NEAR(seen.tokens[i].log_probability, want[seen.tokens[i].id] - log(mass), 2 * tolerance);
  }
  free(wanted);
}

// Greedy generation, by both sets of loops, and with few blocks as well as many.
__attribute__((noinline)) static __warp_async void check_greedy(wa_dtype dtype, int prompt_count,
                                                                int count) {
  await load(dtype);
  int blocks = model->blocks;
  // Under the sanitizer, the two slow ways would take minutes over a wide or a long model.
  wa_gpt2_config config = wa_gpt2_describe(model).config;
  bool is_large = config.vocabulary > 1000 || config.context > 100;
  int ways = is_large && getenv("WA_TEST_LIGHT") ? 1 : 3;
  for (int way = suits_tuned(&model->plan) ? 0 : 2; way < ways; way++) {
    model->plan.tuned = way < 2;
    model->blocks = way == 1 ? 1 : blocks;
    CHECK_EQ(await generate((wa_gpt2_request){.prompt_count = prompt_count, .max_tokens = count}),
             count);
    await check_logits(prompt_count);
    for (int i = 0; i < seen.count; i++)
      CHECK_EQ(seen.tokens[i].id, likeliest(seen.logits + (i * seen.vocabulary)));
  }
}

TEST(each_type) {
  await seed((wa_gpt2_config){2, 4, 96, 288, 16, 131, -1, 1e-5F});
  static const wa_dtype types[] = {WA_F32, WA_F16, WA_BF16, WA_I4};
  for (int i = 0; i < 4; i++)
    await check_greedy(types[i], 1 + i, 6);
}

// Rows of several segments, more rows than threads, and more logits than one batch.
TEST(wide_layers) {
  await seed((wa_gpt2_config){1, 1, 64, 4352, 8, 10243, -1, 1e-5F});
  await check_greedy(WA_F32, 2, 2);
  await check_greedy(WA_I4, 1, 2);
}

// More quads to gather than there are threads.
TEST(wide_model) {
  if (!AT_SCALE)
    SKIP("it is slow on the CPU and under the sanitizer");
  await seed((wa_gpt2_config){1, 33, 2112, 64, 8, 50, -1, 1e-5F});
  await check_greedy(WA_F16, 2, 2);
}

// The largest tuned head takes 64 positions a round. The context is filled to its end.
TEST(long_context) {
  await seed((wa_gpt2_config){1, 1, 256, 8, 135, 11, -1, 1e-5F});
  await check_greedy(WA_F16, 126, 9);
}

TEST(odd_sizes) {
  static const wa_gpt2_config configs[] = {{2, 3, 15, 37, 9, 1, -1, 1e-5F},
                                           {1, 2, 2, 1, 9, 5, -1, 1e-2F},
                                           {2, 5, 40, 8, 9, 3, -1, 1e-5F}};
  for (int i = 0; i < 3; i++) {
    await seed(configs[i]);
    await check_greedy(WA_F32, 3, 6);
    await check_greedy(WA_BF16, 3, 6);
  }
}

TEST(early_exit) {
  await seed(small);
  await load(WA_F32);
  for (int tuned = 0; tuned < 2; tuned++) {
    model->plan.tuned = tuned;
    wa_gpt2_request request = {.prompt_count = 2,
                               .max_tokens = 24,
                               .forced = prompt + 2,
                               .exit_layer = 1,
                               .exit_confidence = 0.35F};
    CHECK_EQ(await generate(request), 24);
    await check_logits(2);
    int early = 0;
    for (int i = 0; i < seen.count; i++) {
      const float *logits = seen.logits + (i * seen.vocabulary);
      CHECK_EQ(seen.tokens[i].id, prompt[2 + i]);
      CHECK(seen.tokens[i].layers == 1 || seen.tokens[i].layers == 3);
      early += seen.tokens[i].layers == 1;
      float log_best =
          seen.tokens[i].log_probability + logits[likeliest(logits)] - logits[prompt[2 + i]];
      CHECK(seen.tokens[i].layers == 3 || expf(log_best) > 0.3499F);
    }
    CHECK(early > 2 && early < 22);
  }
}

// Sets each token's probability, by the rules of transformers: temperature, top-k, and then top-p.
static void find_odds(const wa_gpt2_request *request, const float *logits, double *odds) {
  double weights[64], top_mass = 0, kept_mass = 0;
  for (int id = 0; id < seen.vocabulary; id++) {
    int above = 0;
    for (int other = 0; other < seen.vocabulary; other++)
      above += logits[other] > logits[id];
    bool kept = !request->top_k || above < request->top_k;
    top_mass += weights[id] = kept ? exp((double)logits[id] / request->temperature) : 0;
  }
  for (int id = 0; id < seen.vocabulary; id++) {
    double above = 0;
    for (int other = 0; other < seen.vocabulary; other++)
      above += logits[other] > logits[id] ? weights[other] : 0;
    kept_mass += odds[id] = !request->top_p || above < request->top_p * top_mass ? weights[id] : 0;
  }
  for (int id = 0; id < seen.vocabulary; id++)
    odds[id] /= kept_mass;
}

// No draw is of a token that should be out, and draws of each rank are as many as they should be.
TEST(sampling) {
  enum { DRAWS = 600, RANKS = 6 };
  int draws = getenv("WA_TEST_LIGHT") ? 30 : DRAWS;
  await seed((wa_gpt2_config){1, 1, 8, 8, DRAWS + 1, 13, -1, 1e-5F});
  await load(WA_F32);
  static const wa_gpt2_request requests[] = {{.temperature = 1},
                                             {.temperature = 0.5F, .seed = 1},
                                             {.temperature = 3, .top_k = 4, .seed = 2},
                                             {.temperature = 2, .top_p = 0.7F, .seed = 3},
                                             {.temperature = 4, .top_k = 5, .top_p = 0.7F}};
  for (int i = 0; i < 5; i++) {
    wa_gpt2_request request = requests[i];
    request.prompt_count = 1;
    request.max_tokens = draws;
    CHECK_EQ(await generate(request), draws);
    double surplus[RANKS] = {}, variance[RANKS] = {}, odds[64];
    for (int draw = 0; draw < draws; draw++) {
      const float *logits = seen.logits + (draw * seen.vocabulary);
      find_odds(&request, logits, odds);
      CHECK(odds[seen.tokens[draw].id] > 0);
      for (int id = 0; id < seen.vocabulary; id++) {
        int rank = 0;
        for (int other = 0; other < seen.vocabulary; other++)
          rank += logits[other] > logits[id] && rank < RANKS - 1;
        surplus[rank] += (seen.tokens[draw].id == id) - odds[id];
        variance[rank] += odds[id] * (1 - odds[id]);
      }
    }
    for (int rank = 0; rank < RANKS; rank++)
      CHECK_NEAR(surplus[rank], 0, (4 * sqrt(variance[rank])) + 1);
  }
}

static uint64_t hash_of_tokens(void) {
  uint64_t hash = 0;
  for (int i = 0; i < seen.count; i++)
    hash = (hash * 1000003) + seen.tokens[i].id;
  return hash;
}

TEST(seeds) {
  await seed(small);
  await load(WA_F32);
  wa_gpt2_request request = {.prompt_count = 1, .max_tokens = 12};
  await generate(request);
  uint64_t greedy = hash_of_tokens();
  // Each of these leaves one token.
  static const wa_gpt2_request narrow[] = {{.temperature = 1e-42F},
                                           {.temperature = 1e30F, .top_k = 1},
                                           {.temperature = 9, .top_p = 1e-9F}};
  for (int i = 0; i < 3; i++) {
    request = narrow[i];
    request.prompt_count = 1;
    request.max_tokens = 12;
    await generate(request);
    CHECK_EQ(hash_of_tokens(), greedy);
  }
  request = (wa_gpt2_request){
      .prompt_count = 1, .max_tokens = 12, .temperature = 2, .top_k = 20, .top_p = 0.9F, .seed = 5};
  await generate(request);
  uint64_t drawn = hash_of_tokens();
  model->plan.tuned = !model->plan.tuned;
  await generate(request);
  CHECK_EQ(hash_of_tokens(), drawn);
  request.seed++;
  await generate(request);
  CHECK(hash_of_tokens() != drawn && drawn != greedy);
}

TEST(stopping) {
  await seed(small);
  await load(WA_F16);
  wa_gpt2_request request = {.prompt_count = 3, .max_tokens = 9, .temperature = 9};
  CHECK_EQ(await generate(request), 9);
  int first = 0, end_token = seen.tokens[5].id;
  while (seen.tokens[first].id != end_token)
    first++;
  seen.stop_after = 4;
  CHECK_EQ(await generate(request), 4);
  seen.stop_after = 0;

  wa_gpt2_config config = small;
  config.end_token = end_token;
  await seed(config);
  await load(WA_F16);
  CHECK_EQ(await generate(request), first + 1);
  request.ignore_end = true;
  CHECK_EQ(await generate(request), 9);
  request.prompt = prompt;
  CHECK_EQ(await wa_gpt2_generate(model, &request), 9); // With no callback.
  request.max_tokens = 0;
  CHECK_EQ(await generate(request), 0);
}

#define CHECK_REFUSED(call, code, text)                                                            \
  (CHECK_EQ(await call, code), CHECK(strstr(wa_gpt2_error(model), text)))

TEST(refusals) {
  await seed(small);
  await load(WA_F32);
  static const int32_t wild[] = {1, 37, -1};
  static const struct {
    wa_gpt2_request request;
    const char *text;
  } cases[] = {{{.max_tokens = 1}, "at least one token"},
               {{prompt, 60, .max_tokens = 5}, "60 tokens and 5 more do not fit the context of 64"},
               {{prompt, 1, .max_tokens = INT64_MAX}, "do not fit"},
               {{prompt, 1, .max_tokens = -1}, "max_tokens"},
               {{wild, 2, .max_tokens = 1}, "prompt token 1 is 37"},
               {{prompt, 1, 1, .forced = wild + 2}, "forced token 0 is -1"},
               {{prompt, 1, 1, .temperature = NAN}, "temperature"},
               {{prompt, 1, 1, .top_k = -1}, "top_k"},
               {{prompt, 1, 1, .top_p = 1.5F}, "top_p"},
               {{prompt, 1, 1, .exit_layer = 4}, "has 3 layers"},
               {{prompt, 1, 1, .exit_confidence = -1}, "exit_confidence"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    CHECK_REFUSED(generate(cases[i].request), -EINVAL, cases[i].text);
  int32_t *ids;
  CHECK_REFUSED(wa_gpt2_encode(model, "a", 1, &ids), -ENOENT, "tokenizer.json");
  CHECK_REFUSED(wa_gpt2_load(model, WA_F32), -EEXIST, "already");
  wa_gpt2_request request = {prompt, 2, .max_tokens = 2};
  CHECK_EQ(block_on(wa_gpt2_generate(model, &request)), -EDEADLK);

  *(float *)model->plan.steps[1].bias = INFINITY;
  CHECK_REFUSED(generate(request), -EDOM, "not finite");

  await wa_gpt2_close(model);
  CHECK_REFUSED(wa_gpt2_open("absent", &model), -ENOENT, "absent");
  CHECK_REFUSED(wa_gpt2_load(model, WA_F32), -EINVAL, "failed to open");
  CHECK_REFUSED(generate(request), -EINVAL, "wa_gpt2_load");
}

// No device holds 512 such blocks at once.
TEST(grid_too_large) {
  await seed((wa_gpt2_config){1, 8, 512, 512, 4, 5, -1, 1e-5F});
  await load(WA_F16);
  model->blocks = 512;
  model->plan.roll_call_ns = 20'000'000;
  CHECK_REFUSED(generate((wa_gpt2_request){.prompt_count = 1, .max_tokens = 1}), -EBUSY, "at once");
}

// Closing gives back the host's handles, of which there are 256.
TEST(many_models) {
  await seed(small);
  for (int i = 0; i < 260; i++) {
    await wa_gpt2_close(model);
    CHECK_EQ(await wa_gpt2_open("seeded", &model), 0);
  }
}

// A token for each byte, then "ab", and then the end of a text.
static void write_tokenizer(void) {
  FILE *file = fopen("seeded/vocab.json", "w");
  for (int byte = 0, unprintable = 256; byte < 256; byte++) {
    bool prints = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    fprintf(file, "%c\"\\u%04x\": %d", byte ? ',' : '{', prints ? byte : unprintable++, byte);
  }
  fputs(", \"ab\": 256, \"<|endoftext|>\": 257}", file);
  CHECK_EQ(fclose(file), 0);
  file = fopen("seeded/merges.txt", "w");
  fputs("#version: 0.2\na b\n", file);
  CHECK_EQ(fclose(file), 0);
}

static bool append_text(void *text, const wa_gpt2_token *token) {
  CHECK_EQ(strlen(token->text), token->text_bytes);
  sprintf((char *)text + strlen(text), "%s|", token->text);
  return true;
}

// It comes last, since it leaves a tokenizer in the folder. gpt2-inference.sh uses that.
TEST(text) {
  await seed((wa_gpt2_config){2, 2, 128, 512, 32, 258, 257, 1e-5F});
  write_tokenizer();
  await load(WA_F32);
  int32_t *ids;
  CHECK_REFUSED(wa_gpt2_encode(model, "a\xff", 2, &ids), -EILSEQ, "UTF-8");
  CHECK_EQ(await wa_gpt2_encode(model, "", 0, &ids), 0);
  free(ids);
  CHECK_EQ(await wa_gpt2_encode(model, "xab€é", 8, &ids), 7);
  // The last character is cut short.
  char text[64] = "";
  wa_gpt2_request request = {
      ids, 1, 5, .forced = ids + 1, .on_token = append_text, .context = text};
  CHECK_EQ(await wa_gpt2_generate(model, &request), 5);
  CHECK_STR(text, "ab|||€|\ufffd|");
  free(ids);
}

TEST_MAIN(each_type, wide_layers, wide_model, long_context, odd_sizes, early_exit, sampling, seeds,
          stopping, refusals, grid_too_large, many_models, text)
