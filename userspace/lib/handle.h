/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the library's own files know about a handle. */
#ifndef HRPINN_LIB_HANDLE_H
#define HRPINN_LIB_HANDLE_H

#include "lib/hrpinn.h"
#include "module/engine/engine.h"
#include "uapi/hrpinn.h"

/**
 * struct hrpinn - a handle
 * @fd: the descriptor that is bound to the program; -1 in-process
 * @header: the whole image in-process; otherwise only its header and signals
 * @machine: runs the image in-process; otherwise NULL
 * @info: what hrpinn_info() gives
 */
struct hrpinn {
	int fd;
	struct hrpinn_header *header;
	struct hrpinn_machine *machine;
	struct hrpinn_info info;
};

/* Opens the device and checks its versions. Gives the descriptor or a negative errno. */
int hrpinn_device_open(void);

/* Records what a failed ioctl's errno means, after @action, and gives it negated. */
int hrpinn_device_fail(const char *action);

#endif /* HRPINN_LIB_HANDLE_H */
