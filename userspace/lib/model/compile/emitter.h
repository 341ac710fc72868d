/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns a network's formula into ops. */
#ifndef HRPINN_COMPILE_EMITTER_H
#define HRPINN_COMPILE_EMITTER_H

#include "model/compile/lower.h"

struct lowering_emitter {
	struct emitter emitter;
	struct lowering *lowering;
};

struct lowering_emitter lowering_emitter(struct lowering *lowering);

#endif /* HRPINN_COMPILE_EMITTER_H */
