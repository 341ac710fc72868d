// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The caller's floating-point state neither changes a result nor is changed by it. */
#include <sys/syscall.h>

#include "runtime/fpenv.h"
#include "support/harness.h"

#define EACH_OF_16 ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define EACH_OF_32 EACH_OF_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

struct unit {
	uint64_t registers[32];
	uint64_t control;
};

/*
 * Loads the unit from @unit, makes the ioctl, and stores the unit back. No
 * compiled code may run in between, so the caller's registers go to @saved.
 */
#if defined(__riscv)

/* Every frm, the reserved ones too, with some exceptions flagged. */
static const uint64_t controls[] = { 0x05, 0x25, 0x45, 0x65, 0x85, 0xa5, 0xc5, 0xe5 };

#define MOVE(instruction, base) EACH_OF_32 "\n" instruction " f\\n, 8 * \\n(" base ")\n.endr\n"

static long ioctl_with(struct unit *unit, long fd, unsigned long command, void *request)
{
	struct unit saved;
	register long a0 __asm__("a0") = fd;
	register long a1 __asm__("a1") = command;
	register void *a2 __asm__("a2") = request;
	register long a7 __asm__("a7") = SYS_ioctl;

	/* clang-format off */
	__asm__ volatile(MOVE("fsd", "%2") MOVE("fld", "%1")
			 "ld t0, 256(%1)\nfscsr t0\n"
			 "ecall\n"
			 "fscsr t0, zero\nsd t0, 256(%1)\n"
			 MOVE("fsd", "%1") MOVE("fld", "%2")
			 : "+&r"(a0) : "r"(unit), "r"(&saved), "r"(a1), "r"(a2), "r"(a7)
			 : "t0", "memory");
	/* clang-format on */
	return a0;
}

#elif defined(__aarch64__)

/* Each rounding mode, flush to zero, and default NaN. */
static const uint64_t controls[] = { 0, 1 << 22, 2 << 22, 3 << 22, 1 << 24, 1 << 25 };

#define MOVE(instruction, base) EACH_OF_32 "\n" instruction " d\\n, [" base ", 8 * \\n]\n.endr\n"

static long ioctl_with(struct unit *unit, long fd, unsigned long command, void *request)
{
	struct unit saved;
	register long x0 __asm__("x0") = fd;
	register long x1 __asm__("x1") = command;
	register void *x2 __asm__("x2") = request;
	register long x8 __asm__("x8") = SYS_ioctl;

	/* clang-format off */
	__asm__ volatile(MOVE("str", "%2") MOVE("ldr", "%1")
			 "ldr x9, [%1, 256]\nmsr fpcr, x9\n"
			 "svc 0\n"
			 "mrs x9, fpcr\nmsr fpcr, xzr\nstr x9, [%1, 256]\n"
			 MOVE("str", "%1") MOVE("ldr", "%2")
			 : "+&r"(x0) : "r"(unit), "r"(&saved), "r"(x1), "r"(x2), "r"(x8)
			 : "x9", "memory");
	/* clang-format on */
	return x0;
}

#else

/* Each rounding mode, flush to zero, and every exception unmasked. */
static const uint64_t controls[] = { 0x1f80, 0x3f80, 0x5f80, 0x7f80, 0x9fc0, 0 };

#define LOAD(base) \
	EACH_OF_16 "\nmovdqu 16 * \\n(" base "), %%xmm\\n\n.endr\nldmxcsr 256(" base ")\n"
#define STORE(base) \
	EACH_OF_16 "\nmovdqu %%xmm\\n, 16 * \\n(" base ")\n.endr\nstmxcsr 256(" base ")\n"

static long ioctl_with(struct unit *unit, long fd, unsigned long command, void *request)
{
	long result = SYS_ioctl;
	struct unit saved;

	/* clang-format off */
	__asm__ volatile(STORE("%2") LOAD("%1") "syscall\n" STORE("%1") LOAD("%2")
			 : "+&a"(result) : "r"(unit), "r"(&saved), "D"(fd), "S"(command), "d"(request)
			 : "rcx", "r11", "memory");
	/* clang-format on */
	return result;
}

