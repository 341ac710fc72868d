// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/encode.h"
#include "tests/unit/support/random_net.h"
#include "tests/unit/support/random_plant.h"
#include "tests/unit/support/scratch.h"

struct author {
	struct rng *rng;
	FILE *text;
	int states, inputs, residuals;
	bool vectors;
};

/*
 * In a form, # stands for a number, $ for a vector of 3, % for a 3 by 3 matrix, & for a quaternion,
 * ? for a condition and ! for an input. Each form is defined everywhere and continuous, so that a
 * rounding error stays small.
 */
static const char *const numbers[] = {
	"(# + #)",
	"(# - #)",
	"(# * # / 2)",
	"(# / (1 + #^2))",
	"(-#)",
	"min(#, #)",
	"max(#, #)",
	"abs(#)",
	"sqrt(0.5 + abs(#))",
	"sin(#)",
	"cos(#)",
	"tanh(#)",
	"exp(-abs(#))",
	"exp(sin(#))",
	"log(1 + #^2)",
	"(tanh(#)^3)",
	"((1 + abs(#))^0.7)",
	"((1 + abs(#))^-1.5)",
	"((1.5 + cos(#))^sin(#))",
	"(sign(s0) * s0 * tanh(#))",
	"(0.3 * # + 0.1)",
	"tan(0.8 * sin(#))",
	"asin(0.9 * tanh(#))",
	"acos(0.9 * sin(#))",
	"atan(#)",
	"cos(atan2(1 + #^2, #))",
	"sin(atan2(#, -1 - #^2))",
	"clamp(#, -0.7, 0.9)",
	"sin(pi * mod(#, 2))",
	"stairs(#)",
	"hinge(#, #)",
	"if(?, #, #)",
	"curve(#)",
	"learned(#)",
	"surface(#, #)",
	"(dt * #)",
	"delay(!, 2 * dt)",
	"delay(!, 0.4 * dt)",
	"delay(tanh(p * !), lag)",
	"delay(delay(!, 1.25 * dt), lag / 2)",
	"$[1]",
	"(dot($, $) / 3)",
	"norm($ + [9, 0, 0]) / 9",
	"sum($) / 3",
	"%[2][0]",
	"&[3]",
	"solve([[sin(#), 3], [3, sin(#)]], [#, #])[1]",
	"solve([[4, 1, 0, sin(s0)], [1, 4, 1, 0], [0, 1, 4, 1], [sin(s0), 0, 1, 4]], [#, 1, #, 0])[3]",
	"solve([[sin(#), 4, 0, 1], [1, 0, 4, cos(#)], [4, 1, tanh(#), 0], [0, 1, 1, 4]], [#, 0, 1, #])[0]",
};

static const char *const vectors[] = {
	"[#, #, #]",   "[0, #, 0]",
	"($ + $)",     "(# * $ / 2)",
	"sin($)",      "(cross($, $) / 2)",
	"(% @ $ / 3)", "($ @ % / 3)",
	"gain",	       "rotate(&, $)",
	"hinge($, #)", "curve($)",
	"%[1]",	       "&[1:4]",
	"if(?, $, #)", "solve(tanh(%) + spin, $)",
};

static const char *const matrices[] = {
	"[$, $, $]", "transpose(%)", "(% @ % / 3)", "cos(%)", "solve(spin + sin(%), %)",
};

static const char *const quaternions[] = { "qmul(&, &)", "conj(&)", "[cos(s0), 0, sin(s0), 0]" };

/* Choices jump, so they are made by inputs, which have no rounding error. */
static const char *const conditions[] = {
	"(! < 0.2)", "(! >= -0.3)", "(not ?)", "(? and ?)", "(? or ?)", "(-1 <= ! <= 0.5)",
};

static const char definitions[] =
	"parameter gain[3] = [0.5, -1, 0.8] in [-2, 2] trainable tunable\n"
	"parameter lag = 1.7 * dt in [0, 4 * dt] trainable\n"
	"table curve = [[-1, 0.3], [-0.2, -0.5], [0.4, 0.1], [1.3, 1]]\n"
	"table learned = [[-1.1, 1], [0.1, 0], [0.9, 0.4]] trainable\n"
	"table surface = [[0, -1, 0.3, 1.2], [-0.8, 1, 0, 0.5], [0.2, -1, 0.2, 0], [1, 0, 0.6, 1]] %s\n"
	"spin = [[0, 5, 0], [0, 0, 5], [5, 0, 0]]\n"
	"function hinge(a, b) = if(a > b, sqrt(a - b)^2, 0 * log(b - a + 1e-9)) / 2\n"
	"function stairs(a) = floor(a) + (a - floor(a))^2\n";

static int below(struct rng *rng, size_t count)
{
	return (int)(rng_next(rng) % count);
}

static void write_number(const struct author *author)
{
	int kind = below(author->rng, 7);

	if (kind == 0)
		fprintf(author->text, "(%.3f)", rng_uniform(author->rng, -2, 2));
	else if (kind == 1)
		fputs("p", author->text);
	else if (kind == 2 && author->inputs)
		fprintf(author->text, "u[%d]", below(author->rng, author->inputs));
	else if (kind == 3 && author->residuals)
		fprintf(author->text, "r%d", below(author->rng, author->residuals));
	else
		fprintf(author->text, "s%d", below(author->rng, author->states));
}

