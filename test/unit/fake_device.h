// A device that speaks the hostcall protocol from the test's own thread, one lane at a time.
#ifndef WA_TEST_FAKE_DEVICE_H
#define WA_TEST_FAKE_DEVICE_H

#include "hostcall/server.h"
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

enum { PATIENCE_MS = 20000 };

struct call {
  int service, target, urgency;
  int64_t argument;
  const void *input;
  size_t input_size;
  void *output;
  size_t output_size;
  bool asleep; ///< Like a task that no warp runs, it leaves its reply untaken.

  bool has_reply, ended;
  uint64_t reply;
  size_t sent, received;
  int64_t result;
};

static struct {
  struct wa__hostcall_area *area;
  uint32_t next_message, next_reply;
} device;

static inline int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/// Pauses in a wait that began at `start_ms`, and fails the test if it has gone on too long.
static inline void pause_since(int64_t start_ms) {
  if (now_ms() - start_ms > PATIENCE_MS)
    fail_msg("the host has not answered");
  usleep(10);
}

static inline void start_device(uint32_t slots) {
  wa__server_prepare();
  device.area = mmap(NULL, wa__server_area_bytes(), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(device.area != MAP_FAILED);
  device.next_message = device.next_reply = (uint32_t)WA__FIRST_TICKET;
  assert_int_equal(wa__server_start(device.area, slots, true), 0);
}

static inline void stop_device(void) {
  wa__server_stop();
  munmap(device.area, wa__server_area_bytes());
  device.area = NULL;
}

static inline uint64_t host_progress(void) {
  return __atomic_load_n(&device.area->progress, __ATOMIC_ACQUIRE);
}

/// Stores the words last to first, since the host must not rely on their order.
static inline void store_slot(struct wa__message_slot slot) {
  uint32_t slots = device.area->slots;
  uint32_t ticket = device.next_message++;
  for (int64_t start_ms = now_ms(); ticket - (uint32_t)host_progress() >= slots;)
    pause_since(start_ms);
  for (int i = 3; i >= 0; i--)
    __atomic_store_n(&device.area->messages[ticket % slots].word[i],
                     slot.word[i] | wa__lap(ticket, slots), __ATOMIC_RELEASE);
}

static inline void send_message(struct wa__message message, const char *input) {
  store_slot(wa__encode_message(&message));
  for (size_t at = 0; input && message.is_inline && at < message.input_size;) {
    struct wa__message_slot slot = {};
    for (int i = 0; i < WA__SLOT_BYTES && at < message.input_size; i++)
      slot.word[i / WA__WORD_BYTES] |= (uint64_t)(uint8_t)input[at++] << i % WA__WORD_BYTES * 8;
    store_slot(slot);
  }
}

static inline void send_about(const struct call *call, int service) {
  send_message((struct wa__message){.token = (uintptr_t)call, .service = service}, NULL);
}

static inline void print(int fd, const char *text) {
  send_message(
      (struct wa__message){
          .service = WA__SERVICE_PRINT, .target = fd, .input_size = strlen(text), .is_inline = 1},
      text);
}

static inline void start(struct call *call) {
  send_message((struct wa__message){.token = (uintptr_t)call,
                                    .argument = call->argument,
                                    .input_size = call->input_size,
                                    .output_size = call->output_size,
                                    .target = call->target,
                                    .service = call->service,
                                    .urgency = call->urgency,
                                    .input_skew = (uintptr_t)call->input % 16,
                                    .output_skew = (uintptr_t)call->output % 16,
                                    .is_inline = call->input_size <= 512},
               call->input);
}

static inline void take_reply(struct call *call) {
  call->has_reply = false;
  enum wa__reply_kind kind = wa__reply_kind(call->reply);
  if (kind == WA__REPLY_RESULT) {
    call->result = wa__reply_value(call->reply);
    call->ended = true;
    return;
  }
  char *block = device.area->staging + wa__reply_offset(call->reply);
  size_t bytes = wa__reply_length(call->reply);
  assert_true(block + bytes <= (char *)device.area + wa__server_area_bytes());
  bool fills = kind == WA__REPLY_FILL;
  char *buffer = fills ? (char *)call->input + call->sent : (char *)call->output + call->received;
  size_t *done = fills ? &call->sent : &call->received;
  assert_int_equal((uintptr_t)block % 16, (uintptr_t)buffer % 16);
  assert_in_range(bytes, 1, (fills ? call->input_size : call->output_size) - *done);
  memcpy(fills ? block : buffer, fills ? buffer : block, bytes);
  *done += bytes;
  send_about(call, WA__SERVICE_NEXT);
  call->ended = kind == WA__REPLY_DRAIN_LAST;
  call->result = (int64_t)call->received;
}

/// Delivers the next reply, and returns whether there was one.
static inline bool deliver(void) {
  uint32_t slots = device.area->slots;
  uint64_t lap = wa__lap(device.next_reply, slots);
  struct wa__reply_slot *slot = &device.area->replies[device.next_reply % slots];
  uint64_t reply = __atomic_load_n(&slot->word[1], __ATOMIC_ACQUIRE) ^ lap;
  uint64_t token = __atomic_load_n(&slot->word[0], __ATOMIC_ACQUIRE) ^ lap;
  if ((token | reply) & WA__LAP_BIT)
    return false;
  __atomic_store_n(&device.area->replies_taken, ++device.next_reply, __ATOMIC_RELEASE);
  struct call *call = (struct call *)token;
  assert_false(call->has_reply || call->ended);
  call->reply = reply;
  call->has_reply = true;
  if (!call->asleep)
    take_reply(call);
  return true;
}

static inline int64_t finish(struct call *call) {
  call->asleep = false;
  if (call->has_reply)
    take_reply(call);
  for (int64_t start_ms = now_ms(); !call->ended;)
    if (!deliver())
      pause_since(start_ms);
  return call->result;
}

static inline int64_t make(struct call call) {
  start(&call);
  return finish(&call);
}

#define CALL(name, ...) make((struct call){.service = WA__SERVICE_##name, __VA_ARGS__})
#define TEXT(text) .input = (text), .input_size = strlen(text)

/// Returns once the host has read every earlier message.
static inline void settle(void) { assert_int_equal(CALL(EMPTY, .argument = -7), -7); }

static inline int open_path(const char *path, int flags) {
  return (int)CALL(OPEN, TEXT(path), .argument = flags | (int64_t)0600 << 32);
}

#endif
