/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the library's own files know about a handle. */
#ifndef HRPINN_LIB_HANDLE_H
#define HRPINN_LIB_HANDLE_H

#include "runtime/hrpinn.h"
#include "module/engine/engine.h"
#include "uapi/hrpinn.h"

/**
 * struct hrpinn - a handle
 * @fd: the descriptor that is bound to the program; -1 in-process
 * @header: the whole image in-process; otherwise only what comes before its ops' data
 * @machine: runs the image in-process; otherwise NULL
 * @simd: runs its batches in-process, if that pays; otherwise NULL
 * @memory: where both live
 * @library: the shared object with their native code, or NULL
 * @row: room for a single step's row, in-process
 * @tunables: the present values
 * @settings: room to set each of them once
 * @cost: the verifier's estimate for each entry
 * @info: what hrpinn_info() gives
 */
struct hrpinn {
	int fd;
	struct hrpinn_header *header;
	struct hrpinn_machine *machine, *simd;
	void *memory, *library;
	double *row, *tunables;
	struct hrpinn_setting *settings;
	uint32_t cost[HRPINN_ENTRIES];
	struct hrpinn_info info;
};

/* Opens the device and checks its versions. Gives the descriptor or a negative errno. */
int hrpinn_device_open(void);

/* Records what a failed ioctl's errno means, after @action, and gives it negated. */
int hrpinn_device_fail(const char *action);

/* Fills @info from what the kernel, or the verifier, says of a program. */
void hrpinn_describe(struct hrpinn_info *info, const struct hrpinn_ioc_info *from);

/*
 * Sets @settings to @count names and values, if @header allows them all. No name may come twice,
 * so @settings never needs more room than the program has tunables.
 */
int hrpinn_settings_resolve(const struct hrpinn_header *header, const char *const *names,
			    const double *values, size_t count, struct hrpinn_setting *settings);

/* Memory that is aligned for an image or a machine, to free(); or NULL and a message. */
void *hrpinn_allocate(size_t size);

/* Applies an ioctl that takes a struct hrpinn_ioc_name, and explains its failure. */
int hrpinn_name_ioctl(int fd, unsigned long command, const char *name, uint32_t flags);

#endif /* HRPINN_LIB_HANDLE_H */
