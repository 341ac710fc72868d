// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What about this machine spoils timing, real-time loops or tracing. */
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hrpinnctl/doctor/doctor.h"
#include "support/host/host.h"

struct diagnosis diagnose_governor(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF);
	char name[HOST_WORD_SIZE];
	int found = -1;

	for (int cpu = 0; cpu < cpus; cpu++) {
		if (!host_governor(cpu, name))
			continue;
		if (strcmp(name, "performance"))
			return AILING(HEALTH_NOTE,
				      "as root: echo performance | tee "
				      "/sys/devices/system/cpu/cpufreq/policy*/scaling_governor",
				      "CPU %d has \"%s\", so a step's time varies with the load",
				      cpu, name);
		found = cpu;
	}
	if (found < 0)
		return AILING(HEALTH_NOTE,
			      "none is needed in a virtual machine; on a board, look in dmesg for "
			      "why cpufreq or its regulator did not register",
			      "no cpufreq, so the clock stays where the firmware left it");
	return HEALTHY("performance, up to %.0f MHz", host_max_frequency(found) / 1e6);
}

struct diagnosis diagnose_preemption(void)
{
	const char *model = host_preemption();

	if (!strcmp(model, "rt"))
		return HEALTHY("PREEMPT_RT");
	return AILING(HEALTH_NOTE,
		      "none is needed for rollouts; for a periodic loop, boot a kernel with "
		      "CONFIG_PREEMPT_RT and give the loop an isolated CPU",
		      "\"%s\", not PREEMPT_RT, so other kernel code can delay a loop's wake-up",
		      model);
}

struct diagnosis diagnose_counters(void)
{
	/* The U74 cannot tell user mode from kernel mode, and refuses a counter that asks it to. */
	struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(cycles),
		.config = PERF_COUNT_HW_CPU_CYCLES,
	};
	int fd = syscall(SYS_perf_event_open, &cycles, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0) {
		close(fd);
		return HEALTHY("perf counts cycles");
	}
	if (errno == EACCES || errno == EPERM)
		return AILING(HEALTH_NOTE,
			      "run as root, or as root: sysctl kernel.perf_event_paranoid=1",
			      "this user may not count cycles in the kernel");
	return AILING(HEALTH_NOTE,
		      "on RISC-V, boot a kernel with CONFIG_RISCV_PMU_SBI on OpenSBI 1.0 or newer; "
		      "in a virtual machine, turn on its PMU",
		      "no cycle counter (%m), so reports give times alone");
}

struct diagnosis diagnose_btf(void)
{
	char *path __autofree = host_path("/sys/kernel/btf/vmlinux");

	if (!access(path, R_OK))
		return HEALTHY("the kernel describes its types");
	return AILING(HEALTH_NOTE,
		      "attach to hrpinn's classic or raw tracepoints, which need none, or boot a "
		      "kernel with CONFIG_DEBUG_INFO_BTF",
		      "absent, so BPF programs that need the kernel's types do not load");
}
