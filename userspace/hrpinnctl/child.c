// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hrpinnctl/child.h"
#include "hrpinnctl/common/cli.h"

#define NAP_NS 100000000
#define NAPS_OF_GRACE 10

int child_start(pid_t *pid, const char *const *argv, bool share_stdin)
{
	posix_spawn_file_actions_t actions;
	int error;

	posix_spawn_file_actions_init(&actions);
	if (!share_stdin)
		posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	error = posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return error ? fail(error, "cannot run %s: %m", argv[0]) : 0;
}

static int reap(pid_t pid, int *status, bool stop)
{
	sigset_t exits, before;
	pid_t ended;
	int naps = 0;

	sigemptyset(&exits);
	sigaddset(&exits, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &exits, &before);
	while (!(ended = waitpid(pid, status, WNOHANG))) {
		if (stop || cli_interrupted()) {
			if (!naps || naps >= NAPS_OF_GRACE)
				kill(pid, naps ? SIGKILL : SIGTERM);
			naps++;
		}
		sigtimedwait(&exits, NULL, &(struct timespec){ .tv_nsec = NAP_NS });
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ended < 0 ? fail(errno, "cannot wait for the command: %m") : 0;
}

int child_wait(pid_t pid, int *status)
{
	return reap(pid, status, false);
}

void child_stop(pid_t pid)
{
	reap(pid, NULL, true);
}

int child_check(const char *name, int status)
{
	if (WIFSIGNALED(status))
		return fail(ECHILD, "%s ended by signal %d", name, WTERMSIG(status));
	return status ? fail(ECHILD, "%s ended with status %d", name, WEXITSTATUS(status)) : 0;
}
