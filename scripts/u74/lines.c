// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Counts the cache lines of data that steps touch. The loops are compiled with
 * -fsanitize=kernel-address, which makes each access call one of these hooks.
 */
#include "harness.h"

#define LINE 64
#define SLOTS (1 << 22)

static struct {
	unsigned long line, last_step;
} slots[SLOTS];

static unsigned long step, in_step, in_all;

static void touch(unsigned long address, unsigned long size)
{
	for (unsigned long line = address / LINE; line <= (address + size - 1) / LINE; line++) {
		unsigned long at = line % SLOTS;

		while (slots[at].line && slots[at].line != line)
			at = (at + 1) % SLOTS;
		in_all += !slots[at].line;
		in_step += slots[at].last_step != step;
		slots[at].line = line;
		slots[at].last_step = step;
	}
}

#define HOOK(access, size)                                          \
	void __asan_##access##size##_noabort(unsigned long address) \
	{                                                           \
		touch(address, size);                               \
	}
#define HOOKS(access) \
	HOOK(access, 1) HOOK(access, 2) HOOK(access, 4) HOOK(access, 8) HOOK(access, 16)

HOOKS(load)
HOOKS(store)

void __asan_loadN_noabort(unsigned long address, long size)
{
	touch(address, size);
}

void __asan_storeN_noabort(unsigned long address, long size)
{
	touch(address, size);
}

/* Writes the sum over the steps, the most in one, and the number in all, as binary longs. */
void measure(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps, bool single)
{
	(void)single;
	unsigned long count[3] = { 0 };
	float *row = run->rows;

	for (step = 1; step <= steps && !run->fault; step++) {
		in_step = 0;
		run->rows = row;
		hrpinn_machine_run(machine, run, 1);
		count[0] += in_step;
		count[1] = in_step > count[1] ? in_step : count[1];
	}
	count[2] = in_all;
	system_call(SYS_WRITE, 1, (long)count, sizeof(count), 0);
}
