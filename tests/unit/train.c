// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The trainer's derivatives against finite differences. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "train/optimise/sparsity.h"
#include "train/identify/origin.h"
#include "train/identify/window.h"

#define SAMPLES 7
#define CHANNELS 2
#define ROWS (SAMPLES * CHANNELS)
#define STATES 3
#define DELTA 1e-6

/* Every operator, a wrapping and a bounded state, and a residual in an output. */
#define PLANT                                                                              \
	"version 1\nstep 0.05 s\nsubsteps 2\ninputs interpolated\n"                        \
	"state a wraps\nstate w\nstate level in [0.2, 9]\ninput u\n"                       \
	"parameter k = 1.5 trainable\nparameter fixed = 2\nparameter p = 1.3 trainable\n"  \
	"residual r, s = network(sin(a), w * k, u)\n"                                      \
	"a' = w\nw' = -k * sin(a) + cos(w) / fixed + r * tanh(level) - abs(w) * sign(u)\n" \
	"level' = s - sqrt(level) + min(u, w) + max(exp(-level), log(level)) - level^p\n"  \
	"output y = a * level + k * r\n"

struct fixture {
	struct model *model;
	struct surrogate *surrogate;
	struct dataset data;
	struct simulator simulator;
	struct window window;
	double start[STATES], *scratch;
};

static void set_up(struct fixture *f, int architecture, enum integrator integrator)
{
	struct net_shape shape = { .architecture = MAX(architecture, 0),
				   .depth = 2,
				   .width = { 3, 3, 2 },
				   .activation = architecture > 0 ? ACT_NONE : ACT_TANH };
	struct plant *plant = plant_parse(PLANT, "test");
	struct rng rng = rng_seed(1, 0);
	struct take *take;

	assert_non_null(plant);
	plant->integrator = integrator;
	*f = (struct fixture){
		.model = model_create(plant, net_create(&shape, &rng)),
		.data = { .states = STATES, .inputs = 1, .channels = CHANNELS, .signal = { 1, 3 } },
		.start = { 0.4, -0.7, 2 }
	};
	f->model->in[1].scale = 2;
	f->model->out[0].scale = 0.5;
	f->surrogate = architecture < 0 ? surrogate_create(plant, 40) : NULL;
	for (size_t k = 0; f->surrogate && k < f->surrogate->weights; k++)
		f->surrogate->weight[k] = 0.3 * rng_normal(&rng);
	take = dataset_add(&f->data, SAMPLES);
	for (int k = 0; k < ROWS; k++) {
		take->input[k / CHANNELS] = rng_uniform(&rng, 0.2, 1);
		take->measured[k] = rng_normal(&rng);
	}
	simulator_init(&f->simulator, f->model, f->surrogate, &f->data, NULL);
	f->window = (struct window){ take, 0, SAMPLES, 0 };
	f->scratch = NEW(double, window_space(&f->simulator, SAMPLES, true));
}

static void tear_down(struct fixture *f)
{
	free(f->scratch);
	simulator_release(&f->simulator);
	dataset_release(&f->data);
	surrogate_free(f->surrogate);
	model_free(f->model);
}

static double *unknown(struct fixture *f, size_t k)
{
	size_t weights = f->simulator.weights;

	if (k >= weights)
		return &f->model->plant->parameter[2 * (k - weights)].value;
	return f->surrogate ? &f->surrogate->weight[k] : &f->model->net->weight[k];
}

/* Gives the derivative of half the summed squares. */
static double check_column(struct fixture *f, double *x, const double *column, size_t stride)
{
	double r[2][ROWS], squares[2], kept = *x;

	for (int side = 0; side < 2; side++) {
		*x = kept + (side ? DELTA : -DELTA);
		squares[side] = window_run(&f->simulator, &f->window, f->start, 0,
					   &(struct window_result){ .r = r[side] }, f->scratch);
	}
	*x = kept;
	for (int row = 0; row < ROWS; row++)
		assert_true(fabs((r[1][row] - r[0][row]) / (2 * DELTA) - column[row * stride]) <
			    1e-6);
	return (squares[1] - squares[0]) / (4 * DELTA);
}

