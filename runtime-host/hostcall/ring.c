// The host's end of the two rings of each area. protocol.h describes them.
#include "op.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
  BATCH_SLOTS = 512,
  PREFETCH_SLOTS = 32,
  ANSWER_BATCH = 16,
  AREA_SHIFT = 56, // On the host, a token has the number of its area above this.
};

struct ring {
  struct wa__hostcall_area *area;
  uint32_t slots;
  uint32_t next_message;

  // The message whose inline input is arriving, if `input_slots` is not 0.
  struct wa__message message;
  uint32_t input_slots;
  char *input;
  size_t input_bytes, input_capacity;

  bool owes_direct; // to `message`, while it is being dispatched
  struct {
    uint64_t *word, value;
  } answers[ANSWER_BATCH];
  int answer_count;

  uint32_t next_reply;
  uint32_t replies_taken; // as last read from the area

  // Replies for which the ring has no room: at most one for each call that the device has made.
  struct wa__reply_slot *overflow;
  size_t overflow_first, overflow_end, overflow_capacity;
};

static struct ring rings[WA__MAX_AREAS];
static int ring_count;       // Releases each ring to the other threads.
static uint64_t print_state; // the upper half of each area's progress
static bool is_muted;

/// Loops with `ring`.
#define FOR_EACH_RING()                                                                            \
  for (struct ring *ring = rings; ring < rings + __atomic_load_n(&ring_count, __ATOMIC_ACQUIRE);   \
       ring++)

static _Alignas(128) uint32_t replies_published; // for wa__server_has_replies()

static void publish_progress(struct ring *ring) {
  // Releases the slots to wa__ring_send(), which may then write them again.
  __atomic_store_n(&ring->area->progress, print_state | ring->next_message, __ATOMIC_RELEASE);
}

static void add_ring(struct wa__hostcall_area *area, uint32_t slots) {
  uint32_t first = (uint32_t)WA__FIRST_TICKET;
  rings[ring_count] = (struct ring){.area = area,
                                    .slots = slots,
                                    .next_message = first,
                                    .next_reply = first,
                                    .replies_taken = first};
  area->slots = slots;
  area->progress = area->replies_taken = first;
  for (uint32_t ticket = first; ticket != first + slots; ticket++) {
    uint64_t stale = wa__lap(ticket, slots) ^ WA__LAP_BIT;
    area->messages[ticket & (slots - 1)] = (struct wa__message_slot){{stale, stale, stale, stale}};
    area->replies[ticket & (slots - 1)] = (struct wa__reply_slot){{stale, stale}};
  }
  memset(area->direct, 0, sizeof area->direct);
  __atomic_store_n(&ring_count, ring_count + 1, __ATOMIC_RELEASE);
}

void wa__ring_open(struct wa__hostcall_area *area, uint32_t slots) {
  print_state = 0;
  is_muted = false;
  replies_published = (uint32_t)WA__FIRST_TICKET;
  add_ring(area, slots);
}

int wa__server_add_area(struct wa__hostcall_area *area) {
  if (ring_count == WA__MAX_AREAS)
    return -ENOSPC;
  add_ring(area, rings[0].slots);
  return 0;
}

void wa__ring_close(void) {
  FOR_EACH_RING() {
    free(ring->input);
    free(ring->overflow);
  }
  ring_count = 0;
}

static void set_print_state(int shift, uint64_t mask, uint64_t value) {
  uint64_t state = (print_state & ~(mask << shift)) | (value << shift);
  if (state == print_state)
    return;
  print_state = state;
  FOR_EACH_RING() { publish_progress(ring); }
}

void wa__ring_hold_printing(int fd, bool hold) { set_print_state(32 + fd, 1, hold); }

void wa__ring_note_printing(int fd, int error) {
  if (fd == 1 || fd == 2)
    set_print_state(32 + (8 * fd), UINT8_MAX, (uint8_t)-error);
}

