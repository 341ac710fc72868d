// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/native/workshop.h"
#include "model/public.h"
#include "support/encode.h"

#define LOG "log"
#define MOST_QUOTED 300
#define MOST_BYTES (1 << 30)
#define NOT_FOUND 127 /* the shell's status for a program that it cannot find */

int workshop_open(struct workshop *workshop, const struct hrpinn_progress *progress)
{
	const char *temporary = secure_getenv("TMPDIR") ?: "/tmp";
	char *pattern __autofree = xasprintf("%s/hrpinn-XXXXXX", temporary);

	*workshop = (struct workshop){ .progress = progress };
	if (mkdtemp(pattern))
		workshop->folder = realpath(pattern, NULL);
	return workshop->folder ? 0 : fail(errno, "cannot make a folder in %s: %m", temporary);
}

static int remove_one(const char *path, const struct stat *, int, struct FTW *)
{
	remove(path);
	return 0;
}

void workshop_close(struct workshop *workshop)
{
	int error = errno;

	if (workshop->folder)
		nftw(workshop->folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
	free(workshop->folder);
	errno = error;
}

int make_folders_for(const char *path)
{
	char *folder __autofree = xstrdup(path);

	for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(folder, 0755) && errno != EEXIST)
			return fail(errno, "cannot make the folder %s: %m", folder);
	}
	return 0;
}

int workshop_write(const struct workshop *workshop, const char *name, const void *data, size_t size)
{
	char *path __autofree = xasprintf("%s/%s", workshop->folder, name);

	return make_folders_for(path) ?: file_write(path, data, size);
}

int workshop_expand(const struct workshop *workshop, const char *name, const char *text,
		    const struct substitution *substitutions)
{
	char *expanded __autofree = text_expand(text, substitutions);

	return workshop_write(workshop, name, expanded, strlen(expanded));
}

static void *workshop_read(const struct workshop *workshop, const char *name, size_t *size)
{
	char *path __autofree = xasprintf("%s/%s", workshop->folder, name);

	return file_read(path, MOST_BYTES, size);
}

int workshop_deliver(const struct workshop *workshop, const char *name, const char *path)
{
	size_t size;
	void *data __autofree = workshop_read(workshop, name, &size);

	return data ? file_write(path, data, size) : -errno;
}

/* In a process group of its own, so that the compilers that it starts can be ended with it. */
static int start(const struct workshop *workshop, const char *command, const char *argument,
		 pid_t *pid)
{
	const char *const argv[] = { "sh", "-c", command, "sh", argument, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addchdir_np(&actions, workshop->folder);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, LOG, O_WRONLY | O_CREAT | O_TRUNC,
					 0644);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	error = posix_spawn(pid, "/bin/sh", &actions, &attributes, (char *const *)argv, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error ? fail(error, "cannot run /bin/sh: %m") : 0;
}

static int explain(const struct workshop *workshop, const char *what, int status)
{
	size_t size;
	char *log __autofree = workshop_read(workshop, LOG, &size);
	const char *cause = log ? strstr(log, "error") ?: log : "";

	while (log && cause > log && cause[-1] != '\n')
		cause--;
	size = MIN(strcspn(cause, "\n"), MOST_QUOTED);
	if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND)
		return fail(ENOENT, "%s needs a program that is not installed: %.*s", what,
			    (int)size, cause);
	return fail(ECHILD, "%s failed: %.*s", what, (int)size, cause);
}

int workshop_run(const struct workshop *workshop, const char *what, const char *command,
		 const char *argument)
{
	int status = 0, ret;
	pid_t pid;

	ret = start(workshop, command, argument, &pid);
	if (ret)
		return ret;
	while (!waitpid(pid, &status, WNOHANG)) {
		ret = progress_report(workshop->progress, -1, "%s", what);
		if (ret)
			kill(-pid, SIGKILL);
		usleep(10000);
	}
	return ret ?: status ? explain(workshop, what, status) : 0;
}
