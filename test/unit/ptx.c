// Reading kernels' parameters from PTX.
#include "backend/ptx.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char ptx[] =
    ".version 8.0\n.file 1 \"a .entry b(\"\n/* .entry c( */ // .entry d(\n"
    ".visible .entry zeta(\n"
    "  .param .u8 zeta_param_0, // .param .u64 x,\n"
    "  .param .u64 .ptr .global .align 1 zeta_param_1,\n"
    "  .param .f32 zeta_param_2,\n"
    "  .param .align 64 .b8 zeta_param_3[128],\n"
    "  .param .b16 zeta_param_4\n)\n.maxntid 64\n{ ret; }\n"
    ".func helper(.param .b64 p) { ret; }\n"
    ".entry alpha$1() { ret; }\n"
    ".weak .entry bare { ret; }\n"
    ".entry huge(.param .align 8 .b8 p[99999999999999999999], .param .u64 q) {}";

static void reads_layouts(void **) {
  struct wa__signature *all = nullptr;
  size_t count = 0;
  assert_int_equal(wa__read_signatures(ptx, &all, &count), 0);
  assert_int_equal(count, 4);
  const struct wa__signature *zeta = wa__find_signature(all, count, "zeta");
  assert_int_equal(zeta->count, 5);
  assert_memory_equal(zeta->offsets, ((uint32_t[]){0, 8, 16, 64, 192}), 5 * sizeof(uint32_t));
  assert_int_equal(zeta->bytes, 194);
  assert_int_equal(zeta->padded_bytes, 256);
  assert_int_equal(zeta->scalar_words[0], 2);
  assert_int_equal(wa__find_signature(all, count, "alpha$1")->count, 0);
  assert_int_equal(wa__find_signature(all, count, "bare")->bytes, 0);
  assert_true(wa__find_signature(all, count, "huge")->bytes > WA__MAX_ARGUMENT_BYTES);
  assert_null(wa__find_signature(all, count, "helper"));
  wa__free_signatures(all, count);
}

static void finds_kernels_that_start_early(void **) {
  static const char text[] = ".entry a() { ret; }\n"
                             ".entry b() { { .reg .pred wa__starts_early; } }\n"
                             ".entry c() { griddepcontrol.wait; }\n";
  struct wa__signature *all = nullptr;
  size_t count = 0;
  assert_int_equal(wa__read_signatures(text, &all, &count), 0);
  assert_int_equal(count, 3);
  for (size_t i = 0; i < count; i++)
    assert_int_equal(all[i].starts_early, i == 1);
  wa__free_signatures(all, count);
}

static void survives_any_cut_or_change(void **) {
  uint32_t random = 1;
  for (size_t length = 0; length < sizeof ptx; length++) {
    char *text = strndup(ptx, length);
    for (int round = 0; round < 8; round++) {
      struct wa__signature *all = nullptr;
      size_t count = 0;
      assert_int_equal(wa__read_signatures(text, &all, &count), 0);
      for (const struct wa__signature *each = all; each < all + count; each++)
        for (uint32_t i = 0; i < each->count; i++)
          assert_true(each->offsets[i] <= each->bytes && each->bytes <= each->padded_bytes);
      wa__free_signatures(all, count);
      random = (random * 1664525) + 1013904223;
      if (length)
        text[(random >> 8) % length] = "\"/*(),[0. "[(random >> 28) % 10];
    }
    free(text);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(reads_layouts),
                                     cmocka_unit_test(finds_kernels_that_start_early),
                                     cmocka_unit_test(survives_any_cut_or_change)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
