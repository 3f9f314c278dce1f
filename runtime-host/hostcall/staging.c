// Shares out the staging memory, in blocks of three sizes.
//
// A block lent to a task stays out until that task runs, which a caller that holds a warp may be
// preventing. So each size keeps some blocks back from the less urgent callers.
//
// Large blocks touch each other. A loan costs the device about as much as copying several of them,
// so neighbours are joined and lent as one.
#include "op.h"

enum {
  CLASSES = 3,
  SMALL_BLOCKS = 1024,
  MEDIUM_BLOCKS = 128,
  LARGE_BLOCKS = 48,
  LARGE_BYTES = 1 << 20,
  LARGE = CLASSES - 1,
  MOST_JOINED = 16,
  MOST_WIDENED = 4,
  PADDING = 128, // for the skew, and to keep blocks on separate cache lines
};

static const struct {
  uint32_t capacity, padding, count;
  uint32_t kept_back; // for each step in urgency
} sizes[CLASSES] = {
    {4 << 10, PADDING, SMALL_BLOCKS, 64},
    {WA__STREAM_CHUNK_BYTES, PADDING, MEDIUM_BLOCKS, 8},
    {LARGE_BYTES, 0, LARGE_BLOCKS, 1},
};

static struct {
  struct wa__link free;
  uint32_t free_count;
  struct wa__link waiting[WA__URGENCIES];
} pools[CLASSES];

static struct wa__block blocks[SMALL_BLOCKS + MEDIUM_BLOCKS + LARGE_BLOCKS];
static struct wa__block *const large_blocks = &blocks[SMALL_BLOCKS + MEDIUM_BLOCKS];
static long last_large; // the index of the one granted last

size_t wa__staging_bytes(void) {
  size_t bytes = 0;
  for (int size = 0; size < CLASSES; size++)
    bytes += (size_t)sizes[size].count * (sizes[size].capacity + sizes[size].padding);
  return bytes;
}

void wa__staging_open(char *staging) {
  struct wa__block *block = blocks;
  for (int size = 0; size < CLASSES; size++) {
    pools[size] = (typeof(pools[0])){.free_count = sizes[size].count};
    for (uint32_t i = 0; i < sizes[size].count; i++, block++) {
      *block = (struct wa__block){.start = staging, .size_class = size};
      staging += sizes[size].capacity + sizes[size].padding;
      wa__list_append(&pools[size].free, &block->link);
    }
  }
}

static int class_for(uint64_t bytes) {
  int size = 0;
  while (size < CLASSES - 1 && bytes > sizes[size].capacity)
    size++;
  return size;
}

static bool has_block_for(int size, int urgency) {
  return pools[size].free_count > sizes[size].kept_back * (WA__URGENCIES - 1 - urgency);
}

static void take(struct wa__block *block) {
  wa__list_remove(&block->link);
  pools[block->size_class].free_count--;
  block->span = 1;
  if (block->size_class == LARGE)
    last_large = block - large_blocks;
}

static void grant(struct wa__block *block, struct wa__op *op) {
  take(block);
  wa__list_remove(&op->in_wait);
  op->block = block;
  op->returned = false;
}

// The last one freed is the first reused, so few blocks are ever touched.
static struct wa__block *last_freed(int size) {
  return WA__OWNER(pools[size].free.next, struct wa__block, link);
}

// Going round the large blocks in order makes consecutive chunks neighbours.
static struct wa__block *next_large(void) {
  long index = last_large;
  do
    index = (index + 1) % LARGE_BLOCKS;
  while (large_blocks[index].span);
  return &large_blocks[index];
}

static bool fit(struct wa__block *block, uint64_t wanted, uint64_t skew) {
  uint32_t room = block->span * sizes[block->size_class].capacity;
  room -= block->size_class == LARGE ? skew % 16 : 0;
  block->data = block->start + skew % 16;
  block->bytes = wanted < room ? (uint32_t)wanted : room;
  return true;
}

bool wa__staging_acquire(struct wa__op *op, uint64_t wanted, uint64_t skew) {
  int size = class_for(wanted);
  if (!op->block && has_block_for(size, op->urgency))
    grant(last_freed(size), op);
  if (op->block)
    return fit(op->block, wanted, skew);
  if (!op->in_wait.next)
    wa__list_append(&pools[size].waiting[op->urgency], &op->in_wait);
  wa__queue_unblock(op->queue);
  return false;
}

bool wa__staging_try(struct wa__op *op, uint64_t wanted, uint64_t skew) {
  int size = class_for(wanted);
  if (!op->block && has_block_for(size, WA__FROM_TASK))
    grant(size == LARGE ? next_large() : last_freed(size), op);
  return op->block && fit(op->block, wanted, skew);
}

void wa__staging_widen(struct wa__block *block, uint64_t wanted) {
  while (block->size_class == LARGE && block->bytes < wanted && block->span < MOST_WIDENED &&
         has_block_for(LARGE, WA__FROM_TASK)) {
    struct wa__block *next = block + block->span;
    if (next == large_blocks + LARGE_BLOCKS || next->span)
      return;
    take(next);
    block->span++;
    fit(block, wanted, block->data - block->start);
  }
}

bool wa__staging_can_join(const struct wa__block *block, const struct wa__block *next) {
  return block->size_class == LARGE && block->span < MOST_JOINED &&
         block->data + block->bytes == next->data;
}

void wa__staging_join(struct wa__block *block, const struct wa__block *next) {
  block->span += next->span;
  block->bytes += next->bytes;
}

static void give_back(struct wa__block *block) {
  int size = block->size_class;
  block->span = 0;
  wa__list_prepend(&pools[size].free, &block->link);
  pools[size].free_count++;
  for (int urgency = WA__URGENCIES - 1; urgency >= 0; urgency--) {
    struct wa__link *first = wa__list_first(&pools[size].waiting[urgency]);
    if (first && has_block_for(size, urgency)) {
      struct wa__op *op = WA__OWNER(first, struct wa__op, in_wait);
      grant(block, op);
      wa__op_wake(op);
      return;
    }
  }
}

void wa__staging_release(struct wa__block **block) {
  struct wa__block *first = *block;
  *block = NULL;
  for (int i = first ? first->span : 0; i-- > 0;)
    give_back(first + i);
}

uint32_t wa__staging_offset(const struct wa__block *block) {
  return (uint32_t)(block->data - blocks[0].start);
}
