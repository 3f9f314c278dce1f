// The ways to finish.
// LINT: host
#include "test.h"

#include <poll.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

static void count_success(int result, void *context) {
  SUCCEEDS(result);
  count_call(context);
}

CASE(overlapping, poll_callback_and_descriptor) {
  struct gate *gate = mapped(sizeof *gate);
  uint32_t *word = device_words(1);
  uint32_t got = 0;
  int calls = 0;
  wa_job *job = wa_submit(
      SEQUENCE(wait_at(gate), fill_words(word, 1, 4), wa_op_download(&got, word, 4)), nullptr);
  SUCCEEDS(wa_job_notify(job, count_success, &calls));
  FAILS(wa_job_notify(job, count_success, &calls), -EEXIST, "callback");
  int epoll = epoll_create1(EPOLL_CLOEXEC);
  struct epoll_event event = {.events = EPOLLIN};
  SUCCEEDS(epoll_ctl(epoll, EPOLL_CTL_ADD, wa_job_fd(job), &event));

  FAILS(wa_job_poll(job, 0), -EBUSY, "not ended");
  int64_t start_ns = now_ns();
  CHECK_EQ(wa_job_poll(job, 20 * MILLISECOND), -EBUSY);
  CHECK(now_ns() - start_ns >= 20 * MILLISECOND);
  CHECK(epoll_wait(epoll, &event, 1, 0) == 0 && __atomic_load_n(&calls, __ATOMIC_RELAXED) == 0);
  open_gate(gate);
  CHECK_EQ(epoll_wait(epoll, &event, 1, PATIENCE_NS / MILLISECOND), 1);
  SUCCEEDS(wa_job_poll(job, 0));
  CHECK(got == 4 && reaches(&calls, 1));
  close(epoll);
  wa_job_release(job);
}

static void expect_refusal(int result, void *context) {
  FAILS(result, -ENODEV, "no device 99");
  count_call(context);
}

CASE(ordered, a_job_that_has_ended_still_tells) {
  int calls = 0;
  wa_job *job = wa_submit(nothing(), &(wa_policy){.device = 99});
  CHECK_EQ(poll(&(struct pollfd){wa_job_fd(job), POLLIN, 0}, 1, 0), 1);
  SUCCEEDS(wa_job_notify(job, expect_refusal, &calls));
  wa_job_release(job);
  CHECK(reaches(&calls, 1));
  FAILS(wa_job_wait(nullptr), -ENOMEM, "out of memory");
}

static void submit_again(int result, void *calls) {
  SUCCEEDS(result);
  int count = __atomic_load_n((int *)calls, __ATOMIC_RELAXED);
  if (count % 50 == 0)
    SUCCEEDS(wa_run(nothing(), nullptr));
  count_call(calls);
  if (count < 199) {
    wa_job *job = wa_submit(nothing(), nullptr);
    SUCCEEDS(wa_job_notify(job, submit_again, calls));
    wa_job_release(job);
  }
}

CASE(ordered, callbacks_may_submit_and_wait) {
  int calls = 0;
  usleep(150000); // The thread that calls back falls asleep.
  submit_again(0, &calls);
  CHECK(reaches(&calls, 200));
}

// Nobody waits for the earlier jobs, so only the library's thread would end them, and later.
CASE(ordered, downloads_on_a_stream_keep_their_order) {
  enum { JOBS = 4 };
  uint32_t *word = device_words(1);
  wa_policy policy = {.stream = stream_on(0)};
  static uint32_t each[JOBS];
  static uint32_t last;
  for (uint32_t round = 1; round <= 20; round++) {
    for (uint32_t i = 0; i < JOBS; i++)
      wa_job_release(
          wa_submit(SEQUENCE(fill_words(word, 1, (round * JOBS) + i),
                             wa_op_download(&each[i], word, 4), wa_op_download(&last, word, 4)),
                    &policy));
    SUCCEEDS(wa_run(SEQUENCE(fill_words(word, 1, round), wa_op_download(&last, word, 4)), &policy));
    for (uint32_t i = 0; i < JOBS; i++)
      CHECK_EQ(each[i], (round * JOBS) + i);
    usleep(3000);
    CHECK_EQ(last, round);
  }
}

CASE(overlapping, a_host_call_keeps_its_place) {
  struct gate *gate = mapped(sizeof *gate);
  int calls = 0;
  wa_job *job = wa_submit(SEQUENCE(wait_at(gate), wa_op_custom(queue_call, &calls)), nullptr);
  usleep(10000);
  CHECK_EQ(__atomic_load_n(&calls, __ATOMIC_RELAXED), 0);
  open_gate(gate);
  SUCCEEDS(finish(job));
  CHECK(reaches(&calls, 1));
}

static int64_t busy_ns(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (used.tv_sec * 1000 * MILLISECOND) + used.tv_nsec;
}

CASE(overlapping, long_waits_do_not_spin) {
  struct gate *gate = mapped(sizeof *gate);
  int calls = 0;
  wa_job *job = wa_submit(wait_at(gate), nullptr);
  SUCCEEDS(wa_job_notify(job, count_success, &calls));
  CHECK_EQ(wa_job_poll(job, 100 * MILLISECOND), -EBUSY);
  int64_t start_ns = busy_ns();
  CHECK_EQ(wa_job_poll(job, 600 * MILLISECOND), -EBUSY);
  int64_t used_ns = busy_ns() - start_ns;
  CHECK_EQ(used_ns < 300 * MILLISECOND ? 0 : used_ns, 0); // Any one thread that spun would use 600.
  open_gate(gate);
  SUCCEEDS(finish(job));
  CHECK(reaches(&calls, 1));
}
