// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The paper's recipe is Adam on fixed points. The default is Levenberg-Marquardt on the network's
 * modes, with points that are drawn again and again where the equation is least satisfied.
 */
#include <math.h>
#include <string.h>

#include "train/pinn/collocation.h"

#define PINN_STREAM 0x9177
#define REDRAW_STEPS 10
#define POOL 8 /* candidates for each point */
#define EASE_SHARE 0.6 /* of the steps */
#define JET_ROWS 4

struct solver {
	const struct equation *equation;
	const struct pinn_options *options;
	struct net *net;
	struct modes *modes; /* or NULL to train the weights themselves */
	double direction[4], reach, upp;
	struct jet_shape shape;
	struct point *point; /* the equation's, then the conditions */
	size_t points;
	struct rng rng;
};

/* Gives found - target, and sets @slope to its derivative by the jet. */
static double miss(const struct solver *solver, const struct point *point, double *slope,
		   double *tape)
{
	const struct equation *e = solver->equation;
	double x[2] = { solver->reach * point->at[0], solver->reach * point->at[1] };
	double jet[JET_ROWS];
	int pp = 1 + e->coordinates;

	net_jet_forward(solver->net, &solver->shape, x, jet, tape);
	memset(slope, 0, JET_ROWS * sizeof(*slope));
	if (point->kind != POINT_EQUATION) {
		slope[point->kind == POINT_SLOPE] = 1;
		return jet[point->kind == POINT_SLOPE] - point->target;
	}
	slope[0] = e->u + e->uup * jet[1];
	slope[1] = e->up + e->uup * jet[0];
	slope[2] = e->uq;
	slope[pp] = solver->upp;
	return e->u * jet[0] + slope[1] * jet[1] + e->uq * jet[2] + solver->upp * jet[pp];
}

/* Gives a point's residual r and adds its gradient, times r if @by_residual, to @dweight. */
static double residual(const struct solver *solver, size_t item, double *dweight, bool by_residual,
		       double *tape)
{
	double factor = sqrt(solver->point[item].weight * (double)solver->points);
	double slope[JET_ROWS], r = factor * miss(solver, &solver->point[item], slope, tape);

	for (int k = 0; k < JET_ROWS; k++)
		slope[k] *= by_residual ? factor * r : factor;
	if (dweight)
		net_jet_backward(solver->net, &solver->shape, tape, slope, dweight);
	return r;
}

static void residuals(void *context, size_t item, double *r, double *jacobian, double *scratch)
{
	const struct solver *solver = context;
	double *tape = scratch + solver->net->weights;

	if (!jacobian || !solver->modes) {
		*r = residual(solver, item, jacobian, false, tape);
		return;
	}
	memset(scratch, 0, solver->net->weights * sizeof(double));
	*r = residual(solver, item, scratch, false, tape);
	modes_project(solver->modes, scratch, jacobian);
}

static double gradient(void *context, size_t item, double *sum, double *tape)
{
	double r = residual(context, item, sum, true, tape);

	return r * r;
}

static void changed(void *context)
{
	modes_apply(((struct solver *)context)->modes);
}

/* One point to each of @count strips across p. */
static void scatter(struct solver *solver, struct point *point, size_t count)
{
	for (size_t k = 0; k < count; k++) {
		double strip = (double)k + rng_uniform(&solver->rng, 0, 1);

		point[k] = (struct point){
			.at = { 2 * strip / (double)count - 1, rng_uniform(&solver->rng, -1, 1) },
			.weight = 1 / (double)solver->options->points,
		};
	}
}

/* Draws from a pool, half evenly and half in proportion to the size of the residual. */
static void redraw(struct solver *solver)
{
	size_t count = solver->options->points, size = POOL * count, taken = 0;
	struct point *pool __autofree = NEW(struct point, size);
	double *error __autofree = NEW(double, size);
	size_t tape = net_jet_tape_size(solver->net, &solver->shape);
	double *tapes __autofree = thread_spaces(tape);
	double total = 0, due = 0.5;

	scatter(solver, pool, size);
#pragma omp parallel for
	for (size_t k = 0; k < size; k++) {
		double slope[JET_ROWS];

		if (!watch_stopped(solver->options->watch))
			error[k] = fabs(miss(solver, &pool[k], slope, thread_space(tapes, tape)));
	}
	for (size_t k = 0; k < size; k++)
		total += error[k];
	for (size_t k = 0; k < size && total > 0; k++) {
		due += (double)count * (1 / (double)size + error[k] / total) / 2;
		for (; due >= 1 && taken < count; due--)
			solver->point[taken++] = pool[k];
	}
}

