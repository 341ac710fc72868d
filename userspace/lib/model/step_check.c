// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Near a state, a plant moves in modes exp(lambda t), one for each eigenvalue of df/dx. With
 * z = lambda h, a step multiplies a mode by R(z), the integrator's stability function, in place of
 * exp(z). The step is too long if the two part within a mode's life or its first few periods.
 *
 * Modes tell this even of a plant at rest, which a comparison of trajectories would not. They are
 * taken at the start and over the first steps, since stiffness often comes with the first movement.
 */
#include <math.h>
#include <string.h>

#include "model/eigenvalues.h"
#include "model/sensitivity.h"
#include "model/step_check.h"

/* Errors are shares of a mode's size. */
#define WRONG 0.15
#define GOOD 1e-3
#define EULER_GROWTH 0.05 /* of a mode in a substep, beyond its own */
#define PERIODS 3
#define FIRST_STEPS 4
/* Those are taken in parts, since a step that is too long can settle on a false state of rest. */
#define QUICK_PARTS 4
#define FINE_PARTS 256
/* Each integrator is well within WRONG below this |z|. */
#define SLOW_MODE 0.1
/* With Re z below minus this, a mode dies within a step. */
#define STIFF_MODE 2
/* Of a state's travel: what more substeps must bring its error within. */
#define SOLVED 0.02
/* Of a state's size, or of 1: how far off the modes are taken again. */
#define NEIGHBOURHOOD 0.1

struct step_checker {
	const struct plant *plant;
	struct evaluator *evaluator;
	struct evaluation evaluation;
	double *jacobian;
};

static double complex implicit_amplification(double complex z)
{
	double complex w = 1 / (1 - SDIRK_GAMMA * z);

	return w * w * (1 + (1 / SDIRK_GAMMA - 2) * w * (3 - 2 * w) * (w - 1));
}

/* R(z) for one substep. */
static double complex amplification(enum integrator integrator, double complex z)
{
	const struct tableau *tableau = integrator_tableau(integrator);
	double complex rate = 0, r = 1;

	if (integrator == INTEGRATOR_IMPLICIT)
		return implicit_amplification(z);
	/* For a position and its velocity, R + R' = 2 + 2 Re z - |z|^2 and R R' = 1 + 2 Re z. */
	if (integrator == INTEGRATOR_SEMI_IMPLICIT && cimag(z) > 0) {
		double half = 1 + creal(z) - creal(z * conj(z)) / 2;
		double complex root = csqrt(half * half - 1 - 2 * creal(z));

		return half < 0 && cimag(root) == 0 ? half - root : half + root;
	}
	for (int k = 0; k < tableau->stages; k++) {
		rate = z * (1 + tableau->at[k] * rate);
		r += tableau->weight[k] * rate;
	}
	return r;
}

/* The largest error over the mode's life, after each whole step. */
static double mode_error(enum integrator integrator, int substeps, double complex z)
{
	double complex r = cpow(amplification(integrator, z / substeps), substeps), exact = cexp(z);
	double steps = fmin(PERIODS * 2 * M_PI / cimag(z), 2 / fabs(creal(z))), worst = 0;

	if (cabs(r) > 1 + WRONG && creal(z) <= 0)
		return INFINITY;
	for (int k = 1; k == 1 || (k <= steps && k < 1 << 16); k *= 2) {
		double error = cabs(r - exact) / fmax(1, cabs(exact));

		worst = error <= worst ? worst : isnan(error) ? INFINITY : error;
		r *= r;
		exact *= exact;
	}
	return worst;
}

