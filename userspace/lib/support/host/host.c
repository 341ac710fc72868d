// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>

#include "support/base.h"
#include "support/host/host.h"

#define MAX_THERMAL_ZONES 64

char *host_path(const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	return xasprintf("%s%s", secure_getenv("HRPINN_SYSROOT") ?: "", path);
}

static FILE *open_file(const char *name)
{
	char *path __autofree = host_path("%s", name);

	return fopen(path, "re");
}

bool host_read(char *text, size_t size, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	FILE *file;
	bool read;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	text[0] = '\0';
	file = open_file(path);
	if (!file)
		return false;
	read = fgets(text, (int)size, file);
	fclose(file);
	text[read ? strcspn(text, "\n") : 0] = '\0';
	return read;
}

static bool file_has_line(const char *path, const char *start)
{
	FILE *file = open_file(path);
	char *line __autofree = NULL;
	bool found = false;
	size_t size = 0;

	if (!file)
		return false;
	while (!found && getline(&line, &size, file) > 0)
		found = !strncmp(line, start, strlen(start));
	fclose(file);
	return found;
}

char *host_tracefs(void)
{
	static const char *const places[] = { "/sys/kernel/debug/tracing", "/sys/kernel/tracing" };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char *events __autofree = host_path("%s/events", places[i]);

		if (!access(events, X_OK))
			return host_path("%s", places[i]);
	}
	return NULL;
}

uint64_t host_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

int host_cpu_count(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ? 1 : CPU_COUNT(&allowed);
}

int host_pin(int cpu)
{
	cpu_set_t set;
	int last = CPU_SETSIZE - 1;

	if (sched_getaffinity(0, sizeof(set), &set))
		return fail(errno, "cannot read the allowed CPUs: %m");
	while (last && !CPU_ISSET(last, &set))
		last--;
	if (cpu < 0)
		cpu = last;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		return fail(
			errno,
			"cannot run on CPU %d; expected one that is online and allowed, such as %d",
			cpu, last);
	return cpu;
}

double host_temperature(void)
{
	double hottest = NAN, millidegrees;
	char text[HOST_WORD_SIZE];

	for (int zone = 0; zone < MAX_THERMAL_ZONES; zone++) {
		if (!host_read(text, sizeof(text), "/sys/class/thermal/thermal_zone%d/type", zone))
			break;
		if (host_read(text, sizeof(text), "/sys/class/thermal/thermal_zone%d/temp", zone) &&
		    parse_number(text, &millidegrees))
			hottest = fmax(hottest, millidegrees / 1000);
	}
	return hottest;
}

const char *host_emulator(void)
{
	static const char *const signs[][2] = {
		{ "/sys/firmware/devicetree/base/model", "qemu" },
		{ "/sys/firmware/devicetree/base/compatible", "riscv-virtio" },
		{ "/sys/firmware/devicetree/base/compatible", "linux,dummy-virt" },
		{ "/sys/class/dmi/id/sys_vendor", "qemu" },
	};
	char text[128];

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		if (host_read(text, sizeof(text), "%s", signs[i][0]) &&
		    strcasestr(text, signs[i][1]))
			return "QEMU";
	}
#ifdef __x86_64__
	return file_has_line("/proc/cpuinfo", "model name\t: QEMU") ? "QEMU" : NULL;
#else
	/* User-mode emulation shows the x86 machine below it. */
	return file_has_line("/proc/cpuinfo", "cpu family\t") ? "QEMU" : NULL;
#endif
}

const char *host_preemption(void)
{
	static const struct {
		const char *name, *option;
	} models[] = {
		{ "none", "CONFIG_PREEMPT_NONE=y" },
		{ "voluntary", "CONFIG_PREEMPT_VOLUNTARY=y" },
		{ "lazy", "CONFIG_PREEMPT_LAZY=y" },
		{ "full", "CONFIG_PREEMPT=y" },
	};
	char version[256], chosen[4096] = "", word[HOST_WORD_SIZE], release[128];
	char *config __autofree = NULL;
	const char *form = "(%s)";

	host_read(version, sizeof(version), "/proc/sys/kernel/version");
	if (strstr(version, "PREEMPT_RT"))
		return "rt";
	if (strstr(version, " PREEMPT "))
		return "full";
	if (strstr(version, "PREEMPT_DYNAMIC") &&
	    !host_read(chosen, sizeof(chosen), "/sys/kernel/debug/sched/preempt")) {
		host_read(chosen, sizeof(chosen), "/proc/cmdline");
		form = "preempt=%s";
	}
	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		snprintf(word, sizeof(word), form, models[i].name);
		if (strstr(chosen, word))
			return models[i].name;
	}
	host_read(release, sizeof(release), "/proc/sys/kernel/osrelease");
	config = xasprintf("/boot/config-%s", release);
	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		if (file_has_line(config, models[i].option))
			return models[i].name;
	}
	return "unknown";
}
