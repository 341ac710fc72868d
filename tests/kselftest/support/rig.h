/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The rig of tests/driver, from a process. A helper that fails ends the process. */
#ifndef HRPINN_TESTS_RIG_H
#define HRPINN_TESTS_RIG_H

#include <linux/can.h>

#include "periodic.h"
#include "tests/driver/rig/log.h"

#define RIG_CHIP "chip=hrpinn-rig "
#define RIG_IIO "device=hrpinn-rig "

/* Ends the process, with every test skipped, on a kernel that has no rig. */
void rig_load(void);
/* Only a guest with a device tree can reach the rig's PWM. */
bool rig_has_pwm(void);
/* Unbinds its driver, or binds it again. Gives 0, or -1 and errno. */
int rig_bind(bool bound);

/* Its files in debugfs. */
void rig_set(const char *name, long value);
uint64_t rig_get(const char *name);
/* Lasts until the next call. */
const struct rig_log *rig_log(void);

/* A raw socket on vcan0, which never blocks. */
int can_socket(void);

#endif /* HRPINN_TESTS_RIG_H */