static void check_derivatives(struct fixture *f)
{
	size_t n = f->simulator.unknowns;
	double *jacobian __autofree = NEW(double, ROWS *n), *gradient __autofree = NEW(double, n);
	double by_start[ROWS * STATES], size = 0;
	struct window_result result = { .by_start = by_start, .by_unknown = jacobian };
	double squares = window_run(&f->simulator, &f->window, f->start, 0, &result, f->scratch);

	assert_true(squares < WINDOW_LOST);
	assert_true(
		fabs(window_gradient(&f->simulator, &f->window, f->start, 0, gradient, f->scratch) -
		     squares) < 1e-9);
	for (int i = 0; i < STATES; i++)
		check_column(f, &f->start[i], by_start + i, STATES);
	for (size_t k = 0; k < n; k++) {
		assert_true(fabs(check_column(f, unknown(f, k), jacobian + k, n) - gradient[k]) <
			    1e-5);
		size += fabs(gradient[k]);
	}
	assert_true(size > 1);
}

static void derivatives_match_finite_differences(void **state)
{
	(void)state;
	/* Below the first architecture stands the surrogate. */
	for (int architecture = -1; architecture <= ARCH_FASTKAN; architecture++) {
		for (int integrator = 0; integrator_names[integrator]; integrator++) {
			struct fixture f;

			set_up(&f, architecture, integrator);
			check_derivatives(&f);
			tear_down(&f);
		}
	}
}

static void so_do_those_of_late_and_missing_measurements(void **state)
{
	struct fixture f;
	struct take *take;

	(void)state;
	set_up(&f, ARCH_MLP, INTEGRATOR_RK4);
	take = f.data.trajectory;
	take->late = NEW(double, ROWS);
	for (int k = 0; k < ROWS; k++)
		take->late[k] = k % 3 * 0.4;
	take->measured[5] = NAN;
	simulator_release(&f.simulator);
	simulator_init(&f.simulator, f.model, NULL, &f.data, NULL);
	free(f.scratch);
	f.scratch = NEW(double, window_space(&f.simulator, SAMPLES, true));
	check_derivatives(&f);
	tear_down(&f);
}

/* One state is declared by a parameter, and the others rest where that and the input put them. */
static void so_do_those_of_a_start_at_rest(void **state)
{
	struct plant *plant = plant_parse(
		"step 0.1 s\ninput u\nparameter k = 1.5 trainable, fixed = 2, p = 1.3 trainable\n"
		"state a = k * p, w, level\nresidual r, s = network(a, w, level)\n"
		"a' = u\nw' = k * a - fixed * w + 0.1 * r\nlevel' = w - p * level^3 + 0.1 * s\n"
		"output y = level * a\n",
		"test");
	struct dataset whole;
	struct fixture f;

	(void)state;
	assert_non_null(plant);
	set_up(&f, ARCH_MLP, INTEGRATOR_RK4);
	simulator_release(&f.simulator);
	plant_free(f.model->plant);
	f.model->plant = plant;
	whole = f.data;
	dataset_split(&whole, plant, 0, &f.data, NULL);
	dataset_release(&whole);
	origin_assume(&f.data, plant, NULL, (struct assumption){ .stated = true, .rest = true });
	f.window.take = f.data.trajectory;
	simulator_init(&f.simulator, f.model, NULL, &f.data, NULL);
	free(f.scratch);
	f.scratch = NEW(double, window_space(&f.simulator, SAMPLES, true));
	check_derivatives(&f);
	tear_down(&f);
}

static void sparsity_gradient_matches_finite_differences(void **state)
{
	struct net_shape shape = { .architecture = ARCH_KAN, .depth = 2, .width = { 2, 3, 1 } };
	struct rng rng = rng_seed(2, 0);
	struct net *net = net_create(&shape, &rng);
	double *half __autofree = NEW(double, net->weights);

	(void)state;
	assert_true(sparsity_penalty(net, 0.3, 0.7, half, NULL) > 0);
	for (size_t k = 0; k < net->weights; k++) {
		double up, down;

		net->weight[k] += 1e-8;
		up = sparsity_penalty(net, 0.3, 0.7, NULL, NULL);
		net->weight[k] -= 2e-8;
		down = sparsity_penalty(net, 0.3, 0.7, NULL, NULL);
		net->weight[k] += 1e-8;
		assert_true(fabs((up - down) / 4e-8 - half[k]) < 1e-5);
	}
	net_free(net);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(derivatives_match_finite_differences),
		cmocka_unit_test(so_do_those_of_late_and_missing_measurements),
		cmocka_unit_test(so_do_those_of_a_start_at_rest),
		cmocka_unit_test(sparsity_gradient_matches_finite_differences),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