static bool is_wrong(const struct plant *plant, double complex z, bool at_start)
{
	double complex r = amplification(plant->integrator, z / plant->substeps);

	/* Growth that no substeps can follow, or that sets in later, ends in a fault. */
	if (creal(z) > cimag(z) &&
	    (!at_start || mode_error(plant->integrator, PLANT_MAX_SUBSTEPS, z) > WRONG))
		return false;
	/* Euler's method also serves to write a difference equation, so it need only behave alike. */
	if (plant->integrator == INTEGRATOR_EULER ||
	    (plant->integrator == INTEGRATOR_SEMI_IMPLICIT && cimag(z) == 0))
		return creal(r) < -GOOD || cabs(r) > (1 + EULER_GROWTH) * fmax(1, exp(creal(z)));
	/* The implicit method is chosen in order to step over such modes. */
	if (plant->integrator == INTEGRATOR_IMPLICIT && creal(z) < -STIFF_MODE)
		return false;
	return mode_error(plant->integrator, plant->substeps, z) > WRONG;
}

/* Sets @z to those modes at @state that are not slow, one of each conjugate pair. */
static int find_modes(struct step_checker *checker, const double *state, const double *input,
		      double complex *z)
{
	const struct plant *plant = checker->plant;
	double rate[PLANT_MAX_STATES], bound = 0;
	int n = plant->states, count = 0;

	evaluate(&checker->evaluation, EVALUATE_RATES, state, input, NULL, rate, checker->jacobian);
	for (int k = 0; k < n; k++) {
		double sum = 0;

		for (int i = 0; i < n; i++)
			sum += fabs(checker->jacobian[k * n + i]);
		bound = fmax(bound, sum * plant->step);
	}
	if (bound < SLOW_MODE || !eigenvalues(checker->jacobian, n, z))
		return 0;
	for (int i = 0; i < n; i++) {
		double complex mode = z[i] * plant->step;

		if (fabs(cimag(mode)) < 1e-6 * cabs(mode))
			mode = creal(mode);
		if (cabs(mode) >= SLOW_MODE && cimag(mode) >= 0)
			z[count++] = mode;
	}
	return count;
}

/* The fastest mode at @state that the plant's step gets wrong, or 0. */
static double complex wrong_mode(struct step_checker *checker, const double *state,
				 const double *input, bool at_start)
{
	double complex z[PLANT_MAX_STATES], worst = 0;

	for (int i = find_modes(checker, state, input, z); i--;)
		if (cabs(z[i]) > cabs(worst) && is_wrong(checker->plant, z[i], at_start))
			worst = z[i];
	return worst;
}

static void move_aside(const struct plant *plant, const double *state, int side, double *moved)
{
	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *signal = &plant->state[i];
		/* Uneven, so that differences of states move too. */
		double share = NEIGHBOURHOOD * (0.25 + fmod(i * 0.618 + 0.75, 1));

		moved[i] = state[i];
		if (!signal->discrete)
			moved[i] += side * share * fmax(fabs(state[i]), 1);
		if (signal->limit == LIMIT_BOUNDS)
			moved[i] = fmin(fmax(moved[i], signal->low), signal->high);
	}
}

/*
 * Friction written as tanh(v / 0.001), or the root of an empty tank's level, is steep only in a
 * sliver of the states. The error stays as small as that sliver, so it does not count.
 */
static bool is_confined(struct step_checker *checker, const double *state, const double *input)
{
	double moved[PLANT_MAX_STATES];

	for (int side = -1; side <= 1; side += 2) {
		move_aside(checker->plant, state, side, moved);
		if (wrong_mode(checker, moved, input, true) != 0)
			return false;
	}
	return true;
}

static void advance(struct step_checker *checker, int parts, double *state, const double *input)
{
	checker->evaluation.share = 1.0 / parts;
	for (int k = 0; k < parts; k++)
		evaluate(&checker->evaluation, EVALUATE_PART, state, input, NULL, state, NULL);
}

/* The least power of two that is good for the @count modes @z; or the most, unless that is wrong. */
static int substeps_for(const struct plant *plant, const double complex *z, int count)
{
	double error = INFINITY;
	int substeps = 1;

	while (error > GOOD && substeps < PLANT_MAX_SUBSTEPS) {
		substeps *= 2;
		if (substeps <= plant->substeps)
			continue;
		error = 0;
		for (int i = 0; i < count; i++)
			if (plant->integrator != INTEGRATOR_IMPLICIT || creal(z[i]) >= -STIFF_MODE)
				error = fmax(error, mode_error(plant->integrator, substeps, z[i]));
	}
	return error <= WRONG ? substeps : 0;
}

