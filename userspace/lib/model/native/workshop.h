/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A temporary folder in which sources are written and other programs build them. */
#ifndef HRPINN_NATIVE_WORKSHOP_H
#define HRPINN_NATIVE_WORKSHOP_H

#include "model/hrpinn_model.h"
#include "model/native/texts.h"

struct workshop {
	char *folder;
	const struct hrpinn_progress *progress;
};

int workshop_open(struct workshop *workshop, const struct hrpinn_progress *progress);
/* Removes the folder. */
void workshop_close(struct workshop *workshop);
#define __autoremove __attribute__((cleanup(workshop_close)))

/* Folders in @name are made as needed. */
int workshop_write(const struct workshop *workshop, const char *name, const void *data,
		   size_t size);
int workshop_expand(const struct workshop *workshop, const char *name, const char *text,
		    const struct substitution *substitutions);

/*
 * Runs a shell @command in the folder, with @argument as $1. It holds nothing from a user but
 * through that and the environment. A failure quotes what it printed.
 */
int workshop_run(const struct workshop *workshop, const char *what, const char *command,
		 const char *argument);
/* Copies the file @name out to @path, whole or not at all. */
int workshop_deliver(const struct workshop *workshop, const char *name, const char *path);

/* Makes the folders that @path lies in. */
int make_folders_for(const char *path);

#endif /* HRPINN_NATIVE_WORKSHOP_H */
