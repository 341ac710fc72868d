/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A network of one held input is one curve for each output. */
#ifndef HRPINN_COMPILE_LINE_H
#define HRPINN_COMPILE_LINE_H

#include "model/compile/probe.h"
#include "model/net/emitter.h"

struct line_curves {
	struct curves curves; /* of the network's own input; constant beyond its hold */
	const struct subject *subject;
	double *tape;
	double point[CURVES_MAX_BREAKS];
	int points;
};

/*
 * False if the network has too many features, or kinks that cannot be listed. With @rough, its
 * layers have kinks. The caller frees the tape either way.
 */
bool line_outline(struct line_curves *line, const struct subject *subject, bool rough);

#endif /* HRPINN_COMPILE_LINE_H */
