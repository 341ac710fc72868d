// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "train/optimise/erkan_aids.h"
#include "train/optimise/normal.h"
#include "train/optimise/sparsity.h"
#include "train/identify/stage.h"

#define PSEUDO_PULL 1.0 /* of all pseudo-observations together, relative to the data's */
#define MIN_PSEUDO_ERROR 3e-3
#define NEAR_ZERO 0.02 /* of a parameter's unit */
#define START_STEPS 2
#define NOISE_PATIENCE 3
#define FEW_WINDOWS 4
#define NEAR_POWER 4
#define VISITS 2000
#define WEIGH_EVERY 3 /* iterations between updates of the surrogate's prior */
#define WEIGH_UNTIL 10
#define EVEN_KNOTS 0.02 /* as in the HRPINN paper */

struct stage {
	struct stage_plan plan;
	struct simulator simulator, checker;
	struct shooting training, validation, near;
	struct problem problem;
	struct net *net; /* NULL while a surrogate stands in for it */
	struct net *best; /* for its knots, if they move */
	size_t weights;
	double *unit; /* of each unknown */
	double *base, *moved; /* the unknowns at the last Jacobian; their change, times the unit */
	double *decay, *entropy, *low, *high;
	struct plant_parameter **parameter; /* the trainable ones */
	double *seen; /* normalised features, for grid updates and entropies */
	size_t visits;
	double pseudo_gain[PLANT_MAX_RESIDUALS];
	double error; /* mean square, after the last iteration */
	int iteration;
};

static double *weights_of(const struct stage *stage)
{
	return stage->net ? stage->net->weight : stage->plan.surrogate->weight;
}

static void changed(void *context)
{
	struct stage *stage = context;
	const double *x = stage->problem.weight;

	memcpy(weights_of(stage), x, stage->weights * sizeof(*x));
	for (size_t i = stage->weights; i < stage->problem.weights; i++) {
		struct plant_parameter *parameter = stage->parameter[i - stage->weights];

		/* Scaling must not round a value off its bound. */
		parameter->value = x[i] <= stage->low[i]  ? parameter->low :
				   x[i] >= stage->high[i] ? parameter->high :
							    x[i] * stage->unit[i];
	}
	for (size_t i = 0; i < stage->problem.weights; i++)
		stage->moved[i] = (x[i] - stage->base[i]) * stage->unit[i];
}

/*
 * A time constant that shrinks in one leap can land below the integrator's step, where the
 * method's error mimics the true decay. So a step at most halves a parameter that is not near zero.
 */
static bool too_far(void *context, const double *from, const double *step)
{
	const struct stage *stage = context;

	for (size_t i = stage->weights; i < stage->problem.weights; i++)
		if (fabs(from[i]) > NEAR_ZERO && step[i] / from[i] < -0.5 &&
		    !stage->parameter[i - stage->weights]->in_table)
			return true;
	return false;
}

static void settle(struct stage *stage)
{
	size_t size = stage->problem.weights * sizeof(double);

	if (stage->plan.data && stage->plan.optimise.optimiser == OPTIMISER_LM)
		shooting_settle(&stage->training, stage->moved);
	memcpy(stage->base, stage->problem.weight, size);
	memset(stage->moved, 0, size);
}

static uint64_t noise_seed(const struct stage *stage, size_t item)
{
	return stage->plan.optimise.seed + ((uint64_t)stage->iteration << 40) + (item << 8);
}

/* The items after the windows each hold as many pseudo-observations as a window has residuals. */
static void pseudo_residuals(const struct stage *stage, size_t item, double *r, double *jacobian,
			     double *scratch)
{
	const struct pseudo_observations *pseudo = stage->plan.pseudo;
	size_t rows = stage->problem.rows, k = (item - stage->training.windows) * rows;

	memset(r, 0, rows * sizeof(*r));
	for (size_t row = 0; row < rows && k < pseudo->count; row++, k++)
		r[row] = pseudo_residual(pseudo, stage->net, k,
					 stage->pseudo_gain[k % stage->net->out],
					 jacobian ? jacobian + row * stage->problem.weights : NULL,
					 scratch);
}

