// Devices, their streams and their events.
#include "ops/internal.h"
#include "program/session.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LOCK_TRIES = 1000, LOCK_SLEEP_NS = 20000 };

const struct wa__backend *wa__ops_backend;
struct wa__settings wa__ops_settings;

static _Alignas(64) bool is_locked;

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static struct wa__device_options options = {.progressed = wa__jobs_progressed};
static int device_count;
static struct wa__host_device *devices[WA__MAX_DEVICES]; // Each is released to any thread.

// Each launch takes it several times, so briefly that a mutex's own work would be most of the cost.
// A thread that has to sleep has met a holder that was preempted.
void wa__lock(void) {
  while (__atomic_exchange_n(&is_locked, true, __ATOMIC_ACQUIRE)) { // from wa__unlock()
    for (int tries = 0; __atomic_load_n(&is_locked, __ATOMIC_RELAXED); tries++) {
      if (tries < LOCK_TRIES)
        __builtin_ia32_pause();
      else
        nanosleep(&(struct timespec){.tv_nsec = LOCK_SLEEP_NS}, nullptr);
    }
  }
}

void wa__unlock(void) { __atomic_store_n(&is_locked, false, __ATOMIC_RELEASE); }

// Devices.

int wa_device_count(void) {
  pthread_mutex_lock(&opening);
  if (device_count <= 0) {
    int error = wa__read_settings(&wa__ops_settings);
    device_count = error ? error : wa__choose_backend(&wa__ops_settings, &options, nullptr);
    wa__ops_backend = wa__ops_settings.backend;
  }
  int count = device_count;
  pthread_mutex_unlock(&opening);
  return count;
}

static int open_device(int number) {
  struct wa__host_device *device = calloc(1, sizeof *device);
  if (!device)
    return wa__out_of_memory();
  device->number = number;
  int error = wa__ops_backend->open(&options, number, &device->native);
  for (int i = 0; !error && i < WA__POLICY_STREAMS; i++)
    error = wa__stream_create(device, false, &device->streams[i]);
  if (!error) {
    __atomic_store_n(&devices[number], device, __ATOMIC_RELEASE);
    return 0;
  }
  for (int i = 0; i < WA__POLICY_STREAMS; i++)
    wa_stream_release(device->streams[i]);
  free(device->native);
  free(device);
  return error;
}

static struct wa__host_device *opened(int number) {
  return number >= 0 && number < WA__MAX_DEVICES
             ? __atomic_load_n(&devices[number], __ATOMIC_ACQUIRE)
             : nullptr;
}

int wa__device_at(int number, struct wa__host_device **device) {
  if ((*device = opened(number)))
    return 0;
  int count = wa_device_count();
  if (count < 0)
    return count;
  if (number < 0 || number >= count)
    return wa__fail(-ENODEV, "there is no device %d: the last is %d%s", number, count - 1,
                    wa__ops_backend->is_gpu ? "" : ", and WA_CPU_DEVICES makes more");
  pthread_mutex_lock(&opening);
  int error = devices[number] ? 0 : open_device(number);
  *device = devices[number];
  pthread_mutex_unlock(&opening);
  return error;
}

int wa_device_describe(int device, wa_device_info *info) {
  struct wa__host_device *found = nullptr;
  int error = wa__device_at(device, &found);
  if (error)
    return error;
  wa__lock();
  *info = (wa_device_info){.is_gpu = wa__ops_backend->is_gpu,
                           .capability = found->native->capability,
                           .multiprocessors = found->native->multiprocessors,
                           .pool_bytes = found->pool_bytes,
                           .cached_bytes = found->cached_bytes};
  wa__unlock();
  static_assert(sizeof info->name == sizeof found->native->name);
  memcpy(info->name, found->native->name, sizeof info->name);
  return 0;
}

int wa__check_devices(void) {
  for (int number = 0; number < WA__MAX_DEVICES; number++) {
    struct wa__host_device *device = opened(number);
    if (device && wa__ops_backend->query(device->native, device->streams[0]->native) == -EIO)
      return -EIO;
  }
  return 0;
}

