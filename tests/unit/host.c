// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The working directory stands in for the machine's root. */
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/host/host.h"
#include "tests/unit/support/scratch.h"

#define CPUFREQ "sys/devices/system/cpu/cpu3/cpufreq/"
#define GOVERNOR CPUFREQ "scaling_governor"

TEST(a_bare_machine_gives_no_numbers)
{
	char name[HOST_WORD_SIZE];

	assert_true(isnan(host_frequency(3)) && isnan(host_temperature()));
	assert_false(host_governor(3, name));
	assert_int_equal(host_governor_pin(3), -ENOENT);
	assert_null(host_emulator());
	assert_string_equal(host_preemption(), "unknown");
}

TEST(frequency_and_the_hottest_zone)
{
	put_file(CPUFREQ "scaling_cur_freq", "375000\n");
	put_file(CPUFREQ "cpuinfo_max_freq", "1250000\n");
	put_file("sys/class/thermal/thermal_zone0/type", "cpu\n");
	put_file("sys/class/thermal/thermal_zone0/temp", "41500\n");
	put_file("sys/class/thermal/thermal_zone1/type", "switched off\n");
	put_file("sys/class/thermal/thermal_zone2/type", "ddr\n");
	put_file("sys/class/thermal/thermal_zone2/temp", "52250\n");
	assert_true(host_frequency(3) == 375e6 && host_max_frequency(3) == 1.25e9);
	assert_true(host_temperature() == 52.25);
}

TEST(the_governor_is_put_back)
{
	put_file(GOVERNOR, "userspace\n");
	put_file(CPUFREQ "scaling_setspeed", "500000\n");
	assert_int_equal(host_governor_pin(3), 0);
	expect_file(GOVERNOR, "performance");
	put_file(CPUFREQ "scaling_setspeed", "<unsupported>\n");
	host_governor_restore();
	expect_file(GOVERNOR, "userspace");
	expect_file(CPUFREQ "scaling_setspeed", "500000");
}

TEST(the_governor_is_put_back_after_a_kill)
{
	int status;
	pid_t child;

	put_file(GOVERNOR, "ondemand\n");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	child = fork();
	if (!child) {
		if (!host_governor_pin(3))
			raise(SIGKILL);
		_exit(1);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status));
	assert_true(wait(NULL) > 0); /* the orphan that restores it */
	expect_file(GOVERNOR, "ondemand");
}

TEST(emulators)
{
	put_file("sys/firmware/devicetree/base/model", "StarFive VisionFive 2 v1.3B");
	assert_null(host_emulator());
	put_file("sys/firmware/devicetree/base/model", "riscv-virtio,qemu");
	assert_string_equal(host_emulator(), "QEMU");
}

TEST(preemption_models)
{
	put_file("proc/sys/kernel/osrelease", "6.12.0\n");
	put_file("boot/config-6.12.0",
		 "# CONFIG_PREEMPT_NONE is not set\nCONFIG_PREEMPT_VOLUNTARY=y\n");
	put_file("proc/sys/kernel/version", "#1 SMP PREEMPT_DYNAMIC Debian\n");
	assert_string_equal(host_preemption(), "voluntary");
	put_file("proc/cmdline", "quiet preempt=none\n");
	assert_string_equal(host_preemption(), "none");
	put_file("sys/kernel/debug/sched/preempt", "none voluntary (full)\n");
	assert_string_equal(host_preemption(), "full");
	put_file("proc/sys/kernel/version", "#1 SMP PREEMPT_RT Debian\n");
	assert_string_equal(host_preemption(), "rt");
}

TEST(pinning)
{
	int cpu = host_pin(-1);

	assert_int_equal(cpu, sched_getcpu());
	assert_int_equal(host_cpu_count(), 1);
	assert_int_equal(host_pin(CPU_SETSIZE - 1), -EINVAL);
	expect_error("expected one that is online");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_bare_machine_gives_no_numbers),
		scratch_test(frequency_and_the_hottest_zone),
		scratch_test(the_governor_is_put_back),
		scratch_test(the_governor_is_put_back_after_a_kill),
		scratch_test(emulators),
		scratch_test(preemption_models),
		cmocka_unit_test(pinning),
	};

	setenv("HRPINN_SYSROOT", ".", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