// Copies a slot if it is whole. Only the copy is used, so the device cannot change a word
// between its check and its use.
static bool copy_slot(const struct ring *ring, uint32_t ticket, struct wa__message_slot *copy) {
  const struct wa__message_slot *slot = &ring->area->messages[ticket & (ring->slots - 1)];
  uint64_t lap = wa__lap(ticket, ring->slots);
  uint64_t wrong = 0;
  for (int i = 0; i < 4; i++) {
    // Acquires a block that the device has filled, from the fence in serve_blocks().
    copy->word[i] = __atomic_load_n(&slot->word[i], __ATOMIC_ACQUIRE);
    wrong |= copy->word[i] ^ lap;
  }
  return !(wrong & WA__LAP_BIT);
}

static void begin_message(struct ring *ring, const struct wa__message_slot *slot) {
  ring->message = wa__decode_message(slot);
  if (ring->message.token)
    ring->message.token |= (uint64_t)(ring - rings) << AREA_SHIFT;
  ring->input_slots = 0;
  ring->input_bytes = 0;
  if (!ring->message.is_inline || ring->message.input_size > WA__MAX_INLINE_BYTES) {
    ring->message.is_inline = false;
    return;
  }
  ring->input_slots = wa__slots_for(ring->message.input_size);
  size_t room = (size_t)ring->input_slots * WA__SLOT_BYTES + 1; // words are stored whole
  if (room > ring->input_capacity) {
    free(ring->input);
    ring->input_capacity = room * 2;
    ring->input = malloc(ring->input_capacity);
    if (!ring->input)
      wa__server_die("no memory for a message from the device");
  }
}

// Returns whether the slot completes ring->message. Input that no message has announced is dropped.
static bool take_slot(struct ring *ring, const struct wa__message_slot *slot) {
  if (slot->word[2] & WA__HEADER_BIT) {
    begin_message(ring, slot);
    return ring->input_slots == 0;
  }
  if (ring->input_slots == 0)
    return false;
  for (int i = 0; i < 4; i++, ring->input_bytes += WA__WORD_BYTES)
    memcpy(ring->input + ring->input_bytes, &slot->word[i], sizeof slot->word[i]);
  return --ring->input_slots == 0;
}

static void store_answers(struct ring *ring) {
  // Releases a block to the fence in serve_blocks().
  for (int i = 0; i < ring->answer_count; i++)
    __atomic_store_n(ring->answers[i].word, ring->answers[i].value, __ATOMIC_RELEASE);
  ring->answer_count = 0;
}

// The device keeps reading these words, so each store would miss the cache, one after another. They
// are fetched now and stored a few at a time.
__attribute__((target("prfchw"))) static void answer_directly(struct ring *ring, uint64_t reply) {
  uint64_t *word = &ring->area->direct[ring->message.direct / 2];
  __builtin_prefetch(word, 1);
  ring->owes_direct = false;
  ring->answers[ring->answer_count].word = word;
  ring->answers[ring->answer_count].value = reply | (uint64_t)(ring->message.direct % 2) << 63;
  if (++ring->answer_count == ANSWER_BATCH)
    store_answers(ring);
}

static void read_batch(struct ring *ring) {
  struct wa__message_slot slot;
  int count = 0;
  while (count < BATCH_SLOTS && copy_slot(ring, ring->next_message, &slot)) {
    ring->next_message++;
    if (count++ > 0)
      __builtin_prefetch(
          &ring->area->messages[(ring->next_message + PREFETCH_SLOTS) & (ring->slots - 1)]);
    if (take_slot(ring, &slot)) {
      ring->owes_direct = ring->message.is_direct;
      wa__dispatch(&ring->message, ring->input);
      if (ring->owes_direct)
        answer_directly(ring, WA__DEFERRED);
      if (ring->message.service == WA__SERVICE_EXIT)
        break;
    }
  }
  store_answers(ring);
  if (count > 0)
    publish_progress(ring);
}

void wa__ring_read(void) {
  FOR_EACH_RING() { read_batch(ring); }
}

static uint32_t first_unread(const struct ring *ring) {
  return (uint32_t)__atomic_load_n(&ring->area->progress,
                                   __ATOMIC_ACQUIRE); // from publish_progress()
}

bool wa__ring_has_read(struct wa__output_mark *mark) {
  for (; mark->area < __atomic_load_n(&ring_count, __ATOMIC_ACQUIRE); mark->area++) {
    const struct ring *ring = &rings[mark->area];
    if (!mark->has_ticket) {
      mark->ticket = first_unread(ring);
      for (uint32_t left = ring->slots;
           left && copy_slot(ring, mark->ticket, &(struct wa__message_slot){}); left--)
        mark->ticket++;
    }
    mark->has_ticket = (int32_t)(mark->ticket - first_unread(ring)) > 0;
    if (mark->has_ticket)
      return false;
  }
  return true;
}

