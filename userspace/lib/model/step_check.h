/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Whether a plant's step is short enough for its integrator. */
#ifndef HRPINN_STEP_CHECK_H
#define HRPINN_STEP_CHECK_H

#include "model/model.h"

/*
 * Fails with -ERANGE if steps from @state, with @input held, would give a wrong trajectory. The
 * message names a number of substeps that works, or another cure. *@substeps, unless that is NULL,
 * is set to that number: the plant's own if it passes, and 0 if none is enough.
 */
int model_check_step(const struct model *model, const double *state, const double *input,
		     int *substeps);

/* The same for one thread that checks a model often. It reads the present parameters. */
struct step_checker;

struct step_checker *step_checker_create(const struct model *model);
void step_checker_free(struct step_checker *checker);
int step_check(struct step_checker *checker, const double *start, const double *input,
	       int *substeps);

#endif /* HRPINN_STEP_CHECK_H */
