// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/compile/branch.h"
#include "model/compile/emitter.h"
#include "model/compile/line.h"
#include "model/compile/plane.h"
#include "model/compile/slopes.h"

#define AIM 1.2e-5 /* for the strict error; curves are refitted while that helps */
#define FIRST_TOLERANCE 2e-6 /* of a curve, relative to the outputs' floor */
#define STEEP_TOLERANCE 1e-7 /* the least that slopes alone call for */
#define SLOPE_TOLERANCE 2e-8 /* the least that differences of a curve can be fitted to */
#define ROUNDS 4
#define SAMPLE_REACH 1.2

/* Starts the code, and sets @x to the values of the network's own inputs. */
static void lower_inputs(const struct subject *subject, struct lowering *lowering, int *x)
{
	const struct net *net = subject->net;
	double(*sample)[SAMPLES] __autofree = xcalloc(net->in, sizeof(*sample));
	struct rng rng = rng_seed(2, 0);
	double point[NET_MAX_WIDTH];

	for (int s = 0; s < SAMPLES; s++) {
		subject_point(subject, &rng, s, SAMPLE_REACH, point);
		for (int i = 0; i < net->in; i++)
			sample[i][s] = point[i];
	}
	code_init(&lowering->code, net->in);
	for (int i = 0; i < net->in; i++)
		x[i] = lower_affine(lowering, value_of_register(lowering, i, sample[i]),
				    1 / subject->scale[i], -subject->offset[i] / subject->scale[i]);
}

static void lower_layers(const struct subject *subject, struct lowering *lowering)
{
	struct lowering_emitter to = lowering_emitter(lowering);
	int x[NET_MAX_WIDTH], y[NET_MAX_WIDTH];

	lower_inputs(subject, lowering, x);
	net_emit(subject->net, &to.emitter, x, y);
	lower_results(lowering, y, subject->net->out);
	lowering->code = lowering_finish(lowering);
}

static int measure_layers(struct probes *probes, const struct code *code, struct accuracy *accuracy)
{
	if (code_is_oversized(code))
		return fail(E2BIG, "the model is too large for a program: its tables exceed %d MiB",
			    HRPINN_MAX_PROGRAM_SIZE >> 20);
	return probes_measure(probes, code, accuracy);
}

static double least_floor(const struct subject *subject, const struct probes *probes)
{
	double floor = 1;

	for (int j = 0; j < subject->net->out; j++)
		if (probes_floor(probes, j) > PROBES_LEAST_SIZE)
			floor = fmax(fmin(floor, probes_floor(probes, j)), 1e-8);
	return floor;
}

static double shortfall(const struct accuracy *accuracy)
{
	return fmax(accuracy->strict / AIM, 2 * accuracy->error / NETWORK_TOLERANCE);
}

/*
 * Later layers amplify a curve's error, so the whole is measured and the curves are
 * tightened while that helps. Probes may miss the steepest spot of a later curve, so
 * the curves are also tightened for its slope, as far as floats can follow.
 */
static int compile_layers(struct compiled_branch *branch, const struct subject *subject,
			  struct probes *probes, bool *rough)
{
	double floor = least_floor(subject, probes), tolerance = FIRST_TOLERANCE * floor;
	double steep = INFINITY, last = INFINITY;

	for (int round = 0; round < ROUNDS; round++) {
		struct lowering lowering = { .sampled = true, .tolerance = tolerance };
		struct accuracy accuracy;
		double now;
		int ret;

		lower_layers(subject, &lowering);
		ret = measure_layers(probes, &lowering.code, &accuracy);
		if (ret) {
			code_release(&lowering.code);
			return round ? 0 : ret;
		}
		code_replace(&branch->code, &lowering.code);
		branch->accuracy = accuracy;
		branch->tolerance = tolerance;
		*rough = lowering.rough;
		if (lowering.gain == 0)
			break;

		if (!round)
			steep = floor * fmax(NETWORK_TOLERANCE / lowering.gain, STEEP_TOLERANCE);
		now = shortfall(&accuracy);
		if (now > 1 && (now < 0.7 * last || accuracy.error > NETWORK_TOLERANCE))
			tolerance /= fmin(2 * now, 32);
		else if (tolerance <= steep)
			break;
		tolerance = fmin(tolerance, steep);
		last = now;
	}
	return 0;
}

