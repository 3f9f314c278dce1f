// The launches of host/op.c, by raw calls of the driver. As there, jobs take turns on four streams.
// FLAGS: -lcuda
#include "op.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>

#define REQUIRE(call) require((call) == 0, #call)

__global__ void empty() {}

__global__ void step(uint32_t *Word, uint32_t Index) { *Word = OP_STEP(*Word, Index); }

static CUfunction Empty, Step;
static CUstream Streams[4], Stream;
static CUdeviceptr Word;

static void require(bool Condition, const char *What) {
  if (!Condition) {
    fprintf(stderr, "op.peer: failed: %s\n", What);
    exit(1);
  }
}

// The time of one call of Work and a wait for it, in the fastest of several batches.
template <typename F> static double measureUs(int Batches, int Calls, uint32_t Want, F Work) {
  using Clock = std::chrono::steady_clock;
  double Best = 1e300;
  for (int Batch = 0; Batch < Batches; Batch++) {
    REQUIRE(cuMemsetD32Async(Word, 0, 1, Stream));
    REQUIRE(cuStreamSynchronize(Stream));
    Clock::time_point Start = Clock::now();
    for (int Call = 0; Call < Calls; Call++) {
      Stream = Streams[(Batch + Call) % 4];
      Work();
      REQUIRE(cuStreamSynchronize(Stream));
    }
    Best = std::min(Best, std::chrono::duration<double, std::micro>(Clock::now() - Start).count());
  }
  uint32_t Got = 0;
  REQUIRE(cuMemcpyDtoH(&Got, Word, sizeof Got));
  require(Got == Want, "the check of the result");
  return Best / Calls;
}

static void measureAwait() {
  double Us = measureUs(REPEATS, ROUND_TRIPS, 0, [] {
    REQUIRE(cuLaunchKernel(Empty, 1, 1, 1, 1, 1, 1, 0, Stream, nullptr, nullptr));
  });
  printf("peer op.await %.3f us cuLaunchKernel and cuStreamSynchronize\n", Us);
}

static void measureChain() {
  double Us = measureUs(CHAINS, 1, word_after(1, CHAIN_LAUNCHES), [] {
    for (uint32_t Index = 0; Index < CHAIN_LAUNCHES; Index++) {
      void *Arguments[] = {&Word, &Index};
      REQUIRE(cuLaunchKernel(Step, 1, 1, 1, 1, 1, 1, 0, Stream, Arguments, nullptr));
    }
  });
  printf("peer op.chain %.1f us the same by cuLaunchKernel\n", Us);
}

static double measureReplayUs() {
  CUgraph Graph;
  REQUIRE(cuGraphCreate(&Graph, 0));
  CUgraphNode Last = nullptr;
  for (uint32_t Index = 0; Index < GRAPH_NODES; Index++) {
    void *Arguments[] = {&Word, &Index};
    CUDA_KERNEL_NODE_PARAMS Launch = {};
    Launch.func = Step;
    Launch.gridDimX = Launch.gridDimY = Launch.gridDimZ = 1;
    Launch.blockDimX = Launch.blockDimY = Launch.blockDimZ = 1;
    Launch.kernelParams = Arguments;
    CUgraphNode Before = Last;
    REQUIRE(
        cuGraphAddKernelNode(&Last, Graph, Before ? &Before : nullptr, Before ? 1 : 0, &Launch));
  }
  CUgraphExec Executable;
  REQUIRE(cuGraphInstantiateWithFlags(&Executable, Graph, 0));
  double Us = measureUs(REPEATS, REPLAYS, word_after(REPLAYS, GRAPH_NODES),
                        [&] { REQUIRE(cuGraphLaunch(Executable, Stream)); });
  REQUIRE(cuGraphExecDestroy(Executable));
  REQUIRE(cuGraphDestroy(Graph));
  return Us;
}

static void measureGraph() {
  CUdeviceptr First = Word;
  double Best = 1e300;
  for (int Place = 0; Place < PLACES; Place++, Word += PLACE_BYTES)
    Best = std::min(Best, measureReplayUs());
  Word = First;
  printf("peer op.graph %.2f us a graph built by cuGraphAddKernelNode\n", Best);
}

int main(int Count, char **Rows) {
  REQUIRE(cudaFree(nullptr)); // Makes the primary context current.
  REQUIRE(cudaGetFuncBySymbol(&Empty, (const void *)empty));
  REQUIRE(cudaGetFuncBySymbol(&Step, (const void *)step));
  for (CUstream &Each : Streams)
    REQUIRE(cuStreamCreate(&Each, CU_STREAM_NON_BLOCKING));
  Stream = Streams[0];
  REQUIRE(cuMemAlloc(&Word, PLACES * PLACE_BYTES));
  for (int I = 1; I < Count; I++) {
    if (!strcmp(Rows[I], "op.await"))
      measureAwait();
    if (!strcmp(Rows[I], "op.chain"))
      measureChain();
    if (!strcmp(Rows[I], "op.graph"))
      measureGraph();
  }
}
