// The peers of the applications, which app.sh runs. Each also checks ours, whose output is its
// input.
// FLAGS: -use_fast_math -lcusparse
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <curand_kernel.h>
#include <cusparse.h>
#include <numeric>
#include <vector>

#define REQUIRE(call) require((call) == 0, #call)

constexpr int REPEATS = 7, THREADS = 256;
constexpr unsigned ALL = ~0U;

static void require(bool ok, const char *what) {
  if (!ok) {
    fprintf(stderr, "app.peer: failed: %s\n", what);
    exit(1);
  }
}

template <typename F> static double best_ms(F work) {
  using Clock = std::chrono::steady_clock;
  double best = INFINITY;
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    REQUIRE(cudaDeviceSynchronize());
    Clock::time_point start = Clock::now();
    work();
    best = std::min(best, std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  return best;
}

template <typename T> static T *zeros(size_t count) {
  T *memory;
  REQUIRE(cudaMalloc(&memory, count * sizeof(T)));
  REQUIRE(cudaMemset(memory, 0, count * sizeof(T)));
  return memory;
}

template <typename T> static std::vector<T> download(const T *from, size_t count) {
  std::vector<T> values(count);
  REQUIRE(cudaMemcpy(values.data(), from, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

// The quickest way for a host loop to read a result: through pinned memory.
template <typename T> static T fetch(const T *from) {
  static T *pinned;
  if (!pinned)
    REQUIRE(cudaMallocHost(&pinned, sizeof(T)));
  REQUIRE(cudaMemcpy(pinned, from, sizeof(T), cudaMemcpyDeviceToHost));
  return *pinned;
}

static unsigned blocks_for(size_t count) { return (count + THREADS - 1) / THREADS; }
__device__ static unsigned thread_index() { return blockIdx.x * THREADS + threadIdx.x; }

// Adds the sums of a warp's `a` and `b` to `totals`.
template <typename T> __device__ static void add_up(double2 *totals, T a, T b) {
  for (int step = 16; step; step /= 2) {
    a += __shfl_xor_sync(ALL, a, step);
    b += __shfl_xor_sync(ALL, b, step);
  }
  if (threadIdx.x % 32 == 0) {
    atomicAdd(&totals->x, (double)a);
    atomicAdd(&totals->y, (double)b);
  }
}

// A call at the money: spot and strike 100, rate 0.05, volatility 0.2, one year.

constexpr int PATHS_PER_THREAD = 1024, PATH_THREADS = 30518 * 32;

__global__ void price(uint64_t seed, float drift, float spread, float strike, double2 *totals) {
  if (thread_index() >= PATH_THREADS)
    return;
  curandStatePhilox4_32_10_t state;
  curand_init(seed, thread_index(), 0, &state);
  float sum = 0, squares = 0;
#pragma unroll 4
  for (int i = 0; i < PATHS_PER_THREAD; i += 4) {
    float4 draw = curand_normal4(&state);
    for (float normal : {draw.x, draw.y, draw.z, draw.w}) {
      float payoff = fmaxf(exp2f(drift + spread * normal) - strike, 0);
      sum += payoff;
      squares += payoff * payoff;
    }
  }
  add_up(totals, sum, squares);
}

static void measure_monte_carlo() {
  double2 *totals = zeros<double2>(1), got;
  double ms = best_ms([&] {
    REQUIRE(cudaMemsetAsync(totals, 0, sizeof *totals));
    price<<<blocks_for(PATH_THREADS), THREADS>>>(0, -0.02 * M_LOG2E, 0.2 * M_LOG2E, exp(-0.05),
                                                 totals);
    got = fetch(totals);
  });
  // The formula gives 10.450584, and a billion paths have a deviation of 0.00047.
  double paths = (double)PATH_THREADS * PATHS_PER_THREAD, ours, our_paths;
  require(fabs(100 * got.x / paths - 10.450584) < 0.002, "the peer's price");
  require(scanf("%lf +- %*f from %lf", &ours, &our_paths) == 2 && our_paths == paths &&
              fabs(ours - 10.450584) < 0.002,
          "our price");
  printf("peer app.montecarlo %.3f ms CUDA C with cuRAND's Philox and fast maths\n", ms);
}

// The square roots of 1 to 2^20.

constexpr int ROOTS = 1 << 20;
__constant__ double coefficients[16] = {0, 0, 1};

__global__ void evaluate(const double *targets, double *roots, double2 *tangents, int terms,
                         bool is_first) {
  unsigned i = thread_index();
  double x = is_first ? roots[i] = 1 : roots[i], y = targets[i];
  double value = coefficients[--terms], slope = 0;
  while (terms-- > 0) {
    slope = slope * x + value;
    value = value * x + coefficients[terms];
  }
  tangents[i] = {fabs(value - y) <= 0x1p-52 * fabs(y) ? 0 : value - y, slope};
}

__global__ void advance(double *roots, const double2 *tangents, int step, int *last_move) {
  double2 tangent = tangents[thread_index()];
  double change = tangent.x == 0 ? 0 : tangent.x / tangent.y, x = roots[thread_index()] -= change;
  if (__syncthreads_or(fabs(change) > 1e-12 * fabs(x)) && threadIdx.x == 0)
    *last_move = step;
}

static void measure_pipeline() {
  std::vector<double> numbers(ROOTS);
  std::iota(numbers.begin(), numbers.end(), 1);
  double *targets = zeros<double>(ROOTS), *roots = zeros<double>(ROOTS);
  double2 *tangents = zeros<double2>(ROOTS);
  int *last_move = zeros<int>(1);
  REQUIRE(cudaMemcpy(targets, numbers.data(), ROOTS * sizeof(double), cudaMemcpyHostToDevice));
  double ms = best_ms([&] {
    for (int step = 1; step == 1 || fetch(last_move) == step - 1; step++) {
      evaluate<<<blocks_for(ROOTS), THREADS>>>(targets, roots, tangents, 3, step == 1);
      advance<<<blocks_for(ROOTS), THREADS>>>(roots, tangents, step, last_move);
    }
  });
  std::vector<double> got = download(roots, ROOTS);
  for (int i = 0; i < ROOTS; i++) {
    double want = sqrt(numbers[i]), ours;
    require(fabs(got[i] - want) < 1e-14 * want, "the peer's roots");
    require(scanf("%lf", &ours) == 1 && fabs(ours - want) < 1e-14 * want, "our roots");
  }
  printf("peer app.pipeline %.3f ms a CUDA launch a stage, in a host loop\n", ms);
}

// The undirected RMAT graph of examples/graph-algorithms.

constexpr unsigned SCALE = 22, NODES = 1 << SCALE, EDGES = 16 * NODES, BUNDLE = 8, MOST_LEVELS = 64;

// Counts each edge for both its ends, and stores it too if there is a place.
__global__ void deal(unsigned *counts, const unsigned *first, unsigned unit, unsigned *neighbours) {
  unsigned ends[2] = {};
  for (unsigned bit = 0; bit < SCALE; bit++) {
    uint64_t z = (thread_index() * 32UL + bit + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    unsigned chance = __umulhi((z ^ z >> 31) >> 32, 100);
    unsigned quarter = (chance >= 57) + (chance >= 76) + (chance >= 95);
    ends[0] = ends[0] * 2 + quarter / 2;
    ends[1] = ends[1] * 2 + quarter % 2;
  }
  for (unsigned &end : ends)
    end = (end ^ end >> 11) * 0x9e3779b1 % NODES;
  for (int way = 0; way < 1 + (ends[0] != ends[1]); way++) {
    unsigned place = atomicAdd(&counts[ends[way]], 1);
    if (neighbours)
      neighbours[first[ends[way]] * unit + place] = ends[!way];
  }
}

template <typename T> __global__ void fill(T *items, size_t count, T item) {
  if (thread_index() < count)
    items[thread_index()] = item;
}

// Each node's neighbours take whole units, and NODES fills the rest.
struct Graph {
  unsigned units, *degrees = zeros<unsigned>(NODES), *first = zeros<unsigned>(NODES + 1),
                  *neighbours;

  explicit Graph(unsigned unit) {
    deal<<<blocks_for(EDGES), THREADS>>>(degrees, nullptr, unit, nullptr);
    std::vector<unsigned> sums = {0};
    for (unsigned degree : download(degrees, NODES))
      sums.push_back(sums.back() + (degree + unit - 1) / unit);
    units = sums.back();
    REQUIRE(cudaMemcpy(first, sums.data(), sums.size() * 4, cudaMemcpyHostToDevice));
    neighbours = zeros<unsigned>(units * unit);
    fill<<<blocks_for(units * unit), THREADS>>>(neighbours, units * unit, NODES);
    deal<<<blocks_for(EDGES), THREADS>>>(zeros<unsigned>(NODES), first, unit, neighbours);
  }
};

struct alignas(16) Bundle {
  unsigned node[BUNDLE];
};

// The kernels of bfs.c. With all of the GPU's warps, a pull is fastest at one node at a time.

constexpr unsigned WORDS = NODES / 32 + 32, ROOM = NODES / 256 + 1, PUSH_BLOCKS = 528;

struct Level {
  unsigned *queue, *size;
};

__device__ static unsigned reserve(Level level, unsigned count) {
  unsigned through = count, lane = threadIdx.x % 32;
  for (unsigned step = 1; step < 32; step *= 2) {
    unsigned lower = __shfl_up_sync(ALL, through, step);
    through += lane >= step ? lower : 0;
  }
  unsigned at = lane == 31 && through ? atomicAdd(level.size, through) : 0;
  return __shfl_sync(ALL, at, 31) + through - count;
}

__global__ void push(Graph graph, const unsigned *queue, unsigned count, unsigned *seen,
                     Level next) {
  unsigned warps = gridDim.x * THREADS / 32, parts = max(warps / count, 1), lane = threadIdx.x % 32;
  for (unsigned item = thread_index() / 32; item < count * parts; item += warps) {
    unsigned node = queue[item / parts], end = graph.first[node + 1];
    for (unsigned row = graph.first[node] + item % parts * 32; row < end; row += parts * 32) {
      Bundle bundle = ((Bundle *)graph.neighbours)[min(row + lane, end - 1)];
      unsigned before[BUNDLE], fresh = 0;
      for (int i = 0; i < BUNDLE; i++) {
        unsigned to = bundle.node[i];
        before[i] = row + lane < end && to != NODES ? atomicOr(&seen[to / 32], 1U << to % 32) : ALL;
      }
      for (int i = 0; i < BUNDLE; i++)
        fresh |= (~before[i] >> bundle.node[i] % 32 & 1) << i;
      unsigned at = reserve(next, __popc(fresh));
      for (int i = 0; i < BUNDLE; i++)
        if (fresh >> i & 1 && at < ROOM)
          next.queue[at++] = bundle.node[i];
    }
  }
}

__device__ static unsigned has_any(const unsigned *set, Bundle bundle) {
  unsigned any = 0;
  for (unsigned node : bundle.node)
    any |= set[node / 32] >> node % 32 & 1;
  return any;
}

__global__ void pull(Graph graph, const unsigned *enterable, const unsigned *seen,
                     unsigned *seen_next, Level next) {
  unsigned word = thread_index(), fresh = 0, longer = 0;
  if (word >= WORDS)
    return;
  const unsigned *first = graph.first + 32 * word;
  const Bundle *bundles = (Bundle *)graph.neighbours;
  for (unsigned left = enterable[word] & ~seen[word]; left; left &= left - 1) {
    const unsigned *own = first + __ffs(left) - 1;
    fresh |= (left & -left) * has_any(seen, bundles[own[0]]);
    longer |= (left & -left) * (own[1] - own[0] > 1);
  }
  for (longer &= ~fresh; longer; longer &= longer - 1) {
    int bit = __ffs(longer) - 1;
    for (unsigned i = first[bit] + 1; i < first[bit + 1] && !(fresh >> bit & 1); i++)
      fresh |= has_any(seen, bundles[i]) << bit;
  }
  seen_next[word] = seen[word] | fresh;
  for (unsigned at = reserve(next, __popc(fresh)); fresh && at < ROOM; fresh &= fresh - 1)
    next.queue[at++] = 32 * word + __ffs(fresh) - 1;
}

__global__ void find_enterable(Graph graph, unsigned *enterable) {
  enterable[thread_index() / 32] = __ballot_sync(ALL, graph.degrees[thread_index()]);
}

__global__ void start_at_node_0(unsigned *seen, unsigned *queue) {
  if (thread_index() < WORDS)
    seen[thread_index()] = thread_index() == 0;
  if (thread_index() == 0)
    queue[0] = 0;
}

static void measure_bfs() {
  Graph graph(BUNDLE);
  unsigned *seen = zeros<unsigned>(WORDS), *seen_next = zeros<unsigned>(WORDS);
  unsigned *enterable = zeros<unsigned>(WORDS), *queue = zeros<unsigned>(ROOM);
  Level next = {zeros<unsigned>(ROOM), zeros<unsigned>(REPEATS * MOST_LEVELS)};
  find_enterable<<<blocks_for(NODES), THREADS>>>(graph, enterable);
  std::vector<unsigned> sizes;
  double ms = best_ms([&] {
    sizes.clear();
    start_at_node_0<<<blocks_for(WORDS), THREADS>>>(seen, queue);
    for (unsigned count = 1; count; count = fetch(next.size++)) {
      sizes.push_back(count);
      if (count <= ROOM) {
        push<<<PUSH_BLOCKS, THREADS>>>(graph, queue, count, seen, next);
      } else {
        pull<<<blocks_for(WORDS), THREADS>>>(graph, enterable, seen, seen_next, next);
        std::swap(seen, seen_next);
      }
      std::swap(queue, next.queue);
    }
  });
  unsigned ours;
  for (unsigned size : sizes)
    require(scanf(" level %*u: %u", &ours) == 1 && ours == size, "the sizes of the levels");
  require(scanf(" reached %u", &ours) == 1 && ours > NODES / 2, "the count of levels");
  printf("peer app.bfs %.3f ms the same kernels in CUDA, in a host loop\n", ms);
}

constexpr int UPDATE_BLOCKS = 1024;

__global__ void update(const unsigned *degrees, const float *inflows, float *ranks, float *shares,
                       float base, float damping, double2 *totals) {
  double change = 0, stranded = 0;
  for (unsigned node = thread_index(); node < NODES; node += UPDATE_BLOCKS * THREADS) {
    float rank = base + damping * inflows[node];
    unsigned degree = degrees[node];
    change += fabsf(rank - ranks[node]);
    stranded += degree ? 0 : rank;
    ranks[node] = rank;
    shares[node] = degree ? rank / degree : 0;
  }
  add_up(totals, change, stranded);
}

static void measure_pagerank() {
  Graph graph(1);
  float *ones = zeros<float>(graph.units), *ranks = zeros<float>(NODES);
  float *shares = zeros<float>(NODES), *inflows = zeros<float>(NODES);
  double2 *totals = zeros<double2>(1);
  fill<<<blocks_for(graph.units), THREADS>>>(ones, graph.units, 1.0F);
  cusparseHandle_t handle;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t x, y;
  REQUIRE(cusparseCreate(&handle));
  REQUIRE(cusparseCreateCsr(&matrix, NODES, NODES, graph.units, graph.first, graph.neighbours, ones,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                            CUDA_R_32F));
  REQUIRE(cusparseCreateDnVec(&x, NODES, shares, CUDA_R_32F));
  REQUIRE(cusparseCreateDnVec(&y, NODES, inflows, CUDA_R_32F));
  const float one = 1, zero = 0;
  auto product = [&](auto function, auto last) {
    REQUIRE(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero, y,
                     CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, last));
  };
  size_t bytes;
  product(cusparseSpMV_bufferSize, &bytes);
  char *scratch = zeros<char>(bytes + 1);
  product(cusparseSpMV_preprocess, scratch);
  int iterations;
  double ms = best_ms([&] {
    double base = 1;
    for (iterations = 0; iterations < 200; iterations++) {
      REQUIRE(cudaMemsetAsync(totals, 0, sizeof *totals));
      update<<<UPDATE_BLOCKS, THREADS>>>(graph.degrees, inflows, ranks, shares, base / NODES,
                                         iterations ? 0.85F : 0, totals);
      double2 got = fetch(totals);
      if (iterations && got.x < 1e-6)
        break;
      base = 0.15 + 0.85 * got.y;
      product(cusparseSpMV, scratch);
    }
  });
  std::vector<float> got = download(ranks, NODES), top(10);
  std::partial_sort_copy(got.begin(), got.end(), top.begin(), top.end(), std::greater<float>());
  for (float want : top) {
    unsigned node;
    float ours;
    require(scanf(" node %u: %f", &node, &ours) == 2 && node < NODES &&
                fabsf(ours - want) < 1e-4F * want && fabsf(got[node] - want) < 1e-4F * want,
            "the top ranks");
  }
  int ours;
  require(scanf(" after %d", &ours) == 1 && abs(ours - iterations) <= 1, "the count of iterations");
  printf("peer app.pagerank %.3f ms cuSPARSE's SpMV in a host loop, %d iterations\n", ms,
         iterations);
}

int main(int, char **argv) {
  if (!strcmp(argv[1], "app.montecarlo"))
    measure_monte_carlo();
  if (!strcmp(argv[1], "app.pipeline"))
    measure_pipeline();
  if (!strcmp(argv[1], "app.bfs"))
    measure_bfs();
  if (!strcmp(argv[1], "app.pagerank"))
    measure_pagerank();
}
