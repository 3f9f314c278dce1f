// LINT: host
#include "test.h"

enum { COUNT = 300, BYTES = COUNT * 4 };

struct step {
  wa_buffer *input;
  uint32_t factor;
};

static wa_op *write_into(wa_value output, void *context) {
  const struct step *step = context;
  return SEQUENCE(
      affine(wa_buffer_data(output.buffer), wa_buffer_data(step->input), COUNT, step->factor, 1),
      wa_op_value(output));
}

// Gives a new buffer of input * factor + 1.
static wa_op *take_step(wa_value input, void *context) {
  struct step *step = context;
  step->input = input.buffer;
  return wa_op_then(wa_op_allocate(WA_MEMORY_DEVICE, BYTES), write_into, step);
}

static wa_op *add_up(wa_value pair, void *) {
  return SEQUENCE(
      accumulate(wa_buffer_data(pair.items[0].buffer), wa_buffer_data(pair.items[1].buffer), COUNT),
      wa_op_value(pair.items[0]));
}

CASE(ordered, replays_follow_their_input) {
  wa_buffer *input = nullptr;
  SUCCEEDS(wa_buffer_create(0, WA_MEMORY_DEVICE, BYTES, &input));
  struct step steps[] = {{.factor = 2}, {.factor = 3}, {.factor = 5}};
  wa_op *first = wa_op_then(wa_op_value((wa_value){.buffer = input}), take_step, &steps[0]);
  wa_op *left = wa_op_then(wa_op_share(first), take_step, &steps[1]);
  wa_graph *graph = nullptr;
  SUCCEEDS(wa_graph_capture(
      wa_op_then(ZIP(left, wa_op_then(first, take_step, &steps[2])), add_up, nullptr), 0, &graph));
  void *output = wa_buffer_data(wa_graph_value(graph).buffer);
  for (uint32_t x = 0; x < 6; x++) {
    wa_job *job = wa_submit(
        SEQUENCE(fill_words(wa_buffer_data(input), COUNT, x), wa_op_replay(graph)), nullptr);
    SUCCEEDS(wa_job_wait(job));
    CHECK(wa_buffer_data(wa_job_value(job).buffer) == output);
    CHECK_EQ(count_wrong(output, COUNT, (((2 * x) + 1) * 8) + 2, 0), 0);
    wa_job_release(job);
  }
  wa_graph_release(graph);
  wa_buffer_release(input);
}

CASE(ordered, scratch_is_reused_but_inputs_are_not) {
  SUCCEEDS(wa_device_trim(0));
  wa_job *job = wa_submit(wa_op_zeros(BYTES), nullptr);
  SUCCEEDS(wa_job_wait(job));
  wa_op *op = wa_op_value(wa_job_value(job));
  wa_job_release(job);
  uint64_t one_buffer = describe(0).pool_bytes;
  struct step step = {.factor = 1};
  for (int i = 0; i < 20; i++)
    op = wa_op_then(op, take_step, &step);
  wa_graph *graph = nullptr;
  SUCCEEDS(wa_graph_capture(op, 0, &graph));
  CHECK_EQ(describe(0).pool_bytes, 3 * one_buffer);
  for (int i = 0; i < 3; i++) {
    SUCCEEDS(wa_run(wa_op_replay(graph), nullptr));
    CHECK_EQ(count_wrong(wa_buffer_data(wa_graph_value(graph).buffer), COUNT, 20, 0), 0);
  }
  wa_graph_release(graph);
}

CASE(ordered, capture_runs_nothing_and_replays_take_turns) {
  uint32_t *words = device_words(2);
  uint32_t *pinned = memory_on(0, WA_MEMORY_PINNED, 4);
  int calls = 0;
  wa_graph *graph = nullptr;
  SUCCEEDS(
      wa_graph_capture(SEQUENCE(affine(words + 1, words, 1, 1, 1), delay(MILLISECOND),
                                wa_op_copy(words, words + 1, 4), wa_op_download(pinned, words, 4),
                                wa_op_custom(queue_call, &calls)),
                       0, &graph));
  CHECK(count_wrong(words, 2, 0, 0) == 0 && calls == 0);
  wa_job *jobs[8];
  for (int i = 0; i < 8; i++)
    jobs[i] = wa_submit(wa_op_replay(graph), nullptr);
  wa_graph_release(graph);
  for (int i = 0; i < 8; i++)
    SUCCEEDS(finish(jobs[i]));
  CHECK(*pinned == 8 && reaches(&calls, 8));
}

static int submit_here(wa_stream *stream, void *) {
  return wa_run(nothing(), &(wa_policy){.stream = stream});
}

CASE(ordered, what_a_graph_cannot_hold) {
  uint32_t *word = device_words(1);
  wa_graph *empty = nullptr;
  wa_graph *graph = nullptr;
  SUCCEEDS(wa_graph_capture(wa_op_sequence(nullptr, 0), 0, &empty));
  SUCCEEDS(wa_run(wa_op_replay(empty), nullptr));
  FAILS(wa_graph_capture(wa_op_replay(empty), 0, &graph), -ENOTSUP, "replay of another");
  FAILS(wa_graph_capture(ZIP(wa_op_zeros(4), SEQUENCE(nothing(), wa_op_upload(word, "abc", 4))), 0,
                         &graph),
        -ENOTSUP, "pinned buffer");
  FAILS(wa_graph_capture(wa_op_on(nothing(), nullptr), 0, &graph), -ENOTSUP, "wa_op_on");
  FAILS(wa_graph_capture(wa_op_custom(submit_here, nullptr), 0, &graph), -ENOTSUP, "is capturing");
  FAILS(wa_graph_capture(nothing(), 99, &graph), -ENODEV, "no device");
  FAILS(wa_run(wa_op_replay(graph), nullptr), -EINVAL, "null");
  wa_graph_release(empty);
}

CASE(ordered, shared_operations_and_graphs) {
  uint32_t *words = device_words(2);
  wa_op *before = SEQUENCE(delay(20 * MILLISECOND), affine(words, words, 1, 1, 3));
  wa_op *inside = wa_op_copy(words + 1, words, 4);
  wa_job_release(wa_submit(wa_op_share(before), nullptr));
  wa_graph *graph = nullptr;
  SUCCEEDS(wa_graph_capture(SEQUENCE(before, wa_op_share(inside)), 0, &graph));
  SUCCEEDS(wa_run(SEQUENCE(wa_op_replay(graph), wa_op_replay(graph)), nullptr));
  CHECK_EQ(count_wrong(words, 2, 3, 0), 0);
  FAILS(wa_run(inside, nullptr), -EINVAL, "only as a part of a graph");
  wa_graph_release(graph);
}
