// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The engine's own loops again, for as many trajectories as the compiler can put in vectors. */
#include "runtime/simd.h"

#define LANES SIMD_LANES
#define OF_KIND(name) name##_simd

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "module/engine/kernels/advance.c"
#include "module/engine/kernels/double.c"
#include "module/engine/kernels/run.c"
#include "module/engine/kernels/scalar.c"
/* NOLINTEND(bugprone-suspicious-include) */
