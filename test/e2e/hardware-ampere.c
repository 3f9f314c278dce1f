// The kernels of hardware.c, with cp.async and the twins of all that came after Ampere.
// FLAGS: -march=sm_80
// HOST: host/hardware.c
#include "hardware.c" // NOLINT(bugprone-suspicious-include)