/* Goes over the first steps again with care, and replaces *@wrong with the worst mode on the way. */
static int find_substeps(struct step_checker *checker, const double *start, const double *input,
			 double complex *wrong)
{
	double complex z[(FIRST_STEPS + 1) * PLANT_MAX_STATES], worst = 0;
	const struct plant *plant = checker->plant;
	double state[PLANT_MAX_STATES];
	int count = 0;

	memcpy(state, start, plant->states * sizeof(*state));
	for (int step = 0; step <= FIRST_STEPS; step++) {
		double complex mode;

		if (step)
			advance(checker, MAX(FINE_PARTS / plant->substeps, QUICK_PARTS), state,
				input);
		mode = wrong_mode(checker, state, input, !step);
		if (mode == 0 || is_confined(checker, state, input))
			continue;
		worst = cabs(mode) > cabs(worst) ? mode : worst;
		count += find_modes(checker, state, input, z + count);
	}
	if (!count)
		return substeps_for(plant, wrong, 1);
	*wrong = worst;
	return substeps_for(plant, z, count);
}

static int refuse(const struct plant *plant, double complex z, int substeps)
{
	bool oscillates = cimag(z) > fabs(creal(z));
	const char *implicit = "";
	char cure[64] = "shorten the step";

	if (substeps)
		snprintf(cure, sizeof(cure), "write 'substeps %d' in its description", substeps);
	else if (plant->integrator != INTEGRATOR_RK4 && oscillates)
		implicit = ", or write 'integrator rk4' and more substeps";
	if (plant->integrator != INTEGRATOR_IMPLICIT && creal(z) < -STIFF_MODE)
		implicit = substeps ? ", or 'integrator implicit'" :
				      ", or write 'integrator implicit' in its description";
	return fail(
		ERANGE,
		"the step of %g s is too long for this plant, which has %s of %.3g s here, so %s would give a wrong trajectory; %s%s%s",
		plant->step, oscillates ? "a period" : "a time constant",
		plant->step * (oscillates ? 2 * M_PI / cimag(z) : 1 / fabs(creal(z))),
		integrator_names[plant->integrator],
		substeps ? "" : "no number of substeps is enough: ", cure, implicit);
}

/* The states that decay within a step, on either side of @state. */
static uint64_t stiff_states(struct step_checker *checker, const double *state, const double *input)
{
	const struct plant *plant = checker->plant;
	double moved[PLANT_MAX_STATES];
	uint64_t stiff = 0;

	for (int side = -1; side <= 1; side += 2) {
		move_aside(plant, state, side, moved);
		evaluate(&checker->evaluation, EVALUATE_RATES, moved, input, NULL, moved,
			 checker->jacobian);
		for (int i = 0; i < plant->states; i++)
			if (checker->jacobian[i * plant->states + i] * plant->step < -STIFF_MODE)
				stiff |= 1ULL << i;
	}
	return stiff;
}

/* How far the first steps in @parts stray from finer ones, as a share of a @stiff state's travel. */
static double straying(struct step_checker *checker, const double *start, const double *input,
		       uint64_t stiff, int parts)
{
	double coarse[PLANT_MAX_STATES], fine[PLANT_MAX_STATES], worst = 0;
	double gap[PLANT_MAX_STATES] = {}, travel[PLANT_MAX_STATES] = {};
	const struct plant *plant = checker->plant;

	memcpy(coarse, start, plant->states * sizeof(*start));
	memcpy(fine, start, plant->states * sizeof(*start));
	for (int step = 0; step < FIRST_STEPS; step++) {
		advance(checker, parts, coarse, input);
		advance(checker, parts * QUICK_PARTS, fine, input);
		for (int i = 0; i < plant->states; i++) {
			const struct plant_signal *signal = &plant->state[i];

			gap[i] = fmax(gap[i], fabs(plant_difference(signal, coarse[i], fine[i])));
			travel[i] =
				fmax(travel[i], fabs(plant_difference(signal, fine[i], start[i])));
		}
	}
	for (int i = 0; i < plant->states; i++)
		if (stiff >> i & 1)
			worst = fmax(worst, gap[i] / (travel[i] + GOOD * fabs(start[i])));
	return worst;
}

