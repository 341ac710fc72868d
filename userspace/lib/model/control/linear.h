/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the designs share with linearisation. */
#ifndef HRPINN_CONTROL_LINEAR_H
#define HRPINN_CONTROL_LINEAR_H

#include "model/control/matrix.h"
#include "model/control/select.h"
#include "model/sensitivity.h"

/* An evaluator with its space. */
struct probe {
	struct evaluator *evaluator;
	struct evaluation evaluation;
};

int probe_init(struct probe *probe, const struct model *model, unsigned int by);
void probe_release(struct probe *probe);

#define PROBE(name) struct probe name __attribute__((cleanup(probe_release))) = {}

/* Sets @value, and gives its Jacobian in @arena. Each input has always had its present value. */
struct matrix probe_at(struct probe *probe, struct arena *arena, enum evaluator_function function,
		       const double *state, const double *input, double *value);
/* The same for the states and outputs in @measured. The Jacobian is by the states first. */
struct matrix probe_measured(struct probe *probe, struct arena *arena,
			     const struct selection *measured, const double *state,
			     const double *input, double *value);

/* Fills in the defaults of a point, and fails unless the plant can be there. */
int complete_point(const struct plant *plant, const double *given_state, const double *given_input,
		   double *state, double *input);

/* Which input, and how many steps ago, entry @i of @linear's x is, if it is no state. */
int past_input(const struct hrpinn_linear *linear, int i, int *steps);

#endif /* HRPINN_CONTROL_LINEAR_H */
