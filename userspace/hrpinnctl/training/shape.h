/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options that choose a network, and the monitor that shows its training. */
#ifndef HRPINN_TRAINING_SHAPE_H
#define HRPINN_TRAINING_SHAPE_H

#include "hrpinnctl/cli.h"
#include "model/net/net.h"
#include "train/optimise/optimise.h"

/* Start from zeros, and set .architecture to the command's default. */
struct shape_options {
	int architecture, activation;
	struct numbers widths;
	long grid, order;
};

/* @arch and @hidden are the defaults, as string literals for the help. */
#define SHAPE_OPTIONS(o, arch, hidden)                                                             \
	OPT_CHOICE("arch", &(o)->architecture, architecture_names,                                 \
		   "the network's architecture (default " arch ")"),                               \
		OPT_NUMBERS("widths", &(o)->widths, "N,...",                                       \
			    "widths of the hidden layers, or of all layers (default " hidden ")"), \
		OPT_CHOICE("activation", &(o)->activation, activation_names,                       \
			   "of an MLP's hidden layers"),                                           \
		OPT_INTEGER("grid", &(o)->grid, "N", 1, NET_MAX_GRID,                              \
			    "spline intervals, Gaussian centres or Chebyshev degree"),             \
		OPT_INTEGER("order", &(o)->order, "K", 1, NET_MAX_ORDER,                           \
			    "of a KAN's B-splines (default 3)")

/*
 * The shape for @in inputs and @out outputs. Three or more widths that begin with @in and end with
 * @out are all the layers, as in 2,8,1; any others are the hidden ones. Without --widths those are
 * @hidden, which ends in 0. Exits on bad usage.
 */
struct net_shape shape_from_options(const struct shape_options *options, int in, int out,
				    const int *hidden);

/* Draws the progress line after @label, and stops once cli_interrupted(). */
struct monitor cli_monitor(const char *label);

#endif /* HRPINN_TRAINING_SHAPE_H */
