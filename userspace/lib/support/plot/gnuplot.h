/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Talks to the gnuplot program. */
#ifndef HRPINN_PLOT_GNUPLOT_H
#define HRPINN_PLOT_GNUPLOT_H

#include <stdio.h>

/* Writes a string constant that gnuplot shows as @text and cannot take for anything else. */
void gnuplot_string(FILE *script, const char *text);

/* Runs @script. What it prints becomes the file @path, unless that is NULL. */
int gnuplot_run(const char *script, size_t size, const char *path);

#endif /* HRPINN_PLOT_GNUPLOT_H */
