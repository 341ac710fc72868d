// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Model-predictive control of any model along a path. Each decision is one iteration of ilqr.h.
 *
 *	hrpinnctl export models/pendulum.plant -o pendulum.program
 *	hrpinnctl export models/pendulum.plant --jacobians -o pendulum-jacobians.program
 *	printf '0 3.1416 0 0\n5 3.1416 0 0\n' |
 *		./mpc -n 200 -w 1,0.02,0.002 -l -3.5 -h 3.5 pendulum.program pendulum-jacobians.program
 *
 * Each line of the input is a time, then the states and inputs that are wanted then. The model
 * also stands in for the plant: put your own sensors and drive in the place of carry_out().
 */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "ilqr.h"

#define MAX_POINT 160 /* states and inputs */
#define USAGE                                                                                 \
	"usage: mpc [-u] [-n HORIZON] [-e STEPS] [-x STATE] [-w WEIGHTS] [-l LOW] [-h HIGH] " \
	"[-p PLANT] PROGRAM JACOBIANS <PATH"

struct path {
	double (*waypoint)[1 + MAX_POINT];
	size_t count;
};

/* Exactly @count numbers or, if it @spreads, one for all. */
static void read_numbers(const char *text, double *value, int count, bool spreads)
{
	const char *rest = text;
	int found = 0;

	for (char *end; found < count; found++, rest = end + strspn(end, ", \t\r\n")) {
		value[found] = strtod(rest, &end);
		if (end == rest)
			break;
	}
	if (*rest || (found != count && !(found == 1 && spreads)))
		errx(2, "found \"%.*s\"; expected %d numbers", (int)strcspn(text, "\r\n"), text,
		     count);
	while (found < count)
		value[found++] = value[0];
}

static struct path read_path(int size)
{
	struct path path = {};
	char line[32 * MAX_POINT];

	while (fgets(line, sizeof(line), stdin)) {
		path.waypoint = reallocarray(path.waypoint, path.count + 1, sizeof(*path.waypoint));
		if (!path.waypoint)
			err(1, "the path");
		read_numbers(line, path.waypoint[path.count], 1 + size, false);
		if (path.count &&
		    !(path.waypoint[path.count][0] > path.waypoint[path.count - 1][0]))
			errx(2, "line %zu of the path: expected a later time", path.count + 1);
		path.count++;
	}
	if (path.count < 2)
		errx(2, "expected a path of two lines or more");
	return path;
}

/* Straight between the waypoints, and held beyond them. */
static void point_at(const struct path *path, double t, double *point, int size)
{
	size_t k = 1;
	double share;

	while (k + 1 < path->count && path->waypoint[k][0] < t)
		k++;
	share = (t - path->waypoint[k - 1][0]) / (path->waypoint[k][0] - path->waypoint[k - 1][0]);
	share = fmin(fmax(share, 0), 1);
	for (int i = 1; i <= size; i++)
		*point++ = (1 - share) * path->waypoint[k - 1][i] + share * path->waypoint[k][i];
}

static void check(bool worked)
{
	if (!worked)
		errx(1, "%s", hrpinn_error());
}

static void carry_out(struct hrpinn *plant, double *state, const double *inputs)
{
	check(!hrpinn_step_double(plant, state, inputs, NULL));
}

/* The error is the root of the weighted squares of the states' distances from the path. */
static void print_row(const struct ilqr *ilqr, double t, const double *state, const double *goal)
{
	printf("%.9g", t);
	for (int i = 0; i < ilqr->n + ilqr->m; i++)
		printf(",%.9g", i < ilqr->n ? state[i] : ilqr->plan[i - ilqr->n]);
	printf(",%.9g\n", sqrt(2 * ilqr_stage_cost(ilqr, state, goal + ilqr->n, goal)));
}

