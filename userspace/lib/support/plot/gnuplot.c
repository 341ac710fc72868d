// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <jansson.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/base.h"
#include "support/plot/gnuplot.h"

void gnuplot_string(FILE *script, const char *text)
{
	json_t *utf8 = json_string(text);

	fputc('"', script);
	for (const unsigned char *p = (const unsigned char *)text; p && *p; p++) {
		if (isalnum(*p) || *p == ' ')
			fputc(*p, script);
		else if (iscntrl(*p) || (*p > 127 && !utf8))
			fputc('?', script);
		else /* after a zero, gnuplot reads up to three more octal digits */
			fprintf(script, "\\0%03o", *p);
	}
	fputc('"', script);
	json_decref(utf8);
}

/* @files become its standard input, output and error. */
static int spawn_and_wait(const int *files)
{
	char *const argv[] = { "gnuplot", "--default-settings", NULL };
	posix_spawn_file_actions_t actions;
	char complaint[400] = "";
	int error, status;
	off_t size;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < 3; i++)
		posix_spawn_file_actions_adddup2(&actions, files[i], i);
	error = posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error)
		return fail(error, "cannot run gnuplot: %m; install the package gnuplot-nox");
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return fail(errno, "cannot wait for gnuplot: %m");
	if (!status)
		return 0;
	size = lseek(files[2], 0, SEEK_END);
	if (pread(files[2], complaint, sizeof(complaint) - 1,
		  MAX(size - (off_t)sizeof(complaint) + 1, 0)) <= 0)
		return fail(EIO, "gnuplot failed with wait status %#x", status);
	for (char *p = complaint; *p; p++)
		*p = isspace((unsigned char)*p) ? ' ' : *p;
	return fail(EIO, "gnuplot failed: %s", strstr(complaint, "line ") ?: complaint);
}

static int save(int output, const char *path)
{
	off_t size = lseek(output, 0, SEEK_END);
	void *picture = mmap(NULL, size, PROT_READ, MAP_PRIVATE, output, 0);
	int ret;

	if (picture == MAP_FAILED)
		return fail(EIO, "gnuplot drew nothing for %s", path);
	ret = file_write(path, picture, size);
	munmap(picture, size);
	return ret;
}

int gnuplot_run(const char *script, size_t size, const char *path)
{
	int files[3], ret = 0;

	for (int i = 0; i < 3; i++) {
		files[i] = memfd_create("gnuplot", MFD_CLOEXEC);
		if (files[i] < 0)
			ret = fail(errno, "cannot make a file for gnuplot: %m");
	}
	if (!ret && pwrite(files[0], script, size, 0) != (ssize_t)size)
		ret = fail(ENOSPC, "cannot hand gnuplot its %zu bytes of data", size);
	if (!ret)
		ret = spawn_and_wait(files);
	if (!ret && path)
		ret = save(files[1], path);
	for (int i = 0; i < 3; i++) {
		if (files[i] >= 0)
			close(files[i]);
	}
	return ret;
}
