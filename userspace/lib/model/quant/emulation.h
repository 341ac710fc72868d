/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The HRPINN paper's stand-in for integer execution: values are rounded to a few bits and restored
 * at each boundary, while the arithmetic between boundaries stays in floating point.
 */
#ifndef HRPINN_EMULATION_H
#define HRPINN_EMULATION_H

#include "model/quant/calibration.h"

/* Weights are rounded beforehand, by quantize.h. */
enum emulated {
	EMULATE_INPUT = 1 << 0,
	EMULATE_ACTIVATIONS = 1 << 1,
	EMULATE_STATE = 1 << 2,
};

struct emulation {
	const struct model *model;
	const struct calibration *calibration; /* may be NULL if nothing is rounded */
	int bits;
	unsigned int rounded; /* of enum emulated */
	double *tape; /* of net_tape_size() */
};

/* The network in its own normalised units. */
void emulation_forward(const struct emulation *emulation, const double *x, double *y);
/* The same in physical units, for reference_replace_network(). */
void emulation_network(void *emulation, const double *x, double *y);
/* With EMULATE_STATE, rounds as inputs the states that the network sees as they are. */
void emulation_round_state(const struct emulation *emulation, double *state);

#endif /* HRPINN_EMULATION_H */
