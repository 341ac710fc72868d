// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "hrpinnctl/training/shape.h"

struct net_shape shape_from_options(const struct shape_options *options, int in, int out,
				    const int *hidden)
{
	struct net_shape shape = {
		.architecture = options->architecture,
		.activation = options->activation,
		.grid = (int)options->grid,
		.order = (int)options->order,
		.width = { in },
	};
	const double *width = options->widths.value;
	int count = options->widths.count;

	if (shape.activation && shape.architecture != ARCH_MLP)
		cli_usage_error("--activation is for --arch mlp");
	if (shape.grid && shape.architecture == ARCH_MLP)
		cli_usage_error("--grid is not for --arch mlp");
	if (shape.order && shape.architecture != ARCH_KAN)
		cli_usage_error("--order is for --arch kan");

	for (; !options->widths.count && *hidden; hidden++)
		shape.width[++shape.depth] = *hidden;
	if (count >= 3 && width[0] == in && width[count - 1] == out) {
		width++;
		count -= 2;
	}
	if (count >= NET_MAX_DEPTH)
		cli_usage_error("--widths: found %d hidden layers, expected at most %d", count,
				NET_MAX_DEPTH - 1);
	for (int i = 0; i < count; i++) {
		if (width[i] < 1 || width[i] > NET_MAX_WIDTH || width[i] != floor(width[i]))
			cli_usage_error("--widths: found %g, expected a whole number from 1 to %d",
					width[i], NET_MAX_WIDTH);
		shape.width[++shape.depth] = (int)width[i];
	}
	shape.width[++shape.depth] = out;
	return shape;
}

static void show_progress(void *label, const struct progress *progress)
{
	double done = (double)progress->iteration / progress->iterations;

	if (isnan(progress->best_validation))
		cli_progress(done, "%s: loss %.3g", (const char *)label, progress->loss);
	else
		cli_progress(done, "%s: loss %.3g, best validation %.3g", (const char *)label,
			     progress->loss, progress->best_validation);
}

static bool interrupted(void *label __attribute__((unused)))
{
	return cli_interrupted();
}

struct monitor cli_monitor(const char *label)
{
	return (struct monitor){ show_progress, interrupted, (void *)label };
}
