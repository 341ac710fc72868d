// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The engine's own loops again, for as many trajectories as the compiler can put in vectors. */
#include "lib/convoy.h"

#define WAYS CONVOY_WAYS
#define OF_KIND(name) name##_convoy

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "module/engine/loops/advance.c"
#include "module/engine/loops/run.c"
#include "module/engine/loops/scalar.c"
/* NOLINTEND(bugprone-suspicious-include) */
