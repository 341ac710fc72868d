// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

#include "train/identify/origin.h"

#define N PLANT_MAX_STATES
#define NEAR_ZERO 0.2 /* of an input's range */
#define CONTRADICTION 0.25 /* of a measurement's deviation, beyond what its neighbours differ by */
#define NEWTON_STEPS 16
#define RANK_TOLERANCE 1e-11

/* An input that never changes is a step at the start. */
static bool idles_at_zero(const struct take *take, int inputs, int i)
{
	double low = INFINITY, high = -INFINITY;

	for (size_t t = 0; t < take->samples; t++) {
		low = MIN(low, take->input[t * inputs + i]);
		high = MAX(high, take->input[t * inputs + i]);
	}
	return low == high || fmax(low, -high) <= NEAR_ZERO * (high - low);
}

/* Whether the first measurement of @state in @take is far from @value. */
static bool contradicts(const struct dataset *data, const struct plant *plant, struct take *take,
			int state, double value)
{
	struct dataset alone = *data;
	size_t width = data->channels;

	alone.trajectories = 1;
	alone.trajectory = take;
	for (int c = 0; c < data->channels; c++) {
		const double *y = take->measured + c;
		double noise = 0;

		if (plant_signal_state(plant, data->signal[c]) != state)
			continue;
		for (size_t t = 2; t < MIN(take->samples, 10); t++)
			noise = fmax(noise, fabs(y[t * width] - 2 * y[(t - 1) * width] +
						 y[(t - 2) * width]));
		if (fabs(plant_signal_error(plant, data->signal[c], value, *y)) >
		    CONTRADICTION * dataset_deviation(&alone, c) + noise)
			return true;
	}
	return false;
}

void origin_assume_one(const struct dataset *data, struct take *take, const struct plant *plant,
		       const double *given, struct assumption assumption)
{
	if (take->resumed)
		return;
	take->origin = (struct origin){ .given = given, .rest = assumption.rest };
	for (int i = 0; assumption.stated && i < plant->states; i++) {
		const struct plant_signal *state = &plant->state[i];
		const struct expr *start = state->start_declared ? &plant->node[state->start] :
								   NULL;

		if (given && !isnan(given[i]))
			take->origin.fixed |= 1ULL << i;
		/* A value that follows a parameter is not known yet. */
		else if (start && (start->kind != EXPR_CONSTANT ||
				   !contradicts(data, plant, take, i, start->value)))
			take->origin.declared |= 1ULL << i;
	}
	for (int i = 0; i < data->inputs; i++) {
		bool zero = assumption.idle && idles_at_zero(take, data->inputs, i);

		for (size_t row = 1; row <= take->earlier; row++)
			(take->input - row * data->inputs)[i] = zero ? 0 : take->input[i];
	}
}

void origin_assume(struct dataset *data, const struct plant *plant, const double *given,
		   struct assumption assumption)
{
	for (size_t k = 0; k < data->trajectories; k++)
		origin_assume_one(data, &data->trajectory[k], plant, given, assumption);
}

const char *origin_describe(const struct take *take, int states, bool estimated)
{
	static const char *const words[][4] = {
		{ "measured", "estimated", "at rest", "none" },
		{ "declared, the others measured", "declared, the others estimated",
		  "declared, the others at rest", "declared" },
		{ "given, the others measured", "given, the others estimated",
		  "given, the others at rest", "given" },
	};
	int known = take->start || take->origin.fixed ? 2 : !!take->origin.declared;

	return words[known][!origin_open_states(take, states) ? 3 :
			    take->origin.rest		      ? 2 :
								estimated];
}

uint64_t origin_open_states(const struct take *take, int states)
{
	uint64_t open = 0;

	for (int i = 0; i < states; i++)
		if (!take->start || isnan(take->start[i]))
			open |= 1ULL << i;
	return open & ~(take->origin.fixed | take->origin.declared);
}

static void set_known(struct propagator *p, const struct take *take)
{
	const struct origin *origin = &take->origin;
	double declared[N];

	if (origin->declared)
		propagator_evaluate(p, EVALUATE_START, p->state, take->input, NULL, declared);
	for (int i = 0; i < p->simulator->states; i++) {
		double *row = p->sensitivity + i * p->width;
		bool known = take->start && !isnan(take->start[i]);

		if (known || origin->fixed >> i & 1) {
			p->state[i] = known ? take->start[i] : origin->given[i];
			memset(row, 0, p->width * sizeof(double));
		} else if (origin->declared >> i & 1) {
			p->state[i] = declared[i];
			if (p->width)
				propagator_chain(p, i, p->sensitivity, p->row);
			memcpy(row, p->row, p->width * sizeof(double));
		}
	}
}