// A stream leaves the list with its last reference, so one that is in it can be retained.
bool wa__device_is_idle(struct wa__host_device *device) {
  bool is_idle = true;
  wa_stream *stream = nullptr;
  do {
    wa__lock();
    struct wa__link *link =
        wa__list_after(&device->own_streams, stream ? &stream->in_device : &device->own_streams);
    wa_stream *next = link && is_idle ? WA__OWNER(link, wa_stream, in_device) : nullptr;
    if (next)
      next->references++;
    wa__unlock();
    wa_stream_release(stream);
    stream = next;
    int state = stream ? wa__ops_backend->query(device->native, stream->native) : 0;
    is_idle &= state == 0 || state == -EIO;
  } while (stream);
  return is_idle;
}

// Streams.

static wa_stream *wrap(struct wa__host_device *device) {
  wa_stream *stream = calloc(1, sizeof *stream);
  if (stream) {
    stream->device = device;
    stream->references = 1;
  }
  return stream;
}

int wa__stream_create(struct wa__host_device *device, bool captures, wa_stream **stream) {
  wa_stream *made = wrap(device);
  int error =
      made ? wa__ops_backend->create_stream(device->native, &made->native) : wa__out_of_memory();
  if (!made || error) {
    free(made);
    return error;
  }
  made->captures = captures;
  wa__lock();
  if (!captures)
    wa__list_append(&device->own_streams, &made->in_device);
  wa__unlock();
  *stream = made;
  return 0;
}

int wa_stream_create(int device, wa_stream **stream) {
  struct wa__host_device *found = nullptr;
  *stream = nullptr;
  int error = wa__device_at(device, &found);
  return error ? error : wa__stream_create(found, false, stream);
}

int wa_stream_adopt(int device, void *handle, wa_stream **stream) {
  struct wa__host_device *found = nullptr;
  *stream = nullptr;
  int error = wa__device_at(device, &found);
  if (error)
    return error;
  if (!handle && !wa__ops_backend->is_gpu)
    return wa__fail(-EINVAL, "the CPU back end has no default stream to adopt");
  *stream = wrap(found);
  if (!*stream)
    return wa__out_of_memory();
  (*stream)->native = handle;
  (*stream)->is_adopted = true;
  return 0;
}

void *wa_stream_handle(const wa_stream *stream) { return stream->native; }
int wa_stream_device(const wa_stream *stream) { return stream->device->number; }

int wa_stream_call(wa_stream *stream, void (*function)(void *context), void *context) {
  if (!stream || !function)
    return wa__fail(-EINVAL, "wa_stream_call needs a stream and a function");
  return wa__ops_backend->call(stream->device->native, stream->native, function, context);
}

wa_stream *wa__stream_retain(wa_stream *stream) {
  wa__lock();
  stream->references++;
  wa__unlock();
  return stream;
}

void wa_stream_release(wa_stream *stream) {
  if (!stream)
    return;
  wa__lock();
  bool is_last = --stream->references == 0;
  if (is_last)
    wa__list_remove(&stream->in_device);
  wa__unlock();
  if (!is_last)
    return;
  if (!stream->is_adopted)
    wa__ops_backend->destroy_stream(stream->device->native, stream->native);
  free(stream);
}

// Events.

static int take_marker(struct wa__host_device *device, struct wa__marker **taken) {
  wa__lock();
  struct wa__marker *marker = *taken = device->spare_markers;
  if (marker)
    device->spare_markers = marker->next_spare;
  wa__unlock();
  if (marker)
    return 0;
  marker = malloc(sizeof *marker);
  if (!marker)
    return wa__out_of_memory();
  marker->device = device;
  int error = wa__ops_backend->create_event(device->native, &marker->event);
  if (error)
    free(marker);
  else
    *taken = marker;
  return error;
}

int wa__mark(wa_stream *stream, struct wa__marker **marker) {
  int error = take_marker(stream->device, marker);
  if (*marker)
    error = wa__ops_backend->record(stream->device->native, stream->native, (*marker)->event);
  if (error) {
    wa__marker_release(*marker);
    *marker = nullptr;
  }
  return error;
}

void wa__marker_release(struct wa__marker *marker) {
  if (!marker)
    return;
  wa__lock();
  marker->next_spare = marker->device->spare_markers;
  marker->device->spare_markers = marker;
  wa__unlock();
}