/* Modes cannot tell whether a fixed number of Newton iterations solves a nonlinear stage. */
static int check_iterations(struct step_checker *checker, const double *start, const double *input,
			    int *substeps)
{
	uint64_t stiff = stiff_states(checker, start, input);
	const struct plant *plant = checker->plant;
	char cure[64] = "no number of substeps is enough: shorten the step";

	if (!stiff || straying(checker, start, input, stiff, 1) <= WRONG)
		return 0;
	for (*substeps = 2 * plant->substeps; *substeps <= PLANT_MAX_SUBSTEPS; *substeps *= 2)
		if (straying(checker, start, input, stiff, *substeps / plant->substeps) <= SOLVED)
			break;
	if (*substeps <= PLANT_MAX_SUBSTEPS)
		snprintf(cure, sizeof(cure), "write 'substeps %d' in its description", *substeps);
	else
		*substeps = 0;
	return fail(
		ERANGE,
		"the step of %g s is too long for this plant, which changes too sharply here for the implicit method's iterations; %s",
		plant->step, cure);
}

/* A network that was trained through Euler's method has learned that method's error too. */
static bool is_defined_by_its_step(const struct model *model)
{
	const struct plant *plant = model->plant;

	if (!plant || (plant->integrator == INTEGRATOR_EULER && model->net))
		return true;
	for (int i = 0; i < plant->states; i++)
		if (!plant->state[i].discrete)
			return false;
	return true;
}

struct step_checker *step_checker_create(const struct model *model)
{
	struct step_checker *checker = NEW(struct step_checker, 1);

	checker->plant = model->plant;
	if (is_defined_by_its_step(model))
		return checker;
	checker->evaluator = evaluator_create(model, BY_STATES | WITH_PARTS | RATES_ONLY);
	checker->jacobian = NEW(double, (size_t)model->plant->states * model->plant->states);
	evaluation_init(&checker->evaluation, checker->evaluator,
			NEW(double, checker->evaluator->space));
	return checker;
}

void step_checker_free(struct step_checker *checker)
{
	if (!checker)
		return;
	evaluator_free(checker->evaluator);
	free(checker->evaluation.space);
	free(checker->jacobian);
	free(checker);
}

static int check_modes(struct step_checker *checker, const double *start, const double *input,
		       int *substeps)
{
	double state[PLANT_MAX_STATES];

	memcpy(state, start, checker->plant->states * sizeof(*state));
	for (int step = 0; step <= FIRST_STEPS; step++) {
		double complex z;

		if (step)
			advance(checker, QUICK_PARTS, state, input);
		z = wrong_mode(checker, state, input, !step);
		if (z == 0 || is_confined(checker, state, input))
			continue;
		*substeps = find_substeps(checker, start, input, &z);
		return refuse(checker->plant, z, *substeps);
	}
	return 0;
}

int step_check(struct step_checker *checker, const double *start, const double *input,
	       int *substeps)
{
	const struct plant *plant = checker->plant;
	int enough = plant ? plant->substeps : 1, ret = 0;

	if (plant && checker->evaluator) {
		ret = check_modes(checker, start, input, &enough);
		if (!ret && plant->integrator == INTEGRATOR_IMPLICIT)
			ret = check_iterations(checker, start, input, &enough);
	}
	if (substeps)
		*substeps = enough;
	return ret;
}

int model_check_step(const struct model *model, const double *state, const double *input,
		     int *substeps)
{
	struct step_checker *checker = step_checker_create(model);
	int ret = step_check(checker, state, input, substeps);

	step_checker_free(checker);
	return ret;
}