/* The open states, and the pseudo-inverse of A = dF/dx - I among them, by columns. */
struct equilibrium {
	int count, state[N];
	double inverse[N * N];
};

/* Rows are scaled to one size, so that a slow state counts like a fast one. */
static bool invert(const struct propagator *p, struct equilibrium *e)
{
	int m = e->count, n = p->simulator->states, rank;
	double a[N * N], singular[N], work[8 * N];

	memset(e->inverse, 0, sizeof(double) * m * m);
	for (int i = 0; i < m; i++) {
		double size;

		for (int j = 0; j < m; j++)
			a[j * m + i] = p->jacobian[e->state[j] * n + e->state[i]] - (i == j);
		size = cblas_dasum(m, a + i, m);
		if (!isfinite(size))
			return false;
		e->inverse[i * m + i] = size > RANK_TOLERANCE ? 1 / size : 0;
		cblas_dscal(m, e->inverse[i * m + i], a + i, m);
	}
	return !LAPACKE_dgelss_work(LAPACK_COL_MAJOR, m, m, m, a, m, e->inverse, m, singular,
				    RANK_TOLERANCE, &rank, work, ARRAY_SIZE(work));
}

/* Newton's method for F(x) = x, by the shortest steps, so that what is conserved stays. */
static bool find_rest(struct propagator *p, const double *input, struct equilibrium *e)
{
	const struct plant *plant = p->simulator->model->plant;
	enum propagation depth = p->depth;
	double next[N], change[N];
	bool found = true, moving = true;

	p->depth = PROPAGATE_BY_START;
	for (int step = 0; step < NEWTON_STEPS && moving && found; step++) {
		propagator_evaluate(p, EVALUATE_STEP, p->state, input, NULL, next);
		found = invert(p, e);
		for (int k = 0; k < e->count; k++) {
			int i = e->state[k];

			change[k] = plant_difference(&plant->state[i], next[i], p->state[i]);
		}
		moving = false;
		for (int k = 0; found && k < e->count; k++) {
			double move = cblas_ddot(e->count, e->inverse + k, e->count, change, 1);

			p->state[e->state[k]] -= move;
			moving |= fabs(move) > 1e-9 * fabs(p->state[e->state[k]]) + 1e-14;
		}
		plant_confine(plant, p->state);
	}
	p->depth = depth;
	return found;
}

/* By the implicit function theorem, S becomes S - A^+ (S+ - S). */
static void come_to_rest(struct propagator *p, const struct take *take)
{
	const double *input = take->input - p->simulator->data->inputs;
	uint64_t open = origin_open_states(take, p->simulator->states);
	size_t width = p->width;
	struct equilibrium e;
	double next[N];

	e.count = 0;
	for (int i = 0; i < p->simulator->states; i++)
		if (open >> i & 1)
			e.state[e.count++] = i;
	if (!e.count || !find_rest(p, input, &e) || !width ||
	    !propagator_step(p, EVALUATE_STEP, input, NULL, next))
		return;
	cblas_daxpy(p->simulator->states * (int)width, -1, p->sensitivity, 1, p->spare, 1);
	for (int k = 0; k < e.count; k++)
		for (int j = 0; j < e.count; j++)
			cblas_daxpy((int)width, -e.inverse[j * e.count + k],
				    p->spare + e.state[j] * width, 1,
				    p->sensitivity + e.state[k] * width, 1);
	/* What is left of a start that the equilibrium determines is rounding. */
	for (int k = 0; k < e.count; k++)
		if (fabs(p->sensitivity[e.state[k] * (width + 1)]) < 1e-12)
			for (int i = 0; i < p->simulator->states; i++)
				p->sensitivity[i * width + e.state[k]] = 0;
}

/* q / |q|, whose derivative is (I - q q') / |q|. */
static void normalise(struct propagator *p, int w)
{
	double *q = p->state + w, *s = p->sensitivity + w * p->width, norm = cblas_dnrm2(4, q, 1);

	if (!(norm > 0))
		return;
	cblas_dscal(4, 1 / norm, q, 1);
	for (size_t k = 0; k < p->width; k++) {
		double along = cblas_ddot(4, q, 1, s + k, (int)p->width);

		for (int i = 0; i < 4; i++)
			s[i * p->width + k] = (s[i * p->width + k] - along * q[i]) / norm;
	}
}

void origin_apply(struct propagator *p, const struct take *take)
{
	const struct plant *plant = p->simulator->model->plant;

	p->evaluation.earlier = 0;
	if (take)
		set_known(p, take);
	for (int i = 0; p->simulator->has_quaternions && i < plant->states; i++)
		if (plant->state[i].quaternion == 1)
			normalise(p, i);
	if (take && take->origin.rest)
		come_to_rest(p, take);
}
