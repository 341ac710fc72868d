// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes a regulator as a description that a user can read and edit. */
#include <string.h>

#include "model/control/lqr.h"

#define STEM 20 /* characters of a name that leave room for any suffix */
#define ROUNDING 1e-12 /* of the largest number beside it */

struct label {
	char text[2 * HRPINN_SIGNAL_NAME_SIZE];
};

struct writer {
	FILE *out;
	const struct regulator *regulator;
	const struct hrpinn_linear *linear;
	const struct plant *plant;
};

/* A name that has to be cut short is told apart by @number. */
static struct label label(const char *name, int number, const char *suffix)
{
	struct label label;

	if (strlen(name) + strlen(suffix) < HRPINN_SIGNAL_NAME_SIZE)
		snprintf(label.text, sizeof(label.text), "%s%s", name, suffix);
	else
		snprintf(label.text, sizeof(label.text), "%.*s%d%s", STEM - 2, name, number,
			 suffix);
	return label;
}

static struct label target(const struct writer *w, int j)
{
	return label(w->linear->y[j].name, j, "_target");
}

static struct label of_command(const struct writer *w, int j, const char *suffix)
{
	return label(w->regulator->lqr.u[j].name, j, suffix);
}

static struct label past_command(const struct writer *w, int j, int steps)
{
	char suffix[16];

	snprintf(suffix, sizeof(suffix), "_past%d", steps);
	return of_command(w, j, suffix);
}

/* Which command deviation @k is a past value of, and of how long ago; or -1. */
static int command_behind(const struct writer *w, int k, int *steps)
{
	int i = w->regulator->kept.index[k];

	if (i < w->plant->states)
		return -1;
	return selection_place(&w->regulator->commanded, past_input(w->linear, i, steps));
}

static struct label error_label(const struct writer *w, int k)
{
	const struct regulator *regulator = w->regulator;
	int n = regulator->kept.count, steps, j;

	if (k >= n)
		return label(w->linear->y[regulator->integrated.index[k - n]].name, k, "_integral");
	j = command_behind(w, k, &steps);
	if (j < 0)
		return label(regulator->lqr.e[k].name, k, "_error");
	return label(past_command(w, j, steps).text, k, "_error");
}

/* Adds " + 2 * name", or for no @name " + 2". */
static void put_term(const struct writer *w, double factor, const char *name)
{
	if (factor == 0)
		return;
	fputs(factor < 0 ? " - " : " + ", w->out);
	if (!name || fabs(factor) != 1)
		fprintf(w->out, "%s%s", number_text(fabs(factor)).text, name ? " * " : "");
	fputs(name ?: "", w->out);
}

/* Adds @sign times how far entry @row of the steady state has moved with the set points. */
static void put_shift(const struct writer *w, int row, double sign)
{
	struct matrix steady = w->regulator->steady;

	for (int j = 0; j < steady.columns; j++) {
		double factor = AT(steady, row, j), largest = 0;

		for (int i = 0; i < steady.rows; i++)
			largest = fmax(largest, fabs(AT(steady, i, j)));
		if (fabs(factor - 1) < ROUNDING)
			factor = 1;
		if (fabs(factor) > ROUNDING * largest)
			put_term(w, sign * factor, label(w->linear->y[j].name, j, "_shift").text);
	}
}

/* These two bracket a difference of @signal, to take it the short way round if that wraps. */
static void open_difference(const struct writer *w, const struct plant_signal *signal)
{
	if (signal && signal->limit == LIMIT_WRAP)
		fputs("mod(", w->out);
}

static void close_difference(const struct writer *w, const struct plant_signal *signal)
{
	double period = signal ? signal->high - signal->low : 0;

	if (signal && signal->limit == LIMIT_WRAP)
		fprintf(w->out, " + %s, %s) - %s", number_text(period / 2).text,
			number_text(period).text, number_text(period / 2).text);
}

/* An integral needs the command that a tracked output was measured under. */
static bool feeds_an_integral(const struct writer *w, int command)
{
	const struct regulator *regulator = w->regulator;

	for (int k = 0; k < regulator->integrated.count; k++)
		if (AT(regulator->feedthrough, regulator->integrated.index[k], command) != 0)
			return true;
	return false;
}

/* How many past values of command @j the description keeps. */
static int remembered(const struct writer *w, int j)
{
	int most = feeds_an_integral(w, j), steps;

	for (int k = 0; k < w->regulator->kept.count; k++)
		if (command_behind(w, k, &steps) == j)
			most = MAX(most, steps);
	return most;
}

static void put_declarations(const struct writer *w)
{
	const struct regulator *regulator = w->regulator;
	const struct selection *kept = &regulator->kept;

	fprintf(w->out, "# A linear-quadratic regulator. %s\nversion %d\nstep %s s\n\n",
		"It holds the plant near one equilibrium.", PLANT_VERSION,
		number_text(w->plant->step).text);
	for (int i = 0; i < w->plant->states; i++)
		if (selection_place(kept, i + (w->plant->state[i].quaternion == 1)) >= 0)
			fprintf(w->out, "input %s\n", w->plant->state[i].name);
	for (int k = 0; k < regulator->integrated.count; k++) {
		int j = regulator->integrated.index[k];

		if (regulator->tracked.index[j] >= w->plant->states)
			fprintf(w->out, "input %s\n", w->linear->y[j].name);
	}
	for (int j = 0; j < regulator->tracked.count; j++)
		fprintf(w->out, "input %s\n", target(w, j).text);
	for (int k = kept->count; k < regulator->gain.columns; k++)
		fprintf(w->out, "state %s = 0\n", error_label(w, k).text);
	for (int j = 0; j < regulator->commanded.count; j++)
		for (int steps = 1; steps <= remembered(w, j); steps++)
			fprintf(w->out, "state %s = %s\n", past_command(w, j, steps).text,
				number_text(regulator->lqr.u[j].value).text);
}

