// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/compile/network.h"
#include "model/compile/plane.h"

#define AIM 1.2e-5 /* for the strict error; curves are refitted while that helps */
#define FIRST_TOLERANCE 2e-6 /* of a curve, relative to the outputs' floor */
#define STEEP_TOLERANCE 1e-7 /* the least that slopes alone call for */
#define ROUNDS 4
#define FAR_OFFSET 32 /* scales */
#define SAMPLE_REACH 1.2
#define RANGE_SLACK 1e-6 /* a float may round a point on the border to just outside */

/* Folded into the weights, a large offset would cancel. Subtracting it first is exact. */
static double origin_of(const struct network *network, int i)
{
	const struct port *port = &network->model->in[i];
	bool far = network->scaled && fabs(port->offset) > FAR_OFFSET * fabs(port->scale);

	return far ? (float)port->offset : 0;
}

static void describe(const struct network *network, struct subject *subject)
{
	const struct model *model = network->model;

	subject->net = model->net;
	for (int i = 0; i < model->net->in; i++) {
		const struct port *port = &model->in[i];
		bool known = isfinite(port->high - port->low) && port->low < port->high;
		double middle = known ? (port->low + port->high) / 2 : port->offset;
		double half = known ? (port->high - port->low) / 2 : fabs(port->scale);

		subject->offset[i] = network->scaled ? port->offset - origin_of(network, i) : 0;
		subject->scale[i] = network->scaled ? port->scale : 1;
		subject->middle[i] = network->scaled ? middle - origin_of(network, i) :
						       (middle - port->offset) / port->scale;
		subject->half[i] = network->scaled ? half : half / fabs(port->scale);
	}
	for (int j = 0; j < model->net->out; j++)
		subject->unit[j] = network->scaled ? fmin(1, 1 / fabs(model->out[j].scale)) : 1;
}

static void lower_layers(const struct subject *subject, struct lowering *lowering)
{
	const struct net *net = subject->net;
	double(*sample)[SAMPLES] __autofree = xcalloc(net->in, sizeof(*sample));
	int x[NET_MAX_WIDTH], y[NET_MAX_WIDTH];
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
	net_lower(net, lowering, x, y);
	lower_results(lowering, y, net->out);
	lowering->code = lowering_finish(lowering);
}

static int measure_layers(struct probes *probes, const struct code *code, struct accuracy *accuracy)
{
	if (code_is_oversized(code))
		return fail(E2BIG, "the model is too large for a program: its tables exceed %d MiB",
			    HRPINN_MAX_PROGRAM_SIZE >> 20);
	return probes_measure(probes, code, accuracy);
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
static int compile_layers(struct network *network, const struct subject *subject,
			  struct probes *probes, bool *rough)
{
	double floor = 1, tolerance, steep = INFINITY, last = INFINITY;

	for (int j = 0; j < subject->net->out; j++)
		if (probes_floor(probes, j) > PROBES_LEAST_SIZE)
			floor = fmax(fmin(floor, probes_floor(probes, j)), 1e-8);
	tolerance = FIRST_TOLERANCE * floor;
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
		code_replace(&network->code, &lowering.code);
		network->accuracy = accuracy;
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
static void adopt(struct network *network, struct probes *probes, struct code *code,
		  const char *method)
{
	struct accuracy accuracy;

	if (probes_measure(probes, code, &accuracy) || accuracy.error > NETWORK_TOLERANCE ||
	    accuracy.strict > fmax(NETWORK_TOLERANCE / 2, 2 * network->accuracy.strict)) {
		code_release(code);
		return;
	}
	code_replace(&network->code, code);
	network->accuracy = accuracy;
	network->method = method;
}

static void try_plane(struct network *network, const struct subject *subject, struct probes *probes,
		      size_t budget, bool rough)
{
	struct code code;
	struct node node;

	if (rough ? !regions_build(subject, budget, &node) :
		    !patches_build(subject, probes, &network->code, budget, &node))
		return;
	code_init(&code, 2);
	code.results = subject->net->out;
	if (rough) {
		code.result = code_block(&code, code.results);
		node.dst = code.result;
		code_add(&code, &node);
	} else {
		node.op.skip = network->code.nodes;
		code_add(&code, &node);
		code.result = code_include(&code, &network->code, 0);
		code.node->dst = code.result;
	}
	adopt(network, probes, &code, rough ? "regions" : "patches");
}

int network_compile(const struct model *model, const struct compile_options *options,
		    struct network *network)
{
	struct subject *subject __autofree = NEW(struct subject, 1);
	struct probes *probes;
	bool rough = false;
	int ret;

	*network = (struct network){
		.model = model,
		.scaled = options->target != COMPILE_NORMALIZED,
		.method = "layers",
	};
	describe(network, subject);
	probes = probes_create(subject);
	ret = compile_layers(network, subject, probes, &rough);
	/* One op is already quicker than a table. */
	if (!ret && subject->net->in == 2 && !options->layers_only && network->code.nodes > 1)
		try_plane(network, subject, probes, options->budget ?: COMPILE_DEFAULT_BUDGET,
			  rough);
	probes_free(probes);
	if (!ret && !(network->accuracy.error <= NETWORK_TOLERANCE))
		ret = fail(
			ERANGE,
			"single precision cannot follow this network: its error is %.2g of the output's size; expected at most %g",
			network->accuracy.error, NETWORK_TOLERANCE);
	if (ret)
		code_release(&network->code);
	return ret;
}

void network_lower(const struct network *network, struct lowering *lowering, const int *x, int *y)
{
	const struct model *model = network->model;
	int moved[NET_MAX_WIDTH], first;

	for (int i = 0; i < model->net->in; i++)
		moved[i] = lower_affine(lowering, x[i], 1, -origin_of(network, i));
	first = code_include(&lowering->code, &network->code,
			     lower_vector(lowering, moved, model->net->in));
	for (int j = 0; j < model->net->out; j++) {
		y[j] = value_of_register(lowering, first + j, NULL);
		if (network->scaled)
			y[j] = lower_affine(lowering, y[j], model->out[j].scale,
					    model->out[j].offset);
	}
}

int network_lower_range(const struct network *network, struct lowering *lowering, const int *x)
{
	const struct model *model = network->model;
	int worst = -1;

	for (int i = 0; i < model->net->in; i++) {
		const struct port *port = &model->in[i];
		double slack = RANGE_SLACK * (fabs(port->low) + fabs(port->high));
		int beyond = x[i];

		if (!isfinite(port->high - port->low))
			continue;
		if (!network->scaled)
			beyond = lower_affine(lowering, beyond, port->scale, port->offset);
		beyond = lower_affine(lowering, beyond, 1, -(port->low + port->high) / 2);
		beyond = lower_affine(lowering, lower_operator(lowering, EXPR_ABS, beyond, 0), 1,
				      -(port->high - port->low) / 2 - slack);
		worst = worst < 0 ? beyond : lower_operator(lowering, EXPR_MAX, worst, beyond);
	}
	return worst;
}
