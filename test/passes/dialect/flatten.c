// A small callee joins its caller. A recursive or noinline one gets a frame, and block_on a plain
// function that never suspends.
// RUN: %wacc -c %s -o %t.o
// RUN: %wa-link --target=nvptx --runtime=%wa-private/runtime-nvptx.bc --stop-after=dialect %t.o -o %t.ll
// RUN: FileCheck %s --check-prefix=ROOT < %t.ll
// RUN: FileCheck %s --check-prefix=BLOCKING < %t.ll
// RUN: not grep -E 'define.*@small(\.body)?\(' %t.ll
#include <warpasync.h>

static __warp_async int small(int x) { return x + await wa_yield(); }

__attribute__((noinline)) static __warp_async int apart(int x) { return await small(x); }

// NOLINTNEXTLINE(misc-no-recursion)
static __warp_async int recursive(int x) { return x ? await recursive(x - 1) : 0; }

// BLOCKING-LABEL: define {{.*}} @small.blocking(
// BLOCKING-NOT: @wa.stop
// BLOCKING: ret i32
__warp_kernel void kernel(int *x) { *x = block_on(small(*x)); }

// ROOT-LABEL: define {{.*}} @wa__future_wa__run_main_0.rt.body(
// ROOT: call void @wa.stop(i64 2,
// ROOT: call ptr @apart.ramp(
// ROOT: call ptr @recursive.ramp(
__warp_async int main(int argc, char **) {
  int sum = await small(argc);
  sum += await apart(argc);
  return sum + await recursive(argc);
}
