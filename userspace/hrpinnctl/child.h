/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A program that the user asks a command to run. */
#ifndef HRPINN_CHILD_H
#define HRPINN_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

/* Its output goes to stderr, which leaves stdout to the command's own data. */
int child_start(pid_t *pid, const char *const *argv, bool share_stdin);
/* Fails unless @status, from waitpid(), is a success. */
int child_check(const char *name, int status);

/* Ends it by SIGTERM or, a second later, by SIGKILL. */
void child_stop(pid_t pid);
/* Waits for its end, and stops it after Ctrl-C. */
int child_wait(pid_t pid, int *status);

#endif /* HRPINN_CHILD_H */
