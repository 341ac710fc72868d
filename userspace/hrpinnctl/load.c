// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "hrpinnctl/common/control.h"

/* The file's name without its directory and extension. The caller frees it. */
static char *name_after(const char *path)
{
	char *name = xstrdup(basename(path)), *dot = strrchr(name, '.');

	if (dot && dot != name)
		*dot = 0;
	return name;
}

static int load(int argc, char **argv)
{
	struct source_options how = { .kernel_only = true };
	struct control_options control = {};
	bool replace = false, json = false;
	const char *given = NULL;
	const struct cli_option options[] = {
		OPT_STRING("name,n", &given, "NAME",
			   "keep it under NAME (default: the file's name, less its extension)"),
		OPT_FLAG("replace", &replace, "take the place of your program of that name"),
		OPT_SET(&how),
		OPT_JACOBIANS(&control),
		OPT_CONTROLLER(&control),
		OPT_NATIVE(&how),
		OPT_COMPILE(&how),
		OPT_JSON(&json),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	char *name __autofree = given ? xstrdup(given) : name_after(words.value[0]);
	struct hrpinn_runner *runner __autoclose = control_open(words.value[0], &how, &control);
	int ret;

	if (!runner)
		return -EINVAL;
	ret = hrpinn_runner_keep(runner, name, replace);
	if (ret == -EEXIST)
		return fail(EEXIST, "\"%s\" is already loaded; pass --replace or another --name",
			    name);
	if (ret == -EINVAL && !given && !how.settings.count)
		return fail_in(ret, "%s needs a --name", words.value[0]);
	if (ret)
		return ret;
	if (json)
		report_print(stdout,
			     json_pack("{ss, si}", "name", name, "id",
				       hrpinn_runner_info(runner)->id),
			     true);
	else
		puts(name);
	return 0;
}

COMMAND(load, "load", "compile a model and keep it in the kernel under a name");