static void follow(struct ilqr *ilqr, struct hrpinn *plant, double *state, int every)
{
	const struct hrpinn_info *info = hrpinn_info(ilqr->model);
	int size = (int)(info->states + info->inputs);
	struct path path = read_path(size);
	double(*ahead)[size] = calloc(ilqr->horizon + 1, sizeof(*ahead));
	double start = path.waypoint[0][0], end = path.waypoint[path.count - 1][0];
	void *memory = ilqr_prepare(ilqr, path.waypoint[path.count - 1] + 1);

	check(memory && ahead);
	fputs("t", stdout);
	for (int i = 0; i < size; i++)
		printf(",%s", hrpinn_signal_name(ilqr->model, i));
	puts(",error");
	for (long step = 0; start + (double)step * info->step < end; step += every) {
		for (int k = 0; k <= ilqr->horizon; k++)
			point_at(&path, start + (double)(step + k) * info->step, ahead[k], size);
		check(!ilqr_improve(ilqr, state, ahead[0]));
		print_row(ilqr, start + (double)step * info->step, state, ahead[0]);
		for (int k = 0; k < every; k++)
			carry_out(plant, state, ilqr->plan + (size_t)k * ilqr->m);
		ilqr_shift(ilqr, every);
	}
	free(path.waypoint);
	free(ahead);
	free(memory);
}

static struct hrpinn *open_like(const char *path, enum hrpinn_backend backend,
				const struct hrpinn_info *like)
{
	struct hrpinn *program = hrpinn_open_file(path, backend);
	const struct hrpinn_info *info;

	check(program);
	info = hrpinn_info(program);
	if (!info->states || !info->inputs || info->states + info->inputs > MAX_POINT)
		errx(1, "%s: expected states and inputs, %d at most", path, MAX_POINT);
	if (like && (info->states != like->states || info->inputs != like->inputs ||
		     info->step != like->step))
		errx(1, "%s: expected the same states, inputs and step in each program", path);
	return program;
}

int main(int argc, char **argv)
{
	const char *text[128] = {
		['n'] = "50", ['e'] = "5", ['w'] = "1", ['l'] = "-inf", ['h'] = "inf"
	};
	double state[MAX_POINT], weight[MAX_POINT], low[MAX_POINT], high[MAX_POINT], horizon, every;
	enum hrpinn_backend backend = HRPINN_BACKEND_KERNEL;
	struct ilqr ilqr = { .weight = weight, .low = low, .high = high };
	struct hrpinn *derivatives, *plant;
	const struct hrpinn_info *info;
	int option;

	while ((option = getopt(argc, argv, "un:e:x:w:l:h:p:")) != -1 && option != '?') {
		text[option] = optarg;
		if (option == 'u')
			backend = HRPINN_BACKEND_USER;
	}
	if (option != -1 || optind != argc - 2)
		errx(2, USAGE);
	read_numbers(text['n'], &horizon, 1, false);
	read_numbers(text['e'], &every, 1, false);
	if (!(every >= 1 && every <= horizon && horizon <= 1e5))
		errx(2, "expected 1 <= STEPS between decisions <= HORIZON <= 100000");
	ilqr.horizon = (int)horizon;
	ilqr.model = open_like(argv[optind], backend, NULL);
	info = hrpinn_info(ilqr.model);
	derivatives = open_like(argv[optind + 1], backend, info);
	plant = open_like(text['p'] ?: argv[optind], backend, info);
	ilqr.jacobian = hrpinn_jacobian_open(derivatives);
	check(ilqr.jacobian);

	hrpinn_start_state(plant, state);
	if (text['x'])
		read_numbers(text['x'], state, (int)info->states, false);
	read_numbers(text['w'], weight, (int)(info->states + info->inputs), true);
	read_numbers(text['l'], low, (int)info->inputs, true);
	read_numbers(text['h'], high, (int)info->inputs, true);
	for (uint32_t i = 0; i < info->inputs; i++)
		if (!(weight[info->states + i] > 0 && low[i] <= high[i]))
			errx(2, "expected a weight above 0 for each input, and LOW <= HIGH");
	follow(&ilqr, plant, state, (int)every);

	hrpinn_jacobian_close(ilqr.jacobian);
	hrpinn_close(derivatives);
	hrpinn_close(plant);
	hrpinn_close(ilqr.model);
	return 0;
}