#endif

#define STEPS 2000

static const float input = 0.3;

static struct unit unit_for(size_t mode)
{
	struct rng rng = rng_seed(3, mode);
	struct unit unit = { .control = controls[mode] };

	for (size_t i = 0; i < ARRAY_SIZE(unit.registers); i++)
		unit.registers[i] = rng_next(&rng);
	return unit;
}

static void roll_out_in_process(struct hrpinn *program, double state[2], uint64_t steps,
				unsigned long control)
{
	struct hrpinn_rollout rollout = {
		.state = state,
		.steps = steps,
		.inputs = &input,
		.input_rows = 1,
	};
	int ret;

	state[0] = 1;
	state[1] = 0.5;
	hrpinn_fpenv_write(control);
	ret = hrpinn_rollout(program, &rollout, NULL);
	hrpinn_fpenv_write(FPENV_DEFAULT);
	MUST(!ret);
}

FIXTURE(fpu)
{
	int fd;
	struct hrpinn *user;
	double after_one[2], after_all[2];
};

FIXTURE_SETUP(fpu)
{
	pin_to_cpu(0);
	self->fd = bound_fd(SPRING);
	self->user = handle_of(SPRING, HRPINN_BACKEND_USER);
	roll_out_in_process(self->user, self->after_one, 1, FPENV_DEFAULT);
	roll_out_in_process(self->user, self->after_all, STEPS, FPENV_DEFAULT);
}

FIXTURE_TEARDOWN(fpu)
{
}

static bool survives(size_t mode, int fd, unsigned long command, const double expected[2])
{
	struct unit before = unit_for(mode), unit = before;
	double state[2] = { 1, 0.5 };
	struct hrpinn_ioc_step step = { .state = ADDRESS(state), .inputs = ADDRESS(&input) };
	struct hrpinn_ioc_rollout rollout = {
		.plan.state = ADDRESS(state),
		.plan.steps = STEPS,
		.plan.inputs = ADDRESS(&input),
		.plan.input_rows = 1,
	};
	void *request = command == HRPINN_IOC_STEP ? (void *)&step : &rollout;

	return !ioctl_with(&unit, fd, command, request) && !memcmp(&before, &unit, sizeof(unit)) &&
	       !memcmp(expected, state, sizeof(state));
}

TEST_F(fpu, step_in_every_mode)
{
	for (size_t mode = 0; mode < ARRAY_SIZE(controls); mode++)
		EXPECT_TRUE(survives(mode, self->fd, HRPINN_IOC_STEP, self->after_one));
}

/* The processes take turns on one CPU between their sections. */
TEST_F(fpu, rollouts_in_every_mode_at_once)
{
	struct hrpinn_header *image = image_of(SPRING);
	int status;

	for (size_t mode = 0; mode < ARRAY_SIZE(controls); mode++) {
		int fd = unbound_fd();
		bool good = true;

		ASSERT_EQ(0, load_image(fd, image));
		if (fork())
			continue;
		for (int i = 0; i < 4; i++)
			good &= survives(mode, fd, HRPINN_IOC_ROLLOUT, self->after_all);
		_exit(!good);
	}
	for (size_t mode = 0; mode < ARRAY_SIZE(controls); mode++) {
		ASSERT_LT(0, wait(&status));
		EXPECT_EQ(0, status);
	}
}

TEST_F(fpu, library_in_every_mode)
{
	for (size_t mode = 0; mode < ARRAY_SIZE(controls); mode++) {
		double state[2];

#ifdef __riscv
		roll_out_in_process(self->user, state, STEPS, controls[mode] >> 5);
#else
		roll_out_in_process(self->user, state, STEPS, controls[mode]);
#endif
		EXPECT_SAME(self->after_all, state, sizeof(state));
	}
}

TEST_HARNESS_MAIN