/* A steep front is out of reach from a flat start, so it is steepened by degrees. */
static void begin(void *context, int step)
{
	struct solver *solver = context;
	double left = 1 - step / (EASE_SHARE * solver->options->iterations);

	if (step % REDRAW_STEPS)
		return;
	solver->upp = solver->equation->upp;
	if (solver->options->iterations > step + REDRAW_STEPS)
		solver->upp *= pow(fmax(solver->equation->ease, 1), fmax(left, 0));
	redraw(solver);
}

static int train(struct solver *solver, struct progress *progress)
{
	const struct equation *equation = solver->equation;
	const struct pinn_options *options = solver->options;
	struct net *net = solver->net;
	struct problem problem = {
		.context = solver,
		.weights = net->weights,
		.weight = net->weight,
		.items = solver->points,
		.rows = 1,
		.scratch = net->weights + net_jet_tape_size(net, &solver->shape),
		.watch = options->watch,
		.residuals = residuals,
	};
	struct optimise_options settings = {
		.iterations = options->iterations,
		.seed = options->seed,
	};
	struct modes modes;
	int ret;

	if (options->recipe == HRPINN_RECIPE_PAPER) {
		problem.gradient = gradient;
		settings.optimiser = OPTIMISER_ADAM;
		settings.rate = PAPER_RATE;
		settings.final_rate = PAPER_FINAL_RATE;
		settings.batch = solver->points;
		return optimise(&problem, &settings, progress);
	}

	ret = lay_out(net, &equation->layout, &solver->rng) ?:
		      modes_init(&modes, net, equation->kernel, equation->hidden,
				 equation->hidden_modes, false);
	if (ret)
		return ret;
	solver->modes = &modes;
	problem.weights = modes.count;
	problem.weight = modes.amplitude;
	problem.begin = begin;
	problem.changed = changed;
	ret = optimise(&problem, &settings, progress);
	solver->modes = NULL;
	modes_release(&modes);
	return ret;
}

static void set_ports(struct model *model, const struct equation *equation, double reach)
{
	for (int i = 0; i < equation->coordinates; i++) {
		const struct coordinate *coordinate = &equation->coordinate[i];
		struct port *port = &model->in[i];

		snprintf(port->name, sizeof(port->name), "%s", coordinate->name);
		port->low = coordinate->low;
		port->high = coordinate->high;
		port->offset = (port->low + port->high) / 2;
		port->scale = (port->high - port->low) / (2 * reach);
	}
	snprintf(model->out->name, sizeof(model->out->name), "%s", equation->name);
	model->out->scale = equation->scale;
}

static int solve(struct model *model, const struct equation *equation,
		 const struct pinn_options *options, struct pinn_report *report)
{
	double reach = options->recipe == HRPINN_RECIPE_PAPER ? 1 : MODES_REACH;
	size_t points = options->points + equation->conditions;
	struct point *point __autofree = NEW(struct point, points);
	struct solver solver = {
		.equation = equation,
		.options = options,
		.net = model->net,
		.direction = { reach, 0, 0, reach },
		.reach = reach,
		.upp = equation->upp,
		.shape = { equation->coordinates, 1, solver.direction },
		.point = point,
		.points = points,
		.rng = rng_seed(options->seed, PINN_STREAM + 1),
	};
	struct progress progress = {};
	int ret;

	if (!net_has_jets(model->net))
		return fail(EINVAL, "this network has no second derivatives");
	if (model->net->weights > FIT_MAX_WEIGHTS)
		return fail(E2BIG, "the network has %zu weights; expected at most %d",
			    model->net->weights, FIT_MAX_WEIGHTS);
	scatter(&solver, point, options->points);
	memcpy(point + options->points, equation->condition, equation->conditions * sizeof(*point));
	ret = train(&solver, &progress);
	*report = (struct pinn_report){ progress.iteration, progress.loss, progress.stopped };
	set_ports(model, equation, reach);
	model_round(model);
	return ret;
}

struct model *collocate(const struct equation *equation, const struct pinn_options *options,
			struct pinn_report *report)
{
	struct rng rng = rng_seed(options->seed, PINN_STREAM);
	struct net *net = net_create(&options->shape, &rng);
	struct model *model = net ? model_create(NULL, net) : NULL;
	int ret;

	if (!model)
		return NULL;
	ret = solve(model, equation, options, report);
	if (!ret)
		return model;
	model_free(model);
	errno = -ret;
	return NULL;
}
