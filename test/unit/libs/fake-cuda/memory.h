// Part of fake-cuda.c: memory.
// LINT: invalid

static struct allocation {
  char *start;
  size_t bytes;
  wa__cu_context *context; // NULL for the host's.
  struct allocation *next;
} *allocations;

static size_t capacity(void) { return (size_t)(is("small") ? 1 : 80) << 30; }

int cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  *total_bytes = capacity();
  *free_bytes = capacity() - current->used_bytes;
  return 0;
}

static int allocate(void **address, size_t bytes, wa__cu_context *context) {
  REQUIRE(current && bytes);
  pthread_mutex_lock(&lock);
  bool fits = !context || bytes <= capacity() - context->used_bytes;
  if (fits) {
    *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct allocation *allocation = malloc(sizeof *allocation);
    REQUIRE(allocation && *address != MAP_FAILED);
    memset(*address, 0xa5, bytes < 65536 ? bytes : 65536);
    *allocation = (struct allocation){*address, bytes, context, allocations};
    allocations = allocation;
    current->used_bytes += context ? bytes : 0;
  }
  pthread_mutex_unlock(&lock);
  return fits ? 0 : WA__CU_OUT_OF_MEMORY;
}

int cuMemAlloc(void **address, size_t bytes) { return allocate(address, bytes, current); }
__attribute__((alias("cuMemAlloc"))) int cuMemAlloc_v2(void **address, size_t bytes);

int cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  REQUIRE(flags == (WA__CU_MEMHOSTALLOC_PORTABLE | WA__CU_MEMHOSTALLOC_DEVICEMAP));
  REQUIRE(spares_captures());
  return allocate(address, bytes, nullptr);
}

static int release(void *address, wa__cu_context *context) {
  wait_for_all();
  pthread_mutex_lock(&lock);
  struct allocation **place = &allocations;
  while (*place && (*place)->start != address)
    place = &(*place)->next;
  struct allocation *allocation = *place;
  REQUIRE(allocation && allocation->context == context);
  *place = allocation->next;
  current->used_bytes -= context ? allocation->bytes : 0;
  pthread_mutex_unlock(&lock);
  munmap(address, allocation->bytes);
  free(allocation);
  return 0;
}

int cuMemFree(void *address) { return release(address, current); }
int cuMemFreeHost(void *address) { return release(address, nullptr); }

// The context of the allocation that the range is in. Pageable memory is refused.
static wa__cu_context *owner(const char *start, size_t bytes) {
  pthread_mutex_lock(&lock);
  struct allocation *allocation = allocations;
  while (allocation &&
         (start < allocation->start || start + bytes > allocation->start + allocation->bytes))
    allocation = allocation->next;
  REQUIRE(allocation && bytes);
  wa__cu_context *context = allocation->context;
  pthread_mutex_unlock(&lock);
  return context;
}

int cuMemcpyDtoH(void *to, const void *from, size_t bytes) { return memcpy(to, from, bytes), 0; }

int cuMemcpyAsync(void *to, const void *from, size_t bytes, wa__cu_stream *stream) {
  int sides_on_a_gpu = !!owner(to, bytes) + !!owner(from, bytes);
  REQUIRE(sides_on_a_gpu > 0); // or else it is synchronous
  return sticky()
             ?: verdict(engine->copy(engine_device, add_work(stream)->native, to, from, bytes));
}

int fake_cuda_fill_error; // What fills give, unless it is 0.

static int fill(void *to, uint32_t item, size_t item_bytes, size_t count, wa__cu_stream *stream) {
  if (fake_cuda_fill_error)
    return fake_cuda_fill_error;
  wa__cu_context *context = owner(to, count * item_bytes);
  REQUIRE((uintptr_t)to % item_bytes == 0 && (!context || context == current));
  return sticky()
             ?: verdict(engine->fill(engine_device, add_work(stream)->native, to, count, item,
                                     item_bytes));
}

int cuMemsetD8Async(void *to, uint8_t item, size_t count, wa__cu_stream *stream) {
  return fill(to, item, 1, count, stream);
}
int cuMemsetD16Async(void *to, uint16_t item, size_t count, wa__cu_stream *stream) {
  return fill(to, item, 2, count, stream);
}
int cuMemsetD32Async(void *to, uint32_t item, size_t count, wa__cu_stream *stream) {
  return fill(to, item, 4, count, stream);
}
