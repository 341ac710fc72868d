// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Floating-point state, a caller's or a bystander's, neither changes a result nor is changed. */
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "runtime/fpenv.h"
#include "support/harness.h"
#include "support/periodic.h"
#include "tests/driver/registers.h"

static const uint64_t controls[] = UNIT_CONTROLS;

/*
 * Loads the unit from @unit, makes the ioctl, and stores the unit back. No
 * compiled code may run in between, so the caller's registers go to @saved.
 */
static long ioctl_with(struct unit *unit, long fd, unsigned long command, void *request)
{
	struct unit saved;

	/* clang-format off */
#define AROUND(call) STORE_UNIT("%2") LOAD_UNIT("%1") call "\n" STORE_UNIT("%1") LOAD_UNIT("%2")
#if defined(__riscv)
	register long result __asm__("a0") = fd;
	register long a1 __asm__("a1") = command;
	register void *a2 __asm__("a2") = request;
	register long a7 __asm__("a7") = SYS_ioctl;

	__asm__ volatile(AROUND("ecall")
			 : "+&r"(result) : "r"(unit), "r"(&saved), "r"(a1), "r"(a2), "r"(a7)
			 : CLOBBERED, "memory");
#elif defined(__aarch64__)
	register long result __asm__("x0") = fd;
	register long x1 __asm__("x1") = command;
	register void *x2 __asm__("x2") = request;
	register long x8 __asm__("x8") = SYS_ioctl;

	__asm__ volatile(AROUND("svc 0")
			 : "+&r"(result) : "r"(unit), "r"(&saved), "r"(x1), "r"(x2), "r"(x8)
			 : CLOBBERED, "memory");
#else
	long result = SYS_ioctl;

	__asm__ volatile(AROUND("syscall")
			 : "+&a"(result) : "r"(unit), "r"(&saved), "D"(fd), "S"(command), "d"(request)
			 : "rcx", "r11", "memory");
#endif
	/* clang-format on */
	return result;
}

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

/* A loop in the interrupt of the test's own CPU. Its rows are checked afterwards. */
FIXTURE(interrupted)
{
	struct hrpinn_loop *loop;
	const __u64 *rows;
};

FIXTURE_SETUP(interrupted)
{
	struct hrpinn_loop_config config = quick_config();

	pin_to_cpu(0);
	use_context(HRPINN_CONTEXT_INTERRUPT);
	config.state[0] = 1;
	config.state[1] = 0.5;
	config.inputs[0] = input;
	self->loop = started_loop(SPRING, HRPINN_BACKEND_KERNEL, &config);
	self->rows = &hrpinn_loop_status(self->loop)->rows_written;
}

FIXTURE_TEARDOWN(interrupted)
{
	double expected[2];

	while (*self->rows < 5)
		next_row(self->loop, NULL);
	EXPECT_EQ(0, hrpinn_loop_stop(self->loop));
	roll_out_in_process(handle_of(SPRING, HRPINN_BACKEND_USER), expected, *self->rows,
			    FPENV_DEFAULT);
	EXPECT_SAME(expected, hrpinn_loop_status(self->loop)->state, sizeof(expected));
}

static bool outlasts(size_t mode, const void *count, uint64_t more)
{
	struct unit before = unit_for(mode), unit = before;

	hold_unit(&unit, count, __atomic_load_n((const uint64_t *)count, __ATOMIC_RELAXED) + more);
	return !memcmp(&before, &unit, sizeof(unit));
}

TEST_F(interrupted, a_users_registers_in_every_mode)
{
	for (size_t mode = 0; mode < ARRAY_SIZE(controls); mode++)
		EXPECT_TRUE(outlasts(mode, self->rows, 4));
}

static const void *rows_for_handler;
static uint64_t signals, spoiled;

static void on_signal(int number __attribute__((unused)))
{
	spoiled += !outlasts(2, rows_for_handler, 2);
	if (++signals < 10)
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 3000 }, NULL);
}

TEST_F(interrupted, a_signal_handler_and_its_return)
{
	struct unit before = unit_for(1), unit = before;

	rows_for_handler = self->rows;
	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 3000 }, NULL);
	hold_unit(&unit, &signals, 10);
	EXPECT_SAME(&before, &unit, sizeof(unit));
	EXPECT_EQ(0, spoiled);
}

TEST_F(interrupted, a_rollouts_sections)
{
	int fd = bound_fd(SPRING);
	double expected[2];
	uint64_t until;

	roll_out_in_process(handle_of(SPRING, HRPINN_BACKEND_USER), expected, STEPS, FPENV_DEFAULT);
	until = __atomic_load_n(self->rows, __ATOMIC_RELAXED) + 50;
	for (size_t i = 0; __atomic_load_n(self->rows, __ATOMIC_RELAXED) < until; i++)
		ASSERT_TRUE(survives(i % ARRAY_SIZE(controls), fd, HRPINN_IOC_ROLLOUT, expected));
}

TEST_F(interrupted, another_modules_registers)
{
	EXPECT_EQ(0,
		  system("insmod $HRPINN_MODULES/hrpinn_bystander.ko && rmmod hrpinn_bystander"));
}

TEST_F(interrupted, vector_registers)
{
#ifdef __riscv
	static uint8_t before[32 * 128], after[sizeof(before)];
	unsigned long length, mode;

	if (!(getauxval(AT_HWCAP) & 1 << ('v' - 'a')))
		SKIP(return, "this CPU has no V");
	memcpy(before, random_floats(sizeof(before) / sizeof(float)), sizeof(before));
	/* clang-format off */
#define EACH_GROUP(instruction, base) \
	"mv t0, " base "\n.irp n,0,8,16,24\n" instruction " v\\n, (t0)\nadd t0, t0, %0\n.endr\n"
	__asm__ volatile(".option push\n.option arch, +v\n"
			 "vsetvli %0, zero, e8, m8, ta, ma\ncsrwi vxrm, 2\n"
			 EACH_GROUP("vle8.v", "%2") SPIN("%4", "%5") EACH_GROUP("vse8.v", "%3")
			 "csrr %1, vxrm\n.option pop"
			 : "=&r"(length), "=&r"(mode)
			 : "r"(before), "r"(after), "r"(self->rows), "r"(*self->rows + 20)
			 : CLOBBERED, "memory");
	/* clang-format on */
	EXPECT_EQ(2, mode);
	EXPECT_SAME(before, after, 4 * length);
#else
	SKIP(return, "the other tests hold this CPU's vector registers");
#endif
}

TEST_HARNESS_MAIN