static void residuals(void *context, size_t item, double *r, double *jacobian, double *scratch)
{
	struct stage *stage = context;
	size_t n = stage->problem.weights;

	if (item >= stage->training.windows) {
		pseudo_residuals(stage, item, r, jacobian, scratch);
	} else if (!jacobian) {
		shooting_residuals(&stage->training, item, stage->moved, noise_seed(stage, item), r,
				   scratch);
	} else {
		shooting_jacobian(&stage->training, item, noise_seed(stage, item), r, jacobian,
				  scratch);
		for (size_t row = 0; row < stage->problem.rows; row++)
			for (size_t i = stage->weights; i < n; i++)
				jacobian[row * n + i] *= stage->unit[i];
	}
}

static double pseudo_gradient(const struct stage *stage, size_t item, double *sum, double *scratch)
{
	const struct pseudo_observations *pseudo = stage->plan.pseudo;
	size_t first = (item - stage->training.windows) * stage->problem.rows;
	double squares = 0;

	for (size_t k = first; k < MIN(first + stage->problem.rows, pseudo->count); k++) {
		double gain = stage->pseudo_gain[k % stage->net->out];
		double r = pseudo_residual(pseudo, stage->net, k, gain, NULL, scratch);

		pseudo_residual(pseudo, stage->net, k, gain * r, sum, scratch);
		squares += r * r;
	}
	return squares;
}

static double gradient(void *context, size_t item, double *sum, double *scratch)
{
	const struct stage *stage = context;
	const struct shooting *training = &stage->training;
	double squares;

	if (item >= training->windows)
		return pseudo_gradient(stage, item, sum, scratch);
	for (size_t i = stage->weights; i < stage->problem.weights; i++)
		sum[i] /= stage->unit[i];
	squares = window_gradient(&stage->simulator, &training->window[item],
				  training->start + item * stage->simulator.states,
				  noise_seed(stage, item), sum, scratch);
	for (size_t i = stage->weights; i < stage->problem.weights; i++)
		sum[i] *= stage->unit[i];
	return squares;
}

static double penalty(void *context, double *half_gradient, double *curvature)
{
	const struct stage *stage = context;
	const struct regularisation *options = stage->plan.options;
	const struct net *net = stage->net;

	for (size_t k = 0; curvature && k < net->weights; k++)
		curvature[k] +=
			entropy_stiffness(stage->entropy[k], options->entropy, net->weight[k]);
	return 2 * entropy_penalty(net, stage->entropy, options->entropy / 2, half_gradient) +
	       sparsity_penalty(net, options->l1, options->edge_entropy, half_gradient, curvature);
}

static double independent_rows(const struct stage *stage)
{
	return (double)(stage->problem.items * stage->problem.rows) /
	       (stage->training.redundancy ?: 1);
}

/* The share of the problem's rows that are not zeros standing for nothing. */
static double filled(const struct stage *stage)
{
	if (!stage->plan.data)
		return 1;
	return (double)stage->training.measurements /
	       (double)(stage->training.windows * stage->training.rows);
}

static void update_surrogate_prior(struct stage *stage)
{
	struct problem plain = stage->problem;
	struct quadratic_loss evidence = { .unknowns = plain.weights };
	struct normal *normal;

	shooting_error(&stage->training, 0);
	plain.decay = NULL;
	normal = normal_create(&plain, 0);
	evidence.loss = normal_build(normal);
	evidence.gram = normal_gram(normal);
	evidence.gradient = normal_gradient(normal);
	evidence.samples = independent_rows(stage) * filled(stage);
	if (evidence.gram && isfinite(evidence.loss))
		surrogate_update_prior(stage->plan.surrogate, &evidence, stage->decay);
	normal_free(normal);
}

