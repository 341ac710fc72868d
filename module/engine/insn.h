/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What every kernel is written against. */
#ifndef HRPINN_ENGINE_INSN_H
#define HRPINN_ENGINE_INSN_H

#include "engine.h"

struct insn;

/*
 * A loop ends by calling the next, which compiles to a jump. Nothing guarantees
 * that it does, so a chain returns after MAX_CHAIN calls. The result is where to
 * go on, or one of the two values below.
 */
typedef const struct insn *loop_fn(const struct insn *insn);

#if defined(__SANITIZE_ADDRESS__) || defined(__clang__)
#define MAX_CHAIN 12
#else
#define MAX_CHAIN 32
#endif
#define ENTRY_DONE ((const struct insn *)0)
#define ENTRY_FAULT ((const struct insn *)1)

/* A float that integer code can copy. */
union word {
	__u32 bits;
	float real;
};

#endif /* HRPINN_ENGINE_INSN_H */
