// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/support/scratch.h"

int scratch_enter(void **state)
{
	char *path = xasprintf("%s/hrpinn-test.XXXXXX", getenv("TMPDIR") ?: "/tmp");

	*state = path;
	return mkdtemp(path) ? chdir(path) : -1;
}

static int remove_one(const char *path, const struct stat *status __attribute__((unused)),
		      int type __attribute__((unused)), struct FTW *place __attribute__((unused)))
{
	return remove(path);
}

int scratch_leave(void **state)
{
	char *path __autofree = *state;

	return chdir("/") ?: nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

void put_file(const char *path, const char *text)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		char *directory __autofree = xasprintf("%.*s", (int)(slash - path), path);

		mkdir(directory, 0777);
	}
	assert_int_equal(file_write(path, text, strlen(text)), 0);
}

void expect_file(const char *path, const char *text)
{
	char *found __autofree = file_read(path, 1 << 20, NULL);

	assert_non_null(found);
	assert_string_equal(found, text);
}

void expect_error(const char *part)
{
	if (!strstr(hrpinn_error(), part))
		fail_msg("found \"%s\", expected \"%s\" in it", hrpinn_error(), part);
}
