// The shape of the kernel for small products.
#ifndef WA_NN_GEMM_SMALL_H
#define WA_NN_GEMM_SMALL_H

#include "nn/gemm_work.h"

enum { WA__GEMM_SMALL_THREADS = 128 };

#endif
