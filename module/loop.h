/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the rest of the module knows of the periodic loop. */
#ifndef HRPINN_LOOP_H
#define HRPINN_LOOP_H

#include "../uapi/hrpinn_loop.h"
#include "program.h"

int hrpinn_loop_register(void);
void hrpinn_loop_unregister(void);

/* HRPINN_IOC_LOOP_CREATE and HRPINN_IOC_LOOP_OPEN. */
int hrpinn_loop_create(struct hrpinn_program *program, struct hrpinn_loop_create __user *argument);
int hrpinn_loop_open(struct hrpinn_program *program, struct hrpinn_loop_open __user *argument);

#endif /* HRPINN_LOOP_H */
