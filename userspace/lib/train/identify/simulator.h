/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A model as identification simulates it, and the forward sensitivities of one simulation:
 *
 *	S+ = dF/dx S + dF/dp + sum over the network's calls of dF/dr dr/dw
 *
 * Row i of S is state i by the start, then by the unknowns: the weights w, then the parameters p.
 */
#ifndef HRPINN_TRAIN_SIMULATOR_H
#define HRPINN_TRAIN_SIMULATOR_H

#include "model/sensitivity.h"
#include "train/data.h"
#include "train/identify/surrogate.h"
#include "train/optimise/watch.h"

/* A residual is a channel's error times its gain. Copies share the evaluator. */
struct simulator {
	const struct model *model;
	const struct surrogate *surrogate; /* stands in for the network unless NULL */
	const struct dataset *data;
	struct evaluator *evaluator;
	struct watch *watch;
	int states, parameters, channels;
	int residuals; /* 0 if they have no weights */
	size_t weights, unknowns;
	double noise; /* added to the network's normalised inputs */
	int state[DATA_MAX_CHANNELS]; /* that the channel measures, or -1 */
	bool wraps[DATA_MAX_CHANNELS];
	double deviation[DATA_MAX_CHANNELS], gain[DATA_MAX_CHANNELS];
	uint64_t measured; /* a bit for each state */
	bool all_measured, needs_outputs, has_late, has_quaternions;
	size_t space; /* doubles that a propagator needs */
};

/* The gains start as the reciprocals of the deviations in @data. */
void simulator_init(struct simulator *simulator, const struct model *model,
		    const struct surrogate *surrogate, const struct dataset *data,
		    struct watch *watch);
void simulator_release(struct simulator *simulator);

enum propagation {
	PROPAGATE_VALUES,
	PROPAGATE_BY_START, /* S has the start's columns alone */
	PROPAGATE_BY_ALL,
	PROPAGATE_PARTIALS, /* no S, but .jacobian and .seen for backpropagation */
};

/* One thread's simulation. */
struct propagator {
	const struct simulator *simulator;
	struct evaluation evaluation;
	enum propagation depth;
	struct rng rng;
	double state[PLANT_MAX_STATES];
	size_t width; /* of S; 0 if there is none */
	double *sensitivity, *spare, *row;

	/* Of the latest evaluation */
	enum evaluator_function function;
	double *jacobian; /* as evaluate() gives it */
	double *seen; /* [calls][features]: the network's normalised inputs */
	double *by_weight; /* [calls][residuals][weights] */
	double *tape;
};

/* Starts with S = I. @seed fixes the noise, and @space is simulator->space doubles. */
void propagator_init(struct propagator *p, const struct simulator *simulator,
		     enum propagation depth, const double *state, uint64_t seed, double *space);
/* evaluate(), with the partial derivatives that the depth needs. */
void propagator_evaluate(struct propagator *p, enum evaluator_function function,
			 const double *state, const double *input, const double *next_input,
			 double *value);
/* Sets @row[width] to the derivatives of that evaluation's value @i, where @s was the state's S. */
void propagator_chain(const struct propagator *p, int i, const double *s, double *row);
/*
 * Takes a step or a part of one into @state and p->spare, which propagator_commit() then makes
 * the present S. False if a state is not finite.
 */
bool propagator_step(struct propagator *p, enum evaluator_function function, const double *input,
		     const double *next_input, double *state);
void propagator_commit(struct propagator *p);

/* Adds @dr . dr/dw to @gradient, where the network saw the normalised inputs @seen. */
void propagator_backward(struct propagator *p, const double *seen, const double *dr,
			 double *gradient);

#endif /* HRPINN_TRAIN_SIMULATOR_H */
