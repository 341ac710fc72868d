/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The engine's bits depend on the floating-point control register, which the
 * caller may have changed. Put hrpinn_fpenv_enter() and hrpinn_fpenv_leave()
 * around every call of it. They write the register only if they must, since
 * that stalls the pipeline, and fesetenv() would cost more than a step.
 */
#ifndef HRPINN_LIB_FPENV_H
#define HRPINN_LIB_FPENV_H

#if defined(__x86_64__)
#define FPENV_DEFAULT 0x1f80UL
#define FPENV_CONTROL 0xffc0UL
#define FPENV_TYPE unsigned int
#define FPENV_READ "stmxcsr %0"
#define FPENV_WRITE "ldmxcsr %0"
#define FPENV_OPERAND "m"
#elif defined(__aarch64__)
#define FPENV_DEFAULT 0UL
#define FPENV_CONTROL (~0UL)
#define FPENV_TYPE unsigned long
#define FPENV_READ "mrs %0, fpcr"
#define FPENV_WRITE "msr fpcr, %0"
#define FPENV_OPERAND "r"
#elif defined(__riscv)
#define FPENV_DEFAULT 0UL
#define FPENV_CONTROL (~0UL)
#define FPENV_TYPE unsigned long
#define FPENV_READ "frrm %0"
#define FPENV_WRITE "fsrm %0"
#define FPENV_OPERAND "r"
#else
#error "libhrpinn runs on riscv64, arm64 and x86-64"
#endif

static inline void hrpinn_fpenv_write(FPENV_TYPE value)
{
	__asm__ volatile(FPENV_WRITE : : FPENV_OPERAND(value) : "memory");
}

/* Gives the value to pass to hrpinn_fpenv_leave(). */
static inline unsigned long hrpinn_fpenv_enter(void)
{
	FPENV_TYPE saved;

	__asm__ volatile(FPENV_READ : "=" FPENV_OPERAND(saved) : : "memory");
	if ((saved & FPENV_CONTROL) != FPENV_DEFAULT)
		hrpinn_fpenv_write(FPENV_DEFAULT);
	return saved;
}

static inline void hrpinn_fpenv_leave(unsigned long saved)
{
	if ((saved & FPENV_CONTROL) != FPENV_DEFAULT)
		hrpinn_fpenv_write(saved);
}

#endif /* HRPINN_LIB_FPENV_H */
