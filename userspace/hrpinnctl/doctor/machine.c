// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What several diagnoses ask about the machine. */
#include <glob.h>
#include <string.h>

#include "hrpinnctl/doctor/doctor.h"
#include "support/host/host.h"

#define LINE_SIZE 256

const char *kernel_release(void)
{
	static char text[LINE_SIZE];

	host_read(text, sizeof(text), "/proc/sys/kernel/osrelease");
	return text;
}

char *first_match(char *pattern)
{
	char *path = NULL;
	glob_t matches;

	if (!glob(pattern, GLOB_BRACE, NULL, &matches))
		path = xstrdup(matches.gl_pathv[0]);
	globfree(&matches);
	free(pattern);
	return path;
}

bool machine_has(char *pattern)
{
	char *path __autofree = first_match(pattern);

	return path;
}

bool machine_file_has(const char *text, const char *path)
{
	char *pattern __autofree = host_path("%s", path);
	bool found = false;
	glob_t files = {};

	glob(pattern, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && !found; i++) {
		size_t size;
		char *data __autofree = file_read(files.gl_pathv[i], 1 << 24, &size);

		found = data && memmem(data, size, text, strlen(text));
	}
	globfree(&files);
	return found;
}

bool machine_has_module(const char *name)
{
	char *index __autofree =
		xasprintf("/lib/modules/%s/modules.{dep,builtin}", kernel_release());
	char *file __autofree = xasprintf("/%s.ko", name);

	return machine_has(host_path("/sys/module/%s", name)) || machine_file_has(file, index);
}

bool user_is_capable(int capability)
{
	char *path __autofree = host_path("/proc/self/status");
	char *status __autofree = file_read(path, 1 << 16, NULL);
	const char *mask = status ? strstr(status, "CapEff:") : NULL;

	return mask && strtoull(mask + strlen("CapEff:"), NULL, 16) >> capability & 1;
}
