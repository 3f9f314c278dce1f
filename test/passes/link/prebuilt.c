// A program compiles only its own part of the runtime, and its PTX still stands alone.
// RUN: rm -rf %t && mkdir %t
// RUN: env TMPDIR=%t %wacc -fno-cubin -save-temps %s -o %t/stock
// RUN: FileCheck %s --check-prefix=OWN --input-file=$(echo %t/*/*-own.ptx)
// RUN: FileCheck %s --check-prefix=WHOLE --input-file=$(echo %t/*/*-program.ptx) \
// RUN:   --implicit-check-not=.extern
// RUN: %if ptxas %{ ptxas -arch=sm_90 -O0 -c %t/*/*-program.ptx -o %t/whole.cubin %}
// RUN: %t/stock | FileCheck %s --check-prefix=STOCK

// OWN-DAG: .extern .func {{.*}} wa__alloc
// OWN-DAG: .extern .func {{.*}} wa__rt_getenv
// exit() has an indirect call, which this program must lose or else reserve a stack for.
// WHOLE: wa__stack_bytes;
// STOCK: cpu 0 7

// getenv() is prebuilt with strlen() inside, but must call a program's replacement.
// RUN: %wacc -fno-cubin -DREPLACE %s -o %t/replaced
// RUN: %t/replaced | FileCheck %s --check-prefix=REPLACED
// REPLACED: cpu 1 7

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>

static volatile bool measured;

#ifdef REPLACE
size_t strlen(const char *text) {
  measured = true;
  size_t length = 0;
  while (text[length])
    length++;
  return length;
}
#endif

static volatile int queues = 7; // The runtime has one of this name.

__warp_async int main(void) {
  measured = false;
  const char *backend = getenv("WA_BACKEND");
  printf("%s %d %d\n", backend, measured, queues);
}
