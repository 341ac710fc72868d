/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HRPINN_OUTPUT_H
#define HRPINN_OUTPUT_H

/*
 * Finds out before a long job whether its result could be written to @path, and refuses to write
 * it over @input, which may be NULL.
 */
int output_check(const char *path, const char *input);

#endif /* HRPINN_OUTPUT_H */
