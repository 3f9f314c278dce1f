// Programmatic dependent launch: a kernel starts while the one before it in its stream still runs,
// which hides the launch and whatever the kernel can do without its inputs.
#ifndef WA_NN_HOPPER_EARLY_START_H
#define WA_NN_HOPPER_EARLY_START_H

#include <warpasync/hardware/warps.h>

/// Lets the next kernel start, once every block here has said so.
WA__INLINE void let_next_kernel_start(void) {
#if WA__SM >= 900
  __asm__ volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// Waits for the end of all earlier work. A kernel that has this call is started early, since the
/// back end finds the register's name. So each of its threads makes the call before it writes
/// device memory, or reads any that earlier kernels may have yet to write.
WA__INLINE void wait_for_earlier_kernels(void) {
#if WA__SM >= 900
  __asm__ volatile("{ .reg .pred wa__starts_early; griddepcontrol.wait; }" ::: "memory");
#endif
}

#endif
