// FLAGS: -DFACTOR=3
#include <warpasync.h>

__warp_kernel void scale(int *value) {
  int sum = wa_sum(*value);
  if (wa_leader())
    *value = FACTOR * sum;
}
