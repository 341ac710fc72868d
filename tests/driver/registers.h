/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Keeps values in every floating-point register for a while. For a process and a module alike. */
#ifndef HRPINN_TESTS_REGISTERS_H
#define HRPINN_TESTS_REGISTERS_H

#include <linux/types.h>

#define UNIT_WORDS 64

/* An architecture with fewer bits leaves the rest as they are. */
struct unit {
	__u64 registers[UNIT_WORDS];
	__u64 control;
};

#define EACH_OF_16 ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define EACH_OF_32 EACH_OF_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* LOAD_UNIT() and STORE_UNIT() take the operand that points to one, and may change CLOBBERED. */
/* clang-format off */
#if defined(__riscv)

/* Every frm, the reserved ones too, with some exceptions flagged. */
#define UNIT_CONTROLS { 0x05, 0x25, 0x45, 0x65, 0x85, 0xa5, 0xc5, 0xe5 }
#define CLOBBERED "t0"
#define WITH_UNIT(text) ".option push\n.option arch, +d\n" text ".option pop\n"
#define MOVE(instruction, base) EACH_OF_32 "\n" instruction " f\\n, 8 * \\n(" base ")\n.endr\n"
#define LOAD_UNIT(base) WITH_UNIT(MOVE("fld", base) "ld t0, 512(" base ")\nfscsr t0\n")
#define STORE_UNIT(base) WITH_UNIT(MOVE("fsd", base) "frcsr t0\nsd t0, 512(" base ")\n")
#define SPIN(count, until) "1: ld t0, (" count ")\nbltu t0, " until ", 1b\n"

#elif defined(__aarch64__)

/* Each rounding mode, flush to zero, and default NaN. */
#define UNIT_CONTROLS { 0, 1 << 22, 2 << 22, 3 << 22, 1 << 24, 1 << 25 }
#define CLOBBERED "x9", "cc"
#define MOVE(instruction, base) \
	".arch_extension simd\n" EACH_OF_32 "\n" instruction " q\\n, [" base ", 16 * \\n]\n.endr\n"
#define LOAD_UNIT(base) MOVE("ldr", base) "ldr x9, [" base ", 512]\nmsr fpcr, x9\n"
#define STORE_UNIT(base) MOVE("str", base) "mrs x9, fpcr\nstr x9, [" base ", 512]\n"
#define SPIN(count, until) "1: ldr x9, [" count "]\ncmp x9, " until "\nb.lo 1b\n"

#else

/* Each rounding mode, flush to zero, and every exception unmasked. */
#define UNIT_CONTROLS { 0x1f80, 0x3f80, 0x5f80, 0x7f80, 0x9fc0, 0 }
#define CLOBBERED "cc"
#define LOAD_UNIT(base) \
	EACH_OF_16 "\nvmovdqu 32 * \\n(" base "), %%ymm\\n\n.endr\nldmxcsr 512(" base ")\n"
#define STORE_UNIT(base) \
	EACH_OF_16 "\nvmovdqu %%ymm\\n, 32 * \\n(" base ")\n.endr\nstmxcsr 512(" base ")\n"
#define SPIN(count, until) "1: cmp " until ", (" count ")\njb 1b\n"

#endif

/* Loads @unit, spins until *@count reaches @until, and stores the registers back into it. */
static inline void hold_unit(struct unit *unit, const void *count, __u64 until)
{
	struct unit callers = {};

	__asm__ volatile(STORE_UNIT("%1") LOAD_UNIT("%0") SPIN("%2", "%3")
			 STORE_UNIT("%0") LOAD_UNIT("%1")
			 : : "r"(unit), "r"(&callers), "r"(count), "r"(until) : CLOBBERED, "memory");
}
/* clang-format on */

#endif /* HRPINN_TESTS_REGISTERS_H */