/* A Gaussian prior weighs as much against the data as what is left unexplained counts as noise. */
static void prepare_net(struct stage *stage)
{
	const struct regularisation *options = stage->plan.options;
	double error = stage->plan.data ? stage->error :
					  fmax(stage->error, pow(MIN_PSEUDO_ERROR, 2));
	double noise = error / filled(stage) / independent_rows(stage);

	for (size_t i = 0; i < stage->weights; i++)
		stage->decay[i] = fmax(options->stiffness ?: 1, 0) * noise / WEIGHT_VARIANCE;
	if (!stage->plan.data)
		return;
	if (stage->best && stage->iteration && stage->iteration % options->grid_updates == 0) {
		net_update_grids(stage->net, stage->seen, stage->visits, EVEN_KNOTS);
		memcpy(stage->problem.weight, stage->net->weight, stage->weights * sizeof(double));
		memcpy(stage->base, stage->net->weight, stage->weights * sizeof(double));
	}
	if (options->entropy)
		entropy_measure(stage->net, stage->seen, stage->visits, stage->entropy);
	stage->simulator.noise = curriculum_sigma(
		options->curriculum, (double)stage->iteration / stage->plan.optimise.iterations);
}

static void balance(struct stage *stage)
{
	shooting_balance(&stage->training, stage->simulator.gain);
	memcpy(stage->checker.gain, stage->simulator.gain, sizeof(stage->checker.gain));
}

static void begin(void *context, int iteration)
{
	struct stage *stage = context;

	stage->iteration = iteration;
	settle(stage);
	if (stage->training.estimate && stage->plan.optimise.optimiser == OPTIMISER_ADAM)
		shooting_error(&stage->training, 1);
	if (stage->plan.data)
		balance(stage);
	if (stage->net)
		prepare_net(stage);
	else if (stage->weights && iteration < WEIGH_UNTIL && iteration % WEIGH_EVERY == 0)
		update_surrogate_prior(stage);
}

/* A few held-out windows can fit by luck, so they do not excuse a larger error in training. */
static double held_out_error(struct stage *stage, int steps, bool searching)
{
	double error = stage->validation.windows ? shooting_error(&stage->validation, steps) : 0;

	if (stage->validation.windows < FEW_WINDOWS)
		error = fmax(error, searching ?
					    sqrt(problem_error(&stage->problem) / filled(stage)) :
					    shooting_error(&stage->training, steps));
	if (stage->near.windows)
		error *= pow(fmax(shooting_error(&stage->near, steps) / stage->plan.near_limit, 1),
			     NEAR_POWER);
	return error;
}

static double validate(void *context)
{
	return held_out_error(context, START_STEPS, true);
}

static void keep(void *context)
{
	struct stage *stage = context;

	net_free(stage->best);
	stage->best = net_copy(stage->net);
}

static void set_up_windows(struct stage *stage)
{
	const struct stage_plan *plan = &stage->plan;
	struct shooting_plan apart = plan->windows;
	struct problem *problem = &stage->problem;

	simulator_init(&stage->simulator, plan->model, plan->surrogate, plan->data, plan->watch);
	stage->checker = stage->simulator;
	shooting_init(&stage->training, &stage->simulator, plan->data, &plan->windows);
	apart.overlap = false;
	if (plan->validation)
		shooting_init(&stage->validation, &stage->checker, plan->validation, &apart);
	if (plan->near_limit && plan->near.steps < plan->windows.steps)
		shooting_init(&stage->near, &stage->checker, plan->validation ?: plan->data,
			      &plan->near);
	problem->weights = stage->simulator.unknowns;
	problem->items = stage->training.windows;
	problem->rows = stage->training.rows;
	problem->series = plan->windows.steps > 1 ? plan->data->channels : 0;
	problem->scratch = stage->training.space;
	if (plan->optimise.optimiser == OPTIMISER_ADAM)
		problem->scratch += window_space(&stage->simulator, stage->training.samples, true);
	/* A surrogate must reach its prior's optimum once; longer windows then have to improve on that. */
	if ((stage->validation.windows || stage->near.windows) &&
	    (stage->net || (stage->weights && plan->near.steps < plan->windows.steps)))
		problem->validate = validate;
}

