// The harness of the host API's tests.
//
// The program's arguments name cases or groups, and it prints a line for each case, as harness.h
// does. The groups are:
//
//   ordered      needs no two kernels to run at once, nor a launch to return before its end
//   overlapping  needs both
//   alone        is run only by its own name, as it spoils the process or its output is the result
#ifndef WA_TEST_OPS_H
#define WA_TEST_OPS_H

#include "arguments.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/host.h>

#define CASE(group, name)                                                                          \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) { add_case(#group, #name, name); }     \
  static void name(void)

#define CHECK(...) check_equal(!!(__VA_ARGS__), 1, __FILE__, __LINE__, #__VA_ARGS__)
#define CHECK_EQ(got, want)                                                                        \
  check_equal((long long)(got), (long long)(want), __FILE__, __LINE__, #got)
#define SUCCEEDS(call) CHECK_EQ(call, 0)

/// `call` gives `code`, with `text` in its message.
#define FAILS(call, code, text) (CHECK_EQ(call, code), CHECK(strstr(wa_last_error(), text)))

#define SKIP(why) return skip(why)

#define OPS(...) (wa_op *[]){__VA_ARGS__}, sizeof((wa_op *[]){__VA_ARGS__}) / sizeof(wa_op *)
#define SEQUENCE(...) wa_op_sequence(OPS(__VA_ARGS__))
#define ZIP(...) wa_op_zip(OPS(__VA_ARGS__))

/// One thread of a kernel whose parameters are laid out as the one object after its name.
#define SINGLE(kernel, ...)                                                                        \
  wa_op_launch(&wa_program, kernel, wa_shape_1d(1, 1), &(__VA_ARGS__), sizeof(__VA_ARGS__))

enum : int64_t { MILLISECOND = 1000000, PATIENCE_NS = 8000 * MILLISECOND };

void add_case(const char *group, const char *name, void (*run)(void));
void check_equal(long long got, long long want, const char *file, int line, const char *text);
void skip(const char *why);

wa_device_info describe(int device);

/// Whether the driver is the fake one, which runs the CPU's code.
bool is_fake(void);
int64_t now_ns(void);

/// Whether `*word` reaches `value` in good time.
bool reaches(const int *word, int value);

/// Memory that is released as the case ends. It starts as zeros.
void *memory_on(int device, wa_memory kind, size_t bytes);
static inline void *mapped(size_t bytes) { return memory_on(0, WA_MEMORY_MAPPED, bytes); }
static inline uint32_t *device_words(size_t count) {
  return memory_on(0, WA_MEMORY_DEVICE, count * 4);
}

/// A stream that is released as the case ends.
wa_stream *stream_on(int device);

wa_op *nothing(void);
wa_op *affine(void *to, const void *from, uint32_t count, uint32_t factor, uint32_t term);
wa_op *accumulate(void *to, const void *from, uint32_t count);
wa_op *delay(int64_t ns);
wa_op *fill_words(void *to, size_t count, uint32_t word);

/// A kernel that runs until open_gate(), which checks that it had not given up.
wa_op *wait_at(struct gate *gate);
void open_gate(struct gate *gate);

/// Adds one to the int at `context`.
int count_queuing(wa_stream *stream, void *context);
void count_call(void *context);

/// The same, once the stream has come so far.
int queue_call(wa_stream *stream, void *calls);

/// Waits, releases, and gives the result.
int finish(wa_job *job);

/// How many of the `count` words at `words`, in any buffer, are not `first + i * step`.
size_t count_wrong(const void *words, size_t count, uint32_t first, uint32_t step);

#endif
