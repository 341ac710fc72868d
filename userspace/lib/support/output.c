// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/base.h"
#include "support/output.h"

int output_check(const char *path, const char *input)
{
	char *copy __autofree = xstrdup(path);
	struct stat out, in;

	if (access(path, W_OK) && (errno != ENOENT || access(dirname(copy), W_OK)))
		return fail(errno, "cannot write %s: %m", path);
	if (stat(path, &out))
		return 0;
	if (S_ISDIR(out.st_mode))
		return fail(EISDIR, "cannot write %s: it is a directory", path);
	if (input && !stat(input, &in) && in.st_dev == out.st_dev && in.st_ino == out.st_ino)
		return fail(EINVAL, "%s is the input; expected another name for the output", path);
	return 0;
}

int output_check_all(const char *path, const char *const *inputs, size_t count)
{
	int ret = 0;

	for (size_t i = 0; i < count && !ret; i++)
		ret = output_check(path, inputs[i]);
	return ret;
}