static void set_up_pseudo(struct stage *stage)
{
	const struct pseudo_observations *pseudo = stage->plan.pseudo;
	struct problem *problem = &stage->problem;
	double each = PSEUDO_PULL * (double)(problem->items * problem->rows * stage->net->out) /
		      (double)pseudo->count;

	for (int j = 0; j < stage->net->out; j++)
		stage->pseudo_gain[j] = stage->plan.data ? sqrt(each * pseudo->sensitivity[j]) : 1;
	problem->items += howmany(pseudo->count, problem->rows);
	problem->scratch = MAX(problem->scratch, net_tape_size(stage->net));
}

static void set_up_aids(struct stage *stage)
{
	const struct regularisation *options = stage->plan.options;
	const struct model *model = stage->plan.model;

	if (options->l1 || options->edge_entropy || options->entropy)
		stage->problem.penalty = penalty;
	if (options->grid_updates) {
		stage->best = net_copy(stage->net);
		stage->problem.keep = keep;
	}
	if (!options->grid_updates && !options->entropy)
		return;
	stage->seen = shooting_visits(&stage->training, VISIT_FEATURES, VISITS, &stage->visits);
	for (size_t k = 0; k < stage->visits * stage->net->in; k++) {
		const struct port *port = &model->in[k % stage->net->in];

		stage->seen[k] = (stage->seen[k] - port->offset) / port->scale;
	}
}

static void set_up_unknowns(struct stage *stage)
{
	struct problem *problem = &stage->problem;
	struct plant *plant = stage->plan.model->plant;
	size_t n = problem->weights, count = 0;

	stage->parameter = NEW(struct plant_parameter *, plant->parameters + 1);
	for (int i = 0; i < plant->parameters; i++)
		if (plant->parameter[i].trainable)
			stage->parameter[count++] = &plant->parameter[i];
	problem->weight = NEW(double, 8 * n + 1);
	stage->unit = problem->weight + n;
	stage->base = stage->unit + n;
	stage->moved = stage->base + n;
	stage->decay = stage->moved + n;
	stage->entropy = stage->decay + n;
	stage->low = stage->entropy + n;
	stage->high = stage->low + n;
	problem->decay = stage->decay;
	problem->low = stage->low;
	problem->high = stage->high;
	for (size_t i = 0; i < n; i++) {
		const struct plant_parameter *p =
			i < stage->weights ? NULL : stage->parameter[i - stage->weights];

		stage->unit[i] = p ? stage->plan.unit[i - stage->weights] : 1;
		stage->low[i] = p ? p->low / stage->unit[i] : -INFINITY;
		stage->high[i] = p ? p->high / stage->unit[i] : INFINITY;
		problem->weight[i] = p ? p->value / stage->unit[i] : weights_of(stage)[i];
		stage->base[i] = problem->weight[i];
	}
}

static void reached(void *context, double loss)
{
	struct stage *stage = context;
	double error = loss - problem_penalty(&stage->problem, NULL, NULL);

	if (error >= 0)
		stage->error = fmin(error, 1);
}

struct stage *stage_create(const struct stage_plan *plan)
{
	struct stage *stage = NEW(struct stage, 1);

	stage->plan = *plan;
	stage->net = plan->surrogate ? NULL : plan->model->net;
	stage->weights = plan->surrogate ? plan->surrogate->weights : plan->model->net->weights;
	stage->problem = (struct problem){ .context = stage,
					   .weights = stage->weights,
					   .rows = 1,
					   .residuals = residuals,
					   .watch = plan->watch,
					   .reached = reached,
					   .begin = begin,
					   .changed = changed };
	if (plan->optimise.optimiser == OPTIMISER_ADAM)
		stage->problem.gradient = gradient;
	if (!stage->weights)
		stage->problem.too_far = too_far;
	if (plan->data)
		set_up_windows(stage);
	if (plan->pseudo)
		set_up_pseudo(stage);
	if (plan->data && stage->net)
		set_up_aids(stage);
	set_up_unknowns(stage);
	return stage;
}

