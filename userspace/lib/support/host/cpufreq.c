// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/base.h"
#include "support/host/host.h"

#define CPUFREQ "/sys/devices/system/cpu/cpu%d/cpufreq/"

/* A process that waits for its pipe to close and then puts the governor back. */
static struct {
	pid_t pid;
	int pipe;
} guardian;

static double read_frequency(int cpu, const char *name)
{
	char text[HOST_WORD_SIZE];
	double kilohertz;

	if (host_read(text, sizeof(text), CPUFREQ "%s", cpu, name) &&
	    parse_number(text, &kilohertz))
		return kilohertz * 1000;
	return NAN;
}

double host_frequency(int cpu)
{
	return read_frequency(cpu, "scaling_cur_freq");
}

double host_max_frequency(int cpu)
{
	return read_frequency(cpu, "cpuinfo_max_freq");
}

bool host_governor(int cpu, char name[HOST_WORD_SIZE])
{
	return host_read(name, HOST_WORD_SIZE, CPUFREQ "scaling_governor", cpu);
}

/* Returns 0 or an errno. Safe between fork() and exit. */
static int write_word(const char *path, const char *word)
{
	int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC), error;

	if (fd < 0)
		return errno;
	error = write(fd, word, strlen(word)) < 0 ? errno : 0;
	close(fd);
	return error;
}

static int start_guardian(int cpu, const char *governor_path, const char *governor)
{
	char *speed_path __autofree = host_path(CPUFREQ "scaling_setspeed", cpu);
	char speed[HOST_WORD_SIZE] = "", byte;
	sigset_t all, before;
	int ends[2], error;
	pid_t pid;

	if (!strcmp(governor, "userspace"))
		host_read(speed, sizeof(speed), CPUFREQ "scaling_setspeed", cpu);
	if (pipe2(ends, O_CLOEXEC))
		return errno;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pid = fork();
	if (!pid) {
		setsid();
		dup2(ends[0], STDIN_FILENO);
		closefrom(STDOUT_FILENO);
		while (read(STDIN_FILENO, &byte, 1) > 0)
			;
		_exit(write_word(governor_path, governor) ||
		      (*speed && write_word(speed_path, speed)));
	}
	error = pid < 0 ? errno : 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close(ends[0]);
	if (error) {
		close(ends[1]);
		return error;
	}
	guardian.pid = pid;
	guardian.pipe = ends[1];
	return 0;
}

int host_governor_pin(int cpu)
{
	char *path __autofree = host_path(CPUFREQ "scaling_governor", cpu);
	char governor[HOST_WORD_SIZE];
	int error;

	host_governor_restore();
	if (!host_governor(cpu, governor))
		return fail(ENOENT, "CPU %d has no cpufreq, so its frequency is unknown", cpu);
	if (!strcmp(governor, "performance"))
		return 0;
	error = start_guardian(cpu, path, governor) ?: write_word(path, "performance");
	if (error) {
		host_governor_restore();
		return fail(error, "cannot change CPU %d's governor from %s to performance: %m%s",
			    cpu, governor, error == EACCES ? " (that takes root)" : "");
	}
	atexit(host_governor_restore);
	return 0;
}

void host_governor_restore(void)
{
	if (!guardian.pid)
		return;
	close(guardian.pipe);
	TEMP_FAILURE_RETRY(waitpid(guardian.pid, NULL, 0));
	guardian.pid = 0;
}
