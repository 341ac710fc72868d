/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HRPINN_U74_HARNESS_H
#define HRPINN_U74_HARNESS_H

#include "../../module/engine/engine.h"

enum {
	SYS_WRITE = 64,
	SYS_PREAD = 67,
	SYS_MMAP = 222,
	PROT_READ = 1,
	MAP_PRIVATE = 2,
	MAP_FIXED = 16
};

/* Further arguments are zero. */
static inline long system_call(long number, long first, long second, long third, long fourth)
{
	register long a0 __asm__("a0") = first, a1 __asm__("a1") = second;
	register long a2 __asm__("a2") = third, a3 __asm__("a3") = fourth;
	register long a4 __asm__("a4") = 0, a5 __asm__("a5") = 0, a7 __asm__("a7") = number;

	__asm__ volatile("ecall"
			 : "+r"(a0)
			 : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7)
			 : "memory");
	return a0;
}

/* Takes the steps: in cycles.c between the markers of u74-cycles, in lines.c counting lines. */
void measure(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps, bool single);

#endif /* HRPINN_U74_HARNESS_H */
