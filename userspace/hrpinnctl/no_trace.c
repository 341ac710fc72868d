// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Stands for hrpinnctl trace in a build without the BPF tools. */
#include "hrpinnctl/common/cli.h"

static int trace(int argc, char **argv)
{
	(void)argc;
	(void)argv;
	return fail(
		ENOTSUP,
		"this hrpinnctl was built without clang, libbpf or a bpftool that runs; install them and build again (on Ubuntu, with make BPFTOOL=/usr/lib/linux-tools/VERSION/bpftool)");
}

COMMAND(trace, "trace", "not in this build, which lacked the BPF tools");
