// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "hrpinnctl/common/source.h"

static int dump(int argc, char **argv)
{
	struct source_options how = { .runner.backend = HRPINN_RUN_USER };
	const struct cli_option options[] = { OPT_COMPILE(&how), {} };
	const char *source = cli_parse(argc, argv, "MODEL", options).value[0];
	struct hrpinn_runner *runner __autoclose = source_open(source, &how);
	char *text __autofree = runner ? hrpinn_dump(hrpinn_runner_program(runner)) : NULL;

	/* The names in a program file are whatever bytes its writer chose. */
	for (char *rest = text; rest && *rest; putchar('\n'))
		print_plain(stdout, strsep(&rest, "\n"));
	return text ? 0 : -EINVAL;
}

COMMAND(dump, "dump", "list the signals and ops of a model's compiled program");
