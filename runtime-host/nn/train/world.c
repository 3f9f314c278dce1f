// Loads the MPI library of the launcher that started the process, so that neither building nor
// running needs one. MPI has two binary interfaces: in MPICH's, handles are fixed integers, and in
// Open MPI's, the addresses of its variables. Either kind travels in one register.
#include "nn/train/world.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <warpasync/host.h>

typedef intptr_t handle;

enum { MOST_ITEMS = 1 << 28, THREAD_SERIALIZED = 2 };

static const struct launcher {
  const char *size, *local_rank; ///< Variables that it sets.
  const char *libraries[2];
} launchers[] = {
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", {"libmpi.so.40", "libmpi.so"}},
    {"PMI_SIZE", "MPI_LOCALRANKID", {"libmpich.so.12", "libmpi.so.12"}},
};

static struct {
  int (*Initialized)(int *is);
  int (*Init_thread)(int *argc, char ***argv, int wanted, int *given);
  int (*Finalize)(void);
  int (*Comm_rank)(handle group, int *rank);
  int (*Comm_size)(handle group, int *size);
  int (*Allreduce)(handle from, void *to, int count, handle type, handle how, handle group);
  int (*Bcast)(void *data, int count, handle type, int root, handle group);
  handle everyone, floats, bytes, sum, in_place;
} mpi;

static struct wa__world joined = {.ranks = 1};
static int join_result;
static char join_message[512];

static int check(const char *call, int code) {
  return code ? wa_fail(-EIO, "%s failed with the code %d", call, code) : 0;
}

static bool find_symbols(void *library) {
#define FIND(name) (mpi.name = dlsym(library, "MPI_" #name))
  mpi.everyone = (handle)dlsym(library, "ompi_mpi_comm_world");
  bool is_open_mpi = mpi.everyone;
  mpi.everyone = is_open_mpi ? mpi.everyone : 0x44000000;
  mpi.floats = is_open_mpi ? (handle)dlsym(library, "ompi_mpi_float") : 0x4c00040a;
  mpi.bytes = is_open_mpi ? (handle)dlsym(library, "ompi_mpi_byte") : 0x4c00010d;
  mpi.sum = is_open_mpi ? (handle)dlsym(library, "ompi_mpi_op_sum") : 0x58000003;
  mpi.in_place = is_open_mpi ? 1 : -1;
  return FIND(Initialized) && FIND(Init_thread) && FIND(Finalize) && FIND(Comm_rank) &&
         FIND(Comm_size) && FIND(Allreduce) && FIND(Bcast);
#undef FIND
}

/// A rank that fails must not wait for the others. Its launcher then ends them.
static void leave(int status, void *) {
  if (status == 0)
    mpi.Finalize();
}

static int number_in(const char *variable) {
  const char *text = getenv(variable);
  long number = text ? strtol(text, nullptr, 10) : 0;
  return number > 0 && number <= INT32_MAX ? (int)number : 0;
}

static int join(const struct launcher *launcher) {
  const char *chosen = getenv("WA_MPI_LIBRARY");
  chosen = chosen && *chosen ? chosen : nullptr;
  const char *name = chosen ? chosen : launcher->libraries[0];
  void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL); // Its plugins need its symbols.
  if (!library && !chosen)
    library = dlopen(launcher->libraries[1], RTLD_NOW | RTLD_GLOBAL);
  if (!library || !find_symbols(library))
    return wa_fail(-ENOTSUP, "this is one of %d ranks, but %s cannot be loaded: %s; %s",
                   number_in(launcher->size), name, dlerror(), "WA_MPI_LIBRARY can name another");
  int was_started = 0;
  int result = check("MPI_Initialized", mpi.Initialized(&was_started));
  if (result == 0 && !was_started) {
    result =
        check("MPI_Init_thread", mpi.Init_thread(nullptr, nullptr, THREAD_SERIALIZED, &(int){}));
    if (result == 0)
      on_exit(leave, nullptr);
  }
  if (result == 0)
    result = check("MPI_Comm_rank", mpi.Comm_rank(mpi.everyone, &joined.rank));
  if (result == 0)
    result = check("MPI_Comm_size", mpi.Comm_size(mpi.everyone, &joined.ranks));
  if (result == 0 && joined.ranks != number_in(launcher->size))
    return wa_fail(-ENOTSUP, "mpirun started %d ranks, but %s sees %d; is it another MPI's?",
                   number_in(launcher->size), name, joined.ranks);
  joined.local_rank = number_in(launcher->local_rank);
  return result;
}

static void join_once(void) {
  for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
    if (number_in(launchers[i].size) > 1) {
      join_result = join(&launchers[i]);
      snprintf(join_message, sizeof join_message, "%s", wa_last_error());
      return;
    }
  }
}

int wa__world_join(struct wa__world *world) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, join_once);
  *world = joined;
  return join_result ? wa_fail(join_result, "%s", join_message) : 0;
}

static int next_count(size_t left) { return left < MOST_ITEMS ? (int)left : MOST_ITEMS; }

int wa__world_sum(const struct wa__world *world, float *numbers, size_t count) {
  int code = 0;
  for (size_t done = 0; world->ranks > 1 && done < count && !code; done += MOST_ITEMS)
    code = mpi.Allreduce(mpi.in_place, numbers + done, next_count(count - done), mpi.floats,
                         mpi.sum, mpi.everyone);
  return check("MPI_Allreduce", code);
}

int wa__world_share(const struct wa__world *world, void *data, size_t bytes) {
  int code = 0;
  for (size_t done = 0; world->ranks > 1 && done < bytes && !code; done += MOST_ITEMS)
    code = mpi.Bcast((char *)data + done, next_count(bytes - done), mpi.bytes, 0, mpi.everyone);
  return check("MPI_Bcast", code);
}

int wa__world_agree(const struct wa__world *world, int result) {
  if (world->ranks == 1)
    return result;
  struct {
    int result;
    char message[1020];
  } verdict = {result, ""};
  if (result < 0)
    snprintf(verdict.message, sizeof verdict.message, "%s", wa_last_error());
  result = wa__world_share(world, &verdict, sizeof verdict);
  return result == 0 && verdict.result < 0 ? wa_fail(verdict.result, "%s", verdict.message)
                                           : result;
}
