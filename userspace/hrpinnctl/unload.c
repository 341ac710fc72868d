// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/common/cli.h"
#include "model/hrpinn_native.h"

static int unload(int argc, char **argv)
{
	const struct cli_option options[] = { {} };
	struct strings names = cli_parse(argc, argv, "NAME...", options);
	int status = EXIT_SUCCESS;

	for (int i = 0; i < names.count; i++) {
		if (hrpinn_unload(names.value[i])) {
			cli_note("%s", hrpinn_error());
			status = EXIT_FAILURE;
		}
	}
	hrpinn_native_tidy();
	return status;
}

COMMAND(unload, "unload", "remove named programs from the kernel");
