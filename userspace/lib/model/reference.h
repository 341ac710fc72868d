/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The reference evaluator: a model with a plant, stepped in double precision as written. */
#ifndef HRPINN_REFERENCE_H
#define HRPINN_REFERENCE_H

#include "model/model.h"

/* An evaluator for one thread, with delay lines. It reads the present weights and parameters. */
struct reference;

struct reference *reference_create(const struct model *model);
void reference_free(struct reference *reference);

/* Empties the delay lines, which reference_step() fills, for a new run. */
void reference_reset(struct reference *reference);

/* From now on the delay lines are in @memory, of plant->memory doubles. */
void reference_use_memory(struct reference *reference, double *memory);

/* From now on @network gives the residuals for the features, in physical units. */
void reference_replace_network(struct reference *reference,
			       void (*network)(void *context, const double *x, double *y),
			       void *context);

void reference_features(struct reference *reference, const double *state, const double *input,
			double *feature);
void reference_derivative(struct reference *reference, const double *state, const double *input,
			  double *derivative);
void reference_output(struct reference *reference, const double *state, const double *input,
		      double *output);
/* @next_input, the inputs at the step's end, is read only if the plant interpolates. */
void reference_step(struct reference *reference, double *state, const double *input,
		    const double *next_input);

#endif /* HRPINN_REFERENCE_H */
