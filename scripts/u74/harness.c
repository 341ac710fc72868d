// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Runs the job on standard input with the module's engine objects. Those have
 * the kernel's soft-float ABI, which no C library here shares.
 */
#include "harness.h"
#include "../../module/engine/values/native.h"
#include "job.h"

#define JOB_ADDRESS 0x40000000
#define MACHINE_ROOM (16 << 20)

static char memory[MACHINE_ROOM] __attribute__((aligned(HRPINN_PROGRAM_ALIGN)));
static float rows[JOB_MAX_STEPS * HRPINN_MAX_OUTPUTS];

extern const struct native_code hrpinn_native_code __attribute__((weak));

/* Kernel code finds its stack canary in the task that register tp points to. */
char task[8192];

__asm__(".globl _start\n_start: lla tp, task\n call run_job\n li a7, 93\n ecall");

void *memset(void *to, int byte, size_t size)
{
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
	return (const struct u74_job *)system_call(SYS_MMAP, JOB_ADDRESS, size, PROT_READ,
						   MAP_PRIVATE | MAP_FIXED);
}

/*
 * Binding a large program would take most of a trace's time. So a first run, which is not traced,
 * writes the bound machine to descriptor 3, and a run that finds one behind its job takes that.
 */
static bool bind(const struct u74_job *job)
{
	const struct hrpinn_header *program = (const struct hrpinn_header *)(job + 1);
	struct hrpinn_machine *machine;

	if (system_call(SYS_PREAD, 0, (long)memory, sizeof(memory), job->size) > 0)
		return true;
	if (hrpinn_machine_size(program) > sizeof(memory))
		return false;
	machine = hrpinn_machine_init(memory, program);
	if (&hrpinn_native_code)
		hrpinn_machine_use_native(machine, &hrpinn_native_code);
	system_call(SYS_WRITE, 3, (long)memory, hrpinn_machine_size(program), 0);
	return true;
}

int run_job(void)
{
	const struct u74_job *job = map_input(map_input(sizeof(*job))->size);
	const struct hrpinn_header *program = (const struct hrpinn_header *)(job + 1);
	double state[HRPINN_MAX_STATES];
	struct hrpinn_run run = {
		.state = state,
		.inputs = (const float *)((const char *)job + job->inputs),
		.input_rows = job->input_rows,
		.rows = rows,
		.every = !program->step,
	};

	if (!bind(job))
		return 2;
	for (size_t i = 0; i < program->states; i++)
		state[i] = job->state[i];
	measure((struct hrpinn_machine *)memory, &run, job->steps, job->single);
	return run.fault != HRPINN_FAULT_NONE;
}
