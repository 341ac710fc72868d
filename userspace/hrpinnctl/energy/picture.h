/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The picture of "energy report". */
#ifndef HRPINN_ENERGY_PICTURE_H
#define HRPINN_ENERGY_PICTURE_H

#include "energy/align.h"

/* Draws the power during the recording, and shades each window that is not idle. */
int picture_write(const char *path, const struct recording *recording, const struct trace *trace,
		  const struct alignment *alignment);

#endif /* HRPINN_ENERGY_PICTURE_H */