/* Part of the vector of conj(q0) * q, with the sign that takes the shorter turn. */
static void put_attitude_error(const struct writer *w, int k, int first)
{
	fputs("if(0", w->out);
	for (int i = first; i < first + 4; i++)
		put_term(w, w->linear->x[i].value, w->plant->state[i].name);
	fputs(" < 0, -1, 1) * (0", w->out);
	for (int i = first; i < first + 4; i++)
		put_term(w, AT(w->regulator->projection, k, i), w->plant->state[i].name);
	fputs(")", w->out);
}

static void put_errors(const struct writer *w)
{
	const struct regulator *regulator = w->regulator;

	fputs("\n# How far the plant is from where it should be.\n", w->out);
	for (int j = 0; j < regulator->tracked.count; j++) {
		fprintf(w->out, "%s = %s", label(w->linear->y[j].name, j, "_shift").text,
			target(w, j).text);
		put_term(w, -w->linear->y[j].value, NULL);
		fputs("\n", w->out);
	}
	for (int k = 0; k < regulator->kept.count; k++) {
		int i = regulator->kept.index[k], steps, j = command_behind(w, k, &steps);
		const struct plant_signal *state = j < 0 ? &w->plant->state[i] : NULL;

		fprintf(w->out, "%s = ", error_label(w, k).text);
		open_difference(w, state);
		if (state && state->quaternion) {
			put_attitude_error(w, k, i + 1 - state->quaternion);
		} else {
			fputs(state ? state->name : past_command(w, j, steps).text, w->out);
			put_term(w, -w->linear->x[i].value, NULL);
		}
		put_shift(w, k, -1);
		close_difference(w, state);
		fputs("\n", w->out);
	}
}

static void put_commands(const struct writer *w)
{
	const struct regulator *regulator = w->regulator;

	for (int j = 0; j < regulator->commanded.count; j++) {
		double low = regulator->low[j], high = regulator->high[j];

		fprintf(w->out, "\n%s = %s", of_command(w, j, "_wanted").text,
			number_text(regulator->lqr.u[j].value).text);
		put_shift(w, regulator->kept.count + j, 1);
		for (int k = 0; k < regulator->gain.columns; k++) {
			fputs(AT(regulator->gain, j, k) != 0 ? "\n   " : "", w->out);
			put_term(w, -AT(regulator->gain, j, k), error_label(w, k).text);
		}
		fprintf(w->out, "\noutput %s = %s%s%s", regulator->lqr.u[j].name,
			isfinite(high) ? "min(" : "", isfinite(low) ? "max(" : "",
			of_command(w, j, "_wanted").text);
		if (isfinite(low))
			fprintf(w->out, ", %s)", number_text(low).text);
		if (isfinite(high))
			fprintf(w->out, ", %s)", number_text(high).text);
		fputs("\n", w->out);
		for (int steps = 1; steps <= remembered(w, j); steps++)
			fprintf(w->out, "next %s = %s\n", past_command(w, j, steps).text,
				steps == 1 ? regulator->lqr.u[j].name :
					     past_command(w, j, steps - 1).text);
	}
}

/* Conditional integration: an integral stands still while it would push a command past its limit. */
static void put_integral(const struct writer *w, int k)
{
	const struct regulator *regulator = w->regulator;
	int j = regulator->integrated.index[k - regulator->kept.count];
	const struct plant_signal *signal = measurable(w->plant, regulator->tracked.index[j]);
	struct label miss = label(signal->name, j, "_miss"), integral = error_label(w, k);

	fprintf(w->out,
		"\n# The integral stands still while it would push a command past a limit.\n%s = ",
		miss.text);
	open_difference(w, signal);
	fprintf(w->out, "%s - %s", signal->name, target(w, j).text);
	for (int i = 0; i < regulator->commanded.count; i++) {
		put_term(w, AT(regulator->feedthrough, j, i), regulator->lqr.u[i].name);
		put_term(w, -AT(regulator->feedthrough, j, i), past_command(w, i, 1).text);
	}
	close_difference(w, signal);
	fprintf(w->out, "\nnext %s = %s + if(%s * (0", integral.text, integral.text, miss.text);
	for (int i = 0; i < regulator->commanded.count; i++) {
		char *excess __autofree = xasprintf("(%s - %s)", of_command(w, i, "_wanted").text,
						    regulator->lqr.u[i].name);

		put_term(w, -AT(regulator->gain, i, k), excess);
	}
	fprintf(w->out, ") > 0, 0, dt * %s)\n", miss.text);
}

char *regulator_text(const struct regulator *regulator)
{
	struct writer w = { NULL, regulator, regulator->lqr.linear, regulator->plant };
	char *text = NULL;
	size_t size;

	w.out = must_have(open_memstream(&text, &size));
	put_declarations(&w);
	put_errors(&w);
	put_commands(&w);
	for (int k = regulator->kept.count; k < regulator->gain.columns; k++)
		put_integral(&w, k);
	return must_have(fclose(w.out) ? NULL : text);
}
