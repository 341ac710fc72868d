/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The machine that a measurement runs on. Files are read below $HRPINN_SYSROOT if that is
 * set, so that tests can stand in for /sys and /proc.
 */
#ifndef HRPINN_HOST_H
#define HRPINN_HOST_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define HOST_WORD_SIZE 32

/* Reads the first line of a file such as "/sys/...", without its end. Leaves no message. */
bool host_read(char *text, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Where such a file is; the caller frees it. */
char *host_path(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Where tracefs is mounted, as host_path() gives it; NULL and errno if it is not to be read. */
char *host_tracefs(void);

uint64_t host_clock_ns(clockid_t clock);

/* How many CPUs this thread may run on. */
int host_cpu_count(void);
/* Pins the calling thread to @cpu or, for -1, to the last one allowed. Returns the CPU. */
int host_pin(int cpu);

/* The CPU's present and highest frequency in Hz; NaN without cpufreq. */
double host_frequency(int cpu);
double host_max_frequency(int cpu);
/* The hottest thermal zone in degrees Celsius; NaN without one. */
double host_temperature(void);

/* False, and an empty @name, without cpufreq. */
bool host_governor(int cpu, char name[HOST_WORD_SIZE]);
/*
 * Sets the CPU's governor to "performance" until host_governor_restore() or the end of the
 * process, however that comes: SIGKILL too. Succeeds if it is so already. Fails with -ENOENT
 * without cpufreq and -EACCES without privilege; a measurement may go on and say so.
 */
int host_governor_pin(int cpu);
void host_governor_restore(void);

/* The emulator that runs this machine, such as "QEMU", or NULL. Its times are not a board's. */
const char *host_emulator(void);
/* "none", "voluntary", "lazy", "full", "rt" or "unknown". */
const char *host_preemption(void);

#endif /* HRPINN_HOST_H */
