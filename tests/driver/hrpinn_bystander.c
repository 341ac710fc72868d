// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Another user of the kernel's floating point. Loading it keeps values in the registers for some
 * ticks, with interrupts on, and fails with -EILSEQ if they do not come back the same.
 */
#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/random.h>

#include "fpu.h"
#include "registers.h"

static int __init bystander_init(void)
{
	static const u64 controls[] = UNIT_CONTROLS;
	static struct unit before, unit;
	struct hrpinn_fpu fpu;
	int mode;

	for (mode = 0; mode < ARRAY_SIZE(controls); mode++) {
		get_random_bytes(before.registers, sizeof(before.registers));
		before.control = controls[mode];
		unit = before;
		hrpinn_fpu_begin(&fpu);
		hold_unit(&unit, &jiffies_64, get_jiffies_64() + 2);
		hrpinn_fpu_end(&fpu);
		if (memcmp(&unit, &before, sizeof(unit)))
			return -EILSEQ;
	}
	return 0;
}
module_init(bystander_init);

static void __exit bystander_exit(void)
{
}
module_exit(bystander_exit);

MODULE_DESCRIPTION("Holds values in the floating-point registers while hrpinn interrupts it");
MODULE_LICENSE("Dual MIT/GPL");
