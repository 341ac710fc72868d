/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Native code comes in small modules that hrpinnctl generates. Each offers the code of one program.
 * From then on, whoever loads that very program gets the code with it, and holds its module.
 */
#ifndef HRPINN_NATIVE_H
#define HRPINN_NATIVE_H

#include <linux/module.h>

#include "engine/native.h"

/*
 * The generated modules find these two through symbol_get(), so they build without this module's
 * symbol versions, and do not keep it from being unloaded.
 */
int hrpinn_native_offer(struct module *owner, const struct native_code *code);
/* For this module's exit, a NULL @code stands for all. */
void hrpinn_native_withdraw(const struct native_code *code);

/* The code that is on offer for @program, or NULL. The caller ends with module_put(*@owner). */
const struct native_code *hrpinn_native_get(const struct hrpinn_header *program,
					    struct module **owner);

#endif /* HRPINN_NATIVE_H */