void stage_free(struct stage *stage)
{
	if (!stage)
		return;
	shooting_release(&stage->training);
	shooting_release(&stage->validation);
	shooting_release(&stage->near);
	if (stage->plan.data)
		simulator_release(&stage->simulator);
	net_free(stage->best);
	free(stage->parameter);
	free(stage->problem.weight);
	free(stage->seen);
	free(stage);
}

const struct problem *stage_problem(const struct stage *stage)
{
	return &stage->problem;
}

struct shooting *stage_windows(struct stage *stage)
{
	return &stage->training;
}

double *stage_save(struct stage *stage)
{
	const struct shooting *training = &stage->training;
	size_t n = stage->problem.weights, starts = training->windows * stage->simulator.states;
	double *saved = NEW(double, n + starts + 1),
	       *space __autofree = NEW(double, training->space);

	for (size_t k = 0; k < training->windows; k++)
		window_resolve_start(&stage->simulator, &training->window[k],
				     training->start + k * stage->simulator.states, space);
	memcpy(saved, stage->problem.weight, n * sizeof(double));
	memcpy(saved + n, training->start, starts * sizeof(double));
	return saved;
}

void stage_restore(struct stage *stage, const double *saved)
{
	size_t n = stage->problem.weights;

	memcpy(stage->problem.weight, saved, n * sizeof(double));
	memcpy(stage->base, saved, n * sizeof(double));
	memcpy(stage->training.start, saved + n,
	       stage->training.windows * stage->simulator.states * sizeof(double));
	changed(stage);
}

void stage_prepare(struct stage *stage)
{
	settle(stage);
	shooting_error(&stage->training, 0);
	balance(stage);
}

double *stage_reach(struct stage *stage)
{
	size_t n = stage->problem.weights;
	struct normal *normal = normal_create(&stage->problem, 0);
	double *reach = NEW(double, n), loss;

	settle(stage);
	loss = fmin(normal_build(normal), 1);
	for (size_t i = 0; i < n; i++) {
		const double *gram = normal_gram(normal);

		reach[i] = gram ? stage->unit[i] * sqrt(loss / gram[i * (n + 1)]) : 0;
		reach[i] = isnormal(reach[i]) ? reach[i] : 1;
	}
	normal_free(normal);
	return reach;
}

double stage_error(struct stage *stage)
{
	if (!stage->plan.data)
		return sqrt(problem_error(&stage->problem));
	return held_out_error(stage, 2 * START_STEPS, false);
}

void stage_errors(struct stage *stage, double *training, double *validation)
{
	*training = shooting_error(&stage->training, 0);
	*validation = stage->validation.windows ? shooting_error(&stage->validation, 0) : NAN;
}

int stage_run(struct stage *stage, struct stage_result *result)
{
	struct optimise_options options = stage->plan.optimise;
	struct progress progress = {};
	int ret = 0;

	if (stage->plan.data && !stage->training.windows)
		return fail(EINVAL,
			    "no sample has every state measured, as a measured start needs");
	if (stage->problem.validate)
		options.min_gain *= fmin(held_out_error(stage, 0, false), 1);
	if (stage->plan.data)
		stage_prepare(stage);
	/* Where only noise is left, a long search could only fit that. */
	if (stage->training.white && stage->net && options.patience)
		options.patience = MIN(options.patience, NOISE_PATIENCE);
	if (stage->problem.weights)
		ret = optimise(&stage->problem, &options, &progress);
	if (stage->best && stage->net) {
		struct net last = *stage->net;

		*stage->net = *stage->best;
		*stage->best = last;
	}
	settle(stage);
	stage->simulator.noise = 0;
	result->training = stage->plan.data ? shooting_error(&stage->training,
							     stage->weights ? START_STEPS : 1) :
					      NAN;
	result->after = stage->problem.validate || !stage->plan.data || stage->validation.windows ?
				stage_error(stage) :
				result->training;
	result->white = stage->training.white;
	result->redundancy = stage->training.redundancy;
	result->iterations = progress.iteration;
	return ret;
}
