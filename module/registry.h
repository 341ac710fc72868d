/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The programs that are kept under a name. */
#ifndef HRPINN_REGISTRY_H
#define HRPINN_REGISTRY_H

#include "program.h"

int hrpinn_registry_keep(struct hrpinn_program *program, const char *name, bool replace);
int hrpinn_registry_unload(const char *name);
void hrpinn_registry_clear(void);

/* Gives a reference, or an ERR_PTR(). */
struct hrpinn_program *hrpinn_registry_find(const char *name);

void hrpinn_registry_describe(const struct hrpinn_program *program, struct hrpinn_ioc_info *info);
/* Describes the kept program with the lowest id above @id; -ENOENT if there is none. */
int hrpinn_registry_next(u32 id, struct hrpinn_ioc_info *info);

#endif /* HRPINN_REGISTRY_H */
