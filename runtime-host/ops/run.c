// Walks an operation, and chooses and orders its streams.
//
// Each operation is its own frame of the walk, so the depth is not bounded by a stack.
#include "ops/internal.h"

#include <stdlib.h>
#include <string.h>

bool wa__run_check(struct wa__run *run, int error) {
  if (error && !run->error) {
    run->error = error;
    run->message = strdup(wa__last_error());
  }
  return !run->error;
}

// Streams.

static int hold_stream(struct wa__run *run, wa_stream *stream) {
  if (stream->captures)
    return wa__fail(-ENOTSUP, "the stream is capturing a graph, and takes no other operations");
  int error = 0;
  wa__lock();
  if (stream->last_holder != run->holdings.id &&
      !(error = wa__holdings_add(&run->holdings, WA__HELD_STREAM, stream))) {
    stream->references++;
    stream->last_holder = run->holdings.id;
  }
  wa__unlock();
  return error;
}

static int ask_policy(struct wa__run *run, const wa_policy *policy, wa_stream **stream) {
  wa_stream *chosen = policy->choose ? policy->choose(policy->context) : policy->stream;
  int error = chosen ? hold_stream(run, chosen) : wa__fail(-EINVAL, "the policy chose no stream");
  if (!error)
    *stream = chosen;
  return error;
}

int wa__first_stream(struct wa__run *run, struct wa__placement *placement, wa_stream **stream) {
  if (placement->policy.choose || placement->policy.stream)
    return ask_policy(run, &placement->policy, stream);
  struct wa__host_device *device = nullptr;
  int error = wa__device_at(placement->policy.device, &device);
  if (error)
    return error;
  placement->streams = device->streams;
  placement->first = __atomic_fetch_add(&device->turn, 1, __ATOMIC_RELAXED) % WA__JOB_STREAMS;
  *stream = device->streams[placement->first];
  return 0;
}

// First those that jobs do not start on, then the other jobs', and last this job's own.
static wa_stream *next_in_turn(struct wa__placement *placement) {
  uint32_t turn = (placement->turn++ + WA__JOB_STREAMS) % WA__POLICY_STREAMS;
  return placement
      ->streams[turn < WA__JOB_STREAMS ? (placement->first + turn + 1) % WA__JOB_STREAMS : turn];
}

int wa__branch_stream(struct wa__run *run, size_t branch, wa_stream **stream) {
  if (!run->placement->streams)
    return ask_policy(run, &run->placement->policy, stream);
  *stream = next_in_turn(run->placement);
  if (*stream == run->stream && branch < WA__POLICY_STREAMS)
    *stream = next_in_turn(run->placement);
  return 0;
}

int wa__follow(struct wa__run *run, wa_stream *stream, const struct wa__marker *marker) {
  run->spans_devices |= marker->device != stream->device;
  return wa__ops_backend->wait(stream->device->native, stream->native, marker->event);
}

void wa__join(struct wa__run *run, wa_stream *other) {
  if (other == run->stream)
    return;
  struct wa__marker *marker = nullptr;
  int error = wa__mark(other, &marker);
  if (!error)
    error = wa__follow(run, run->stream, marker);
  wa__marker_release(marker);
  run->has_strays |= error != 0;
  wa__run_check(run, error);
}

// Shared operations.

static pthread_mutex_t sharing = PTHREAD_MUTEX_INITIALIZER; // Guards the state of each.
static pthread_cond_t published = PTHREAD_COND_INITIALIZER;

// Returns whether it is this run's to queue. If not, another has, or this thread is still at it.
static bool claim(wa_op *op) {
  pthread_mutex_lock(&sharing);
  while (op->state == WA__OP_RUNNING && !pthread_equal(op->thread, pthread_self()))
    pthread_cond_wait(&published, &sharing);
  bool is_new = op->state == WA__OP_NEW;
  if (is_new) {
    op->state = WA__OP_RUNNING;
    op->thread = pthread_self();
  }
  pthread_mutex_unlock(&sharing);
  return is_new;
}

static void publish(wa_op *op, struct wa__run *run) {
  if (!run->error)
    wa__run_check(run, wa__mark(run->stream, &op->marker));
  free(op->message);
  op->message = run->message ? strdup(run->message) : nullptr;
  op->error = run->error;
  wa__value_release(&op->value);
  op->value = wa__value_retain(run->value);
  op->capture = run->captures ? run->holdings.id : 0;
  pthread_mutex_lock(&sharing);
  op->state = WA__OP_QUEUED;
  pthread_cond_broadcast(&published);
  pthread_mutex_unlock(&sharing);
}

static int query_marker(void *context) {
  const struct wa__marker *marker = context;
  return wa__ops_backend->query_event(marker->device->native, marker->event);
}

static int follow_shared(const wa_op *op, struct wa__run *run) {
  if (op->state == WA__OP_RUNNING)
    return wa__fail(-EDEADLK, "a shared operation is a part of itself");
  if (op->error)
    return wa__fail(op->error, "%s", op->message ? op->message : "out of memory");
  if (op->capture && op->capture != run->holdings.id)
    return wa__fail(
        -EINVAL, "a shared operation ran only as a part of a graph; submit it before the capture");
  if (run->captures && !op->capture) // A graph cannot wait for work outside it.
    return wa__poll_until(query_marker, op->marker, INT64_MAX);
  return wa__follow(run, run->stream, op->marker);
}

// The walk.

// Returns whether `op` has to advance. Otherwise its result is in `run`.
static bool enter(wa_op *op, struct wa__run *run) {
  wa__value_release(&run->value);
  if (!op)
    return wa__run_check(run, wa__out_of_memory()), false;
  if (run->error)
    return false;
  if (op->is_shared && !claim(op)) {
    if (wa__run_check(run, follow_shared(op, run)))
      run->value = wa__value_retain(op->value);
    return false;
  }
  for (size_t i = 0; !run->error && i < op->buffer_count; i++)
    wa__run_check(run, wa__hold_buffer(run, op->buffers[i]));
  return true;
}

void wa__run_op(struct wa__run *run, wa_op *op) {
  if (!enter(op, run)) {
    wa_op_release(op);
    return;
  }
  op->parent = nullptr;
  for (wa_op *current = op; current;) {
    wa_op *operand = current->steps == 0 && run->error ? nullptr : current->advance(current, run);
    current->steps++;
    if (operand && enter(operand, run)) {
      operand->parent = current;
      current = operand;
    } else if (operand) {
      wa_op_release(operand);
    } else {
      wa_op *finished = current;
      current = current->parent;
      if (run->error)
        wa__value_release(&run->value);
      if (finished->is_shared)
        publish(finished, run);
      wa_op_release(finished);
    }
  }
}
