/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options that choose a network. */
#ifndef HRPINN_TRAINING_SHAPE_H
#define HRPINN_TRAINING_SHAPE_H

#include "hrpinnctl/common/cli.h"
#include "train/hrpinn_train.h"

#define SHAPE_MAX_WIDTHS 16

/* Start from SHAPE_DEFAULTS. */
struct shape_options {
	int architecture, activation;
	struct numbers widths;
	long grid, order;
	uint32_t whole_widths[SHAPE_MAX_WIDTHS];
};

#define SHAPE_DEFAULTS { .architecture = -1 }

/* @arch and @hidden are the defaults, as string literals for the help. */
#define SHAPE_OPTIONS(o, arch, hidden)                                                             \
	OPT_CHOICE("arch", &(o)->architecture, hrpinn_architectures(),                             \
		   "the network's architecture (default " arch ")"),                               \
		OPT_NUMBERS("widths", &(o)->widths, "N,...",                                       \
			    "widths of the hidden layers, or of all layers (default " hidden ")"), \
		OPT_CHOICE("activation", &(o)->activation, hrpinn_activations(),                   \
			   "of an MLP's hidden layers"),                                           \
		OPT_INTEGER("grid", &(o)->grid, "N", 1, 400,                                       \
			    "spline intervals, Gaussian centres or Chebyshev degree"),             \
		OPT_INTEGER("order", &(o)->order, "K", 1, 10, "of a KAN's B-splines (default 3)")

/* The result points into @options. Exits on bad usage. */
struct hrpinn_network_options shape_network(struct shape_options *options);

#endif /* HRPINN_TRAINING_SHAPE_H */
