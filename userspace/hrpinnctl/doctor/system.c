// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What about this machine spoils timing, real-time loops or tracing. */
#include <errno.h>
#include <linux/capability.h>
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
		      "none is needed for rollouts, or for a loop in the interrupt. For one in a "
		      "thread, give it an isolated CPU or boot a kernel with CONFIG_PREEMPT_RT; "
		      "Debian 13 has none for riscv64, so there build Linux 6.12 or later with it",
		      "\"%s\", not PREEMPT_RT, so other kernel code can delay a loop's thread",
		      model);
}

struct diagnosis diagnose_interrupt(void)
{
	bool arm64 = machine_file_has(" asimd", "/proc/cpuinfo");
	char cost[HOST_WORD_SIZE];

	if (!host_read(cost, sizeof(cost), "/sys/module/hrpinn/parameters/interrupt_overhead_ns"))
		return AILING(HEALTH_NOTE, "load the module of this release",
			      "no loaded module can run a loop in the timer's interrupt");
	if (arm64 && (machine_file_has(" sve", "/proc/cpuinfo") ||
		      machine_file_has(" sme", "/proc/cpuinfo")))
		return AILING(HEALTH_NOTE, "boot with arm64.nosve arm64.nosme",
			      "this CPU has SVE or SME, so loops run in a thread");
	if (!user_is_capable(CAP_SYS_ADMIN))
		return AILING(HEALTH_NOTE,
			      "run loops as root, or with CAP_SYS_ADMIN and CAP_SYS_NICE",
			      "this user's loops run in a thread, and not in the interrupt");
	if (!strcmp(host_preemption(), "rt") || arm64)
		return HEALTHY("on request: \"loop --context interrupt\"; one costs %s ns here",
			       cost);
	return HEALTHY("loops run in it; one costs %s ns here", cost);
}

#define GET_TRACING                                                                                   \
	"boot Debian's kernel (apt-get install linux-image-riscv64), or build yours with "            \
	"CONFIG_FTRACE, CONFIG_PERF_EVENTS, CONFIG_UPROBE_EVENTS and CONFIG_BPF_SYSCALL; then build " \
	"the module for it. \"bench\", \"loop\" and \"selftest\" measure without tracing"

/* CONFIG_BPF_EVENTS cannot be chosen: it follows from the BPF call and one kind of probe. */
struct diagnosis diagnose_tracing(void)
{
	char *tracefs __autofree = host_tracefs();
	bool denied = !tracefs && errno == EACCES;

	if (!tracefs && !machine_file_has("tracefs", "/proc/filesystems"))
		return AILING(HEALTH_NOTE, GET_TRACING, "this kernel has no tracepoints");
	if (denied)
		return AILING(HEALTH_NOTE, "tracing needs root", "this user may not read tracefs");
	if (!tracefs)
		return AILING(HEALTH_NOTE, "as root: mount -t tracefs nodev /sys/kernel/tracing",
			      "tracefs is not mounted");
	if (!machine_has(xasprintf("%s/{kprobe,uprobe}_events", tracefs)) ||
	    !machine_has(host_path("/proc/sys/kernel/unprivileged_bpf_disabled")))
		return AILING(HEALTH_NOTE, GET_TRACING,
			      "this kernel cannot attach BPF programs to its tracepoints");
	if (!machine_has(xasprintf("%s/events/hrpinn", tracefs)))
		return AILING(
			HEALTH_NOTE,
			"load the module; if it is loaded, build it against this kernel's own headers",
			"the kernel has tracepoints, but none of hrpinn's");
	return HEALTHY("BPF programs can attach to the module's tracepoints");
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