/* Takes over @code in place of the layers, if it proves accurate too. */
static bool adopt(struct compiled_branch *branch, struct probes *probes, struct code *code,
		  const char *method)
{
	struct accuracy accuracy;

	if (probes_measure(probes, code, &accuracy) || accuracy.error > NETWORK_TOLERANCE ||
	    accuracy.strict > fmax(NETWORK_TOLERANCE / 2, 2 * branch->accuracy.strict)) {
		code_release(code);
		return false;
	}
	code_replace(&branch->code, code);
	branch->accuracy = accuracy;
	branch->method = method;
	return true;
}

static void try_plane(struct compiled_branch *branch, const struct subject *subject,
		      struct probes *probes, size_t budget, bool rough)
{
	struct code code;
	struct node node;

	if (rough && (!subject->net->chain || subject->net->in != 2))
		return;
	if (rough ? !regions_build(subject, budget, &node) :
		    !patches_build(subject, probes, &branch->code, budget, &node))
		return;
	code_init(&code, subject->net->in);
	code.results = subject->net->out;
	if (rough) {
		code.result = code_block(&code, code.results);
		node.dst = code.result;
		code_add(&code, &node);
	} else {
		node.op.skip = branch->code.nodes;
		code_add(&code, &node);
		code.result = code_include(&code, &branch->code, 0);
		code.node->dst = code.result;
	}
	adopt(branch, probes, &code, rough ? "regions" : "patches");
}

static void try_curve(struct compiled_branch *branch, struct probes *probes, size_t budget,
		      bool rough)
{
	struct line_curves *line __autofree = NEW(struct line_curves, 1);
	struct lowering lowering = { .sampled = true,
				     .tolerance = FIRST_TOLERANCE *
						  least_floor(&branch->subject, probes) };
	int x, y[NET_MAX_WIDTH];

	if (line_outline(line, &branch->subject, rough)) {
		lower_inputs(&branch->subject, &lowering, &x);
		lower_edges(&lowering, &x, 1, &line->curves, y, branch->net->out);
		lower_results(&lowering, y, branch->net->out);
		lowering.code = lowering_finish(&lowering);
		if (lowering.code.bytes <= budget)
			branch->holds_itself = adopt(branch, probes, &lowering.code, "curve");
		else
			code_release(&lowering.code);
	}
	free(line->tape);
}

int branch_compile(struct compiled_branch *branch, size_t budget)
{
	const struct subject *subject = &branch->subject;
	struct probes *probes = probes_create(subject);
	bool rough = false;
	int ret = compile_layers(branch, subject, probes, &rough);

	branch->method = "layers";
	/* Cells are few along each of several axes, so those patches are held to the outputs' size alone. */
	for (int j = 0; subject->net->in > 2 && j < subject->net->out; j++)
		branch->subject.unit[j] = INFINITY;
	/* One op is already quicker than a table. */
	if (!ret && subject->net->in >= 2 && subject->net->in <= 4 && budget &&
	    branch->code.nodes > 1)
		try_plane(branch, subject, probes, budget, rough);
	if (!ret && subject->net->in == 1 && subject->held[0] && budget && branch->code.nodes > 1)
		try_curve(branch, probes, budget, rough);
	probes_free(probes);
	if (!ret && !(branch->accuracy.error <= NETWORK_TOLERANCE))
		ret = fail(
			ERANGE,
			"single precision cannot follow this network: its error is %.2g of the output's size; expected at most %g",
			branch->accuracy.error, NETWORK_TOLERANCE);
	return ret;
}

const struct code *branch_slopes(struct compiled_branch *branch)
{
	struct lowering lowering = { .sampled = true,
				     .tolerance = fmax(branch->tolerance, SLOPE_TOLERANCE) };
	const struct net *net = branch->net;
	int x[NET_MAX_WIDTH], results = net->out * (1 + net->in);
	int *y __autofree = NULL;

	if (branch->slopes.results)
		return &branch->slopes;
	y = NEW(int, results);
	lower_inputs(&branch->subject, &lowering, x);
	lower_with_slopes(net, &lowering, x, y, y + net->out);
	lower_results(&lowering, y, results);
	branch->slopes = lowering_finish(&lowering);
	return &branch->slopes;
}
