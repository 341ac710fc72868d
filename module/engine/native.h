/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The trial that native code must pass before it takes the interpreter's place. */
#ifndef HRPINN_ENGINE_NATIVE_H
#define HRPINN_ENGINE_NATIVE_H

#include "engine.h"
#include "values/native.h"

#define HRPINN_TRIAL_STEPS 128

struct hrpinn_trial;

/* The image of @code has been verified. @memory is aligned to HRPINN_PROGRAM_ALIGN. */
size_t hrpinn_trial_size(const struct native_code *code);
struct hrpinn_trial *hrpinn_trial_init(void *memory, const struct native_code *code);

/*
 * Takes one step from a new pseudo-random point, interpreted and native, and gives whether the
 * two agree to the bit. It needs the floating-point unit, as hrpinn_machine_run() does.
 */
bool hrpinn_trial_step(struct hrpinn_trial *trial);

#endif /* HRPINN_ENGINE_NATIVE_H */
