/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HRPINN_OUTPUT_H
#define HRPINN_OUTPUT_H

#include "support/base.h"

/*
 * Finds out before a long job whether its result could be written to @path, and refuses to write
 * it over @input, which may be NULL.
 */
int output_check(const char *path, const char *input);

/* The same for several inputs, any of which may be NULL. */
int output_check_all(const char *path, const char *const *inputs, size_t count);
#define output_spares(path, ...)                                \
	output_check_all(path, (const char *[]){ __VA_ARGS__ }, \
			 ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })))

#endif /* HRPINN_OUTPUT_H */
