// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sampling model-predictive control: swings a pendulum up with a motor that is too
 * weak to lift it, and holds it there. Each decision is one batch: variations of the
 * last plan are rolled out from the measured state, and the cheapest is the new plan.
 *
 *	hrpinnctl export models/pendulum.plant -o pendulum.program
 *	./mpc pendulum.program >swing.csv
 *
 * Put your own sensors and drive in place of simulate(). -u steps in this process.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hrpinn.h>

enum {
	ANGLE,
	RATE,
	STATES
};

#define SET_POINT M_PI /* rad: upright */
#define MAX_TORQUE 3.5 /* N m; gravity's is up to 4.9 */

#define CANDIDATES 48
#define MOVES 16 /* in a plan */
#define HOLD 5 /* model steps for each move */
#define DECISIONS 80

/* The real pendulum is 5% heavier than its model, and has more friction. */
static void simulate(double state[STATES], double torque, double seconds)
{
	const double mass = 1.05, length = 0.5, damping = 0.07, h = seconds / 100;

	for (int i = 0; i < 100; i++) {
		double gravity = mass * 9.81 * length * sin(state[ANGLE]);

		state[RATE] += h * (torque - damping * state[RATE] - gravity) /
			       (mass * length * length);
		state[ANGLE] += h * state[RATE];
	}
	state[ANGLE] = remainder(state[ANGLE], 2 * M_PI);
}

static double error_of(double angle)
{
	return remainder(angle - SET_POINT, 2 * M_PI);
}

/* Candidate 0 is the plan itself. Bold variations find the swing, and fine ones the balance. */
static void vary(const float plan[MOVES], float torque[CANDIDATES][MOVES][HOLD])
{
	for (int k = 0; k < CANDIDATES; k++) {
		double size = k ? 2 * MAX_TORQUE * pow(0.88, k - 1) : 0, change = 0;

		for (int move = 0; move < MOVES; move++) {
			if (!move || drand48() < 0.3)
				change = size * (2 * drand48() - 1);
			torque[k][move][0] =
				(float)fmin(fmax(plan[move] + change, -MAX_TORQUE), MAX_TORQUE);
			for (int step = 1; step < HOLD; step++)
				torque[k][move][step] = torque[k][move][0];
		}
	}
}

static double cost_of(float state[MOVES][STATES], float torque[MOVES][HOLD])
{
	double cost = 0;

	for (int move = 0; move < MOVES; move++) {
		double error = error_of(state[move][ANGLE]), rate = state[move][RATE];

		cost += error * error + 0.02 * rate * rate +
			0.002 * torque[move][0] * torque[move][0];
	}
	return cost;
}

static int improve(struct hrpinn *model, const double state[STATES], float plan[MOVES])
{
	static float torque[CANDIDATES][MOVES][HOLD], rows[CANDIDATES][MOVES][STATES];
	static struct hrpinn_outcome outcome[CANDIDATES];
	const struct hrpinn_batch batch = {
		.state = state,
		.count = CANDIDATES,
		.steps = (uint64_t)MOVES * HOLD,
		.inputs = &torque[0][0][0],
		.input_rows = (uint64_t)MOVES * HOLD,
		.rows = &rows[0][0][0],
		.every = HOLD,
		.outcomes = outcome,
		.flags = HRPINN_CHECK_RANGE,
	};
	double least = INFINITY;
	int best = 0;

	vary(plan, torque);
	if (hrpinn_batch(model, &batch, NULL))
		return -1;
	for (int k = 0; k < CANDIDATES; k++) {
		/* A plan that blows up, or leaves what a network was trained on, proves nothing. */
		bool trusted = !outcome[k].error && !outcome[k].out_of_range;
		double cost = trusted ? cost_of(rows[k], torque[k]) : INFINITY;

		if (cost < least) {
			least = cost;
			best = k;
		}
	}
	for (int move = 0; move < MOVES; move++)
		plan[move] = torque[best][move][0];
	return 0;
}

static int control(struct hrpinn *model)
{
	const double interval = HOLD * hrpinn_info(model)->step;
	double state[STATES] = { 0, 0 };
	float plan[MOVES] = { 0 };

	puts("t,angle,rate,torque,error");
	for (int decision = 0; decision < DECISIONS; decision++) {
		if (improve(model, state, plan)) {
			fprintf(stderr, "mpc: %s\n", hrpinn_error());
			return EXIT_FAILURE;
		}
		printf("%g,%g,%g,%g,%g\n", decision * interval, state[ANGLE], state[RATE], plan[0],
		       error_of(state[ANGLE]));
		simulate(state, plan[0], interval);
		memmove(plan, plan + 1, (MOVES - 1) * sizeof(*plan));
	}
	fprintf(stderr, "mpc: ended %.3f rad from the set point\n", error_of(state[ANGLE]));
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	enum hrpinn_backend backend = HRPINN_BACKEND_KERNEL;
	const struct hrpinn_info *info;
	struct hrpinn *model;
	int option, status = EXIT_FAILURE;

	while ((option = getopt(argc, argv, "u")) == 'u')
		backend = HRPINN_BACKEND_USER;
	if (option != -1 || optind != argc - 1) {
		fputs("usage: mpc [-u] PROGRAM\n", stderr);
		return 2;
	}
	model = hrpinn_open_file(argv[optind], backend);
	if (!model) {
		fprintf(stderr, "mpc: %s\n", hrpinn_error());
		return EXIT_FAILURE;
	}
	info = hrpinn_info(model);
	if (info->states == STATES && info->inputs == 1 && !info->outputs)
		status = control(model);
	else
		fputs("mpc: expected two states, one input and no outputs\n", stderr);
	hrpinn_close(model);
	return status;
}
