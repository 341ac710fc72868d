// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Runs the job on standard input with the module's engine objects. Those have
 * the kernel's soft-float ABI, which no C library here shares.
 */
#include "harness.h"
#include "../../module/engine/values/native.h"
#include "job.h"

#define MACHINE_ROOM (16 << 20)

static char memory[MACHINE_ROOM] __attribute__((aligned(HRPINN_PROGRAM_ALIGN)));
static float rows[JOB_MAX_STEPS * HRPINN_MAX_OUTPUTS];

extern const struct native_code hrpinn_native_code __attribute__((weak));

/* Kernel code finds its stack canary in the task that register tp points to. */
char task[8192];

__asm__(".globl _start\n_start: lla tp, task\n call run_job\n li a7, 93\n ecall");

/* The machine's memory starts as zeros, and every instruction costs time in the trace. */
void *memset(void *to, int byte, size_t size)
{
	if (to == memory)
		return to;
	for (volatile char *at = to; size--;)
		*at++ = (char)byte;
	return to;
}

#undef hrpinn_verify_pause

void hrpinn_verify_pause(void)
{
}

void *memcpy(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((volatile char *)to)[i] = ((const char *)from)[i];
	return to;
}

void __stack_chk_fail(void)
{
	__builtin_trap();
}

static const struct u74_job *map_input(size_t size)
{
	return (const struct u74_job *)system_call(SYS_MMAP, 0, size, PROT_READ, MAP_PRIVATE);
}

int run_job(void)
{
	const struct u74_job *job = map_input(map_input(sizeof(*job))->size);
	const struct hrpinn_header *program = (const struct hrpinn_header *)(job + 1);
	struct hrpinn_machine *machine;
	double state[HRPINN_MAX_STATES];
	struct hrpinn_run run = {
		.state = state,
		.inputs = (const float *)((const char *)job + job->inputs),
		.input_rows = job->input_rows,
		.rows = rows,
		.every = !program->step,
	};

	if (hrpinn_machine_size(program) > sizeof(memory))
		return 2;
	machine = hrpinn_machine_init(memory, program);
	if (&hrpinn_native_code)
		hrpinn_machine_use_native(machine, &hrpinn_native_code);
	for (size_t i = 0; i < program->states; i++)
		state[i] = job->state[i];
	measure(machine, &run, job->steps, job->single);
	return run.fault != HRPINN_FAULT_NONE;
}