static void salvage(struct ring *ring) {
  for (uint32_t left = ring->slots; left > 0; left--, ring->next_message++) {
    struct wa__message_slot slot;
    if (!copy_slot(ring, ring->next_message, &slot))
      ring->input_slots = 0;
    else if (take_slot(ring, &slot) && ring->message.service == WA__SERVICE_PRINT)
      wa__dispatch(&ring->message, ring->input);
  }
}

void wa__ring_salvage(void) {
  FOR_EACH_RING() { salvage(ring); }
}

static bool has_room(struct ring *ring) {
  if (ring->next_reply - ring->replies_taken < ring->slots)
    return true;
  // Acquires the slots from react(). A value that is stale or wild is passed over.
  uint32_t taken = __atomic_load_n(&ring->area->replies_taken, __ATOMIC_ACQUIRE);
  if (ring->next_reply - taken >= ring->slots)
    return false;
  ring->replies_taken = taken;
  return true;
}

static void store_reply(struct ring *ring, struct wa__reply_slot reply) {
  struct wa__reply_slot *slot = &ring->area->replies[ring->next_reply & (ring->slots - 1)];
  uint64_t lap = wa__lap(ring->next_reply++, ring->slots);
  // Releases a block to the fence in react().
  __atomic_store_n(&slot->word[0], reply.word[0] | lap, __ATOMIC_RELEASE);
  __atomic_store_n(&slot->word[1], reply.word[1] | lap, __ATOMIC_RELEASE);
}

static void hold_reply(struct ring *ring, struct wa__reply_slot reply) {
  if (ring->overflow_end == ring->overflow_capacity) {
    size_t held = ring->overflow_end - ring->overflow_first;
    size_t capacity = held * 2 + 1024;
    struct wa__reply_slot *moved = malloc(capacity * sizeof *moved);
    if (!moved)
      wa__server_die("no memory for replies to the device");
    if (held)
      memcpy(moved, ring->overflow + ring->overflow_first, held * sizeof *moved);
    free(ring->overflow);
    ring->overflow = moved;
    ring->overflow_first = 0;
    ring->overflow_end = held;
    ring->overflow_capacity = capacity;
  }
  ring->overflow[ring->overflow_end++] = reply;
}

void wa__ring_reply(uint64_t token, enum wa__reply_kind kind, int64_t value) {
  if (!token || is_muted)
    return;
  struct ring *ring = &rings[token >> AREA_SHIFT];
  struct wa__reply_slot reply = {
      {token % (UINT64_C(1) << AREA_SHIFT), wa__encode_reply(kind, value)}};
  if (kind == WA__REPLY_RESULT && wa__reply_value(reply.word[1]) != value)
    reply.word[1] = wa__encode_reply(kind, -EOVERFLOW);
  if (ring->owes_direct && token == ring->message.token)
    answer_directly(ring, reply.word[1]);
  else if (ring->overflow_first == ring->overflow_end && has_room(ring))
    store_reply(ring, reply);
  else
    hold_reply(ring, reply);
}

void wa__ring_mute(void) { is_muted = true; }

uint32_t wa__ring_publish(void) {
  uint32_t traffic = 0;
  FOR_EACH_RING() {
    while (ring->overflow_first < ring->overflow_end && has_room(ring))
      store_reply(ring, ring->overflow[ring->overflow_first++]);
    traffic += ring->next_message + ring->next_reply;
  }
  // For sleep_while_idle() in drive.c, whose fence pairs with that in on_traffic().
  if (__atomic_load_n(&replies_published, __ATOMIC_RELAXED) != rings[0].next_reply)
    __atomic_store_n(&replies_published, rings[0].next_reply, __ATOMIC_SEQ_CST);
  return traffic;
}

bool wa__server_has_replies(void) {
  uint32_t taken = __atomic_load_n(&rings[0].area->replies_taken, __ATOMIC_RELAXED);
  return (int32_t)(__atomic_load_n(&replies_published, __ATOMIC_SEQ_CST) - taken) > 0;
}
