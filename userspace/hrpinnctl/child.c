// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/base.h"
#include "hrpinnctl/child.h"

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

int child_check(const char *name, int status)
{
	if (WIFSIGNALED(status))
		return fail(ECHILD, "%s ended by signal %d", name, WTERMSIG(status));
	return status ? fail(ECHILD, "%s ended with status %d", name, WEXITSTATUS(status)) : 0;
}