static void write_leaf(const struct author *author, char kind)
{
	if (kind == '#')
		write_number(author);
	else if (kind == '!' && author->inputs)
		fprintf(author->text, "u[%d]", below(author->rng, author->inputs));
	else if (kind == '!')
		fputs("p", author->text);
	else if (kind == '?')
		fputs(author->inputs ? "(u[0] > 0)" : "(p > 0)", author->text);
	else if (kind == '$')
		fputs(author->vectors ? "v" : "[s0, p, 0.5]", author->text);
	else if (kind == '%')
		fputs("[[1, s0, 0], [0, p, 1], [s0, 0, -1]]", author->text);
	else
		fputs(author->vectors ? "q" : "[0.6, 0, 0, 0.8]", author->text);
}

static const char *choose_form(const struct author *author, char kind)
{
#define ONE_OF(forms) forms[below(author->rng, ARRAY_SIZE(forms))]
	switch (kind) {
	case '#':
		return ONE_OF(numbers);
	case '$':
		return ONE_OF(vectors);
	case '%':
		return ONE_OF(matrices);
	case '&':
		return ONE_OF(quaternions);
	default:
		return ONE_OF(conditions);
	}
}

static void write_form(const struct author *author, const char *form, int depth)
{
	for (const char *at = form; *at; at++) {
		if (!strchr("#$%&?!", *at))
			putc(*at, author->text);
		else if (*at == '!' || !depth || !below(author->rng, 5))
			write_leaf(author, *at);
		else
			write_form(author, choose_form(author, *at), depth - 1);
	}
}

/* A later line may see the residuals of an earlier one. */
static void write_residual(struct author *author)
{
	int residuals = 1 + below(author->rng, 2), features = 1 + below(author->rng, 3);

	fprintf(author->text, residuals > 1 ? "residual r%d, r%d" : "residual r%d",
		author->residuals, author->residuals + 1);
	for (int k = 0; k < features; k++) {
		fprintf(author->text, "%ss%d", k ? ", " : " = network(", k % author->states);
		if (k >= author->states || below(author->rng, 2))
			write_form(author, " + 0.2 * #", 1);
	}
	fputs(")\n", author->text);
	author->residuals += residuals;
}

static void write_declarations(struct author *author)
{
	static const char *const limits[] = { "", "", " = p / 2", " in [-1.5, 1.5]", " wraps" };
	struct rng *rng = author->rng;

	fprintf(author->text, "version 1\nstep %.3f s\n", rng_uniform(rng, 0.02, 0.15));
	fprintf(author->text, "integrator %s\n", integrator_names[below(rng, 5)]);
	fprintf(author->text, "substeps %d\n", 1 + below(rng, 3));
	fprintf(author->text, "inputs %s\n", input_mode_names[author->inputs && below(rng, 2)]);
	fprintf(author->text, "parameter p = %.4f trainable\n", rng_uniform(rng, -1.5, 1.5));
	fprintf(author->text, definitions, below(rng, 2) ? "trainable" : "");
	for (int k = 0; k < author->states; k++)
		fprintf(author->text, "state s%d%s\n", k, limits[below(rng, ARRAY_SIZE(limits))]);
	if (author->vectors)
		fputs("state v[3], q quaternion\n", author->text);
	if (author->inputs)
		fprintf(author->text, "input u[%d]\n", author->inputs);
}

static void write_equations(const struct author *author)
{
	for (int k = 0; k < author->states; k++) {
		bool last = k + 1 == author->states, discrete = !below(author->rng, 6);

		fprintf(author->text, discrete ? "next s%d = 0.5 * " : "s%d' = ", k);
		if (!last && !below(author->rng, 3))
			fprintf(author->text, "s%d", k + 1);
		else
			write_form(author, "#", 3);
		for (int r = 0; last && r < author->residuals; r++)
			fprintf(author->text, " + tanh(r%d)", r);
		putc('\n', author->text);
	}
	if (author->vectors)
		write_form(author, "v' = $\nq' = qmul(q, [0, v[0], #, 0.3]) / 2\n", 2);
	for (int k = below(author->rng, 3); k > 0; k--) {
		fprintf(author->text, "output y%d = ", k);
		write_form(author, below(author->rng, 4) ? "#\n" : "$\n", 2);
	}
}

static struct net *random_nets(const struct plant *plant, int family, struct rng *rng)
{
	struct net *part[2], *net;

	for (int k = 0; k < plant->networks; k++)
		part[k] = random_net(family, plant->network[k].features,
				     plant->network[k].residuals, rng);
	net = net_join((const struct net *const *)part, plant->networks);
	for (int k = 0; k < plant->networks; k++)
		net_free(part[k]);
	return net;
}

struct model *random_model(struct rng *rng, int family)
{
	struct author author = { .rng = rng, .states = 1 + below(rng, 4) };
	struct plant *plant;
	struct buffer text;

	author.text = buffer_open(&text);
	author.inputs = below(rng, 3);
	author.vectors = !below(rng, 4);
	write_declarations(&author);
	for (int lines = family < 0 ? 0 : below(rng, 3) ? 1 : 2; lines > 0; lines--)
		write_residual(&author);
	write_equations(&author);
	buffer_close(&text);
	plant = plant_parse(text.data, "random");
	if (!plant)
		fail_msg("%s\n%s", hrpinn_error(), text.data);
	free(text.data);
	return model_create(plant, family < 0 ? NULL : random_nets(plant, family, rng));
}

void random_state(const struct plant *plant, struct rng *rng, double *state)
{
	for (int k = 0; k < plant->states; k++)
		state[k] = rng_uniform(rng, -1.5, 1.5);
	for (int k = 0; k < plant->states; k++) {
		double *q = state + k, size;

		if (plant->state[k].quaternion != 1)
			continue;
		size = hypot(hypot(q[0], q[1]), hypot(q[2], q[3]));
		for (int i = 0; i < 4; i++)
			q[i] /= size;
	}
}
