// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes the HRPINN authors' format, for the few models that it can hold. */
#include <math.h>
#include <string.h>

#include "model/format/format.h"
#include "model/quant/calibration.h"
#include "model/reference.h"

#define PROBES 64
/* Their loader's limits. */
#define MAX_GRID 64
#define MAX_ORDER 8

#define refuse(format, ...) fail(EINVAL, "the .khrp format holds " format, ##__VA_ARGS__)

static void give_residual(void *point, const double *x, double *y)
{
	(void)x;
	*y = ((const double *)point)[2];
}

/* Sets @result to the two features and the two derivatives at @point: x, v and the residual. */
static void probe(const struct model *model, struct plant *plant, double *point, double *result)
{
	const struct model other = { plant, model->net, .in = model->in, .out = model->out };
	struct reference *reference = reference_create(&other);

	reference_replace_network(reference, give_residual, point);
	reference_features(reference, point, NULL, result);
	reference_derivative(reference, point, NULL, result + 2);
	reference_free(reference);
}

/* Compares values, at sizes from 1e-6 to 1e6, since the same equations can be spelt many ways. */
static bool same_equations(const struct model *model, const char *system)
{
	struct plant *builtin = plant_builtin(system);
	struct rng rng = rng_seed(0, 0);
	bool same = true;

	for (int p = 0; p < PROBES; p++) {
		double size = pow(10, 12.0 * p / (PROBES - 1) - 6), point[3], ours[4], theirs[4];

		for (int i = 0; i < 3; i++)
			point[i] = rng_uniform(&rng, -size, size);
		probe(model, model->plant, point, ours);
		probe(model, builtin, point, theirs);
		for (int i = 0; i < 4; i++)
			same &= fabs(ours[i] - theirs[i]) <= 1e-9 * size;
	}
	plant_free(builtin);
	return same;
}

/* Returns its number in the header. */
static int find_system(const struct model *model)
{
	const struct plant *plant = model->plant;

	if (plant->states != 2 || plant->inputs || plant->outputs || plant->features != 2 ||
	    plant->residuals != 1 || plant->state[0].limit || plant->state[1].limit)
		return refuse(
			"two states without limits, one residual of both, and no inputs or outputs");
	for (int k = 0; k < 2; k++)
		if (plant->state[k].discrete || plant->state[k].has_start || plant->memory)
			return refuse("no discrete states, starting values or delays");
	for (int k = 0; k < plant->parameters; k++)
		if (plant->parameter[k].tunable)
			return refuse("no tunable parameters");
	if (plant->integrator != INTEGRATOR_EULER || plant->substeps != 1)
		return refuse("one Euler step; this model has %d of %s", plant->substeps,
			      integrator_names[plant->integrator]);
	for (int system = 0; khrp_systems[system]; system++)
		if (same_equations(model, khrp_systems[system]))
			return system;
	return refuse("the paper's Duffing and Van der Pol equations; this model has others");
}

static int check_layer(const struct model *model, const struct layer *layer)
{
	const struct net *net = model->net;
	bool last = layer == &net->layer[net->layers - 1];

	if (layer->kind != net->layer->kind || !(layer_is_linear(layer) || layer_knot_rows(layer)))
		return refuse("dense layers or B-spline layers throughout; this one is %s",
			      layer_kind_names[layer->kind]);
	if (layer->activation > ACT_RELU)
		return refuse("no activation but ReLU; this is %s",
			      all_activation_names[layer->activation]);
	if (last && layer->activation && (model->out->offset != 0 || model->out->scale < 0))
		return refuse("no offset or change of sign after a ReLU");
	if (layer_is_linear(layer))
		return 0;
	if (layer->grid > MAX_GRID || layer->order < 1 || layer->order > MAX_ORDER)
		return refuse("grids up to %d and orders 1 to %d; this has %d and %d", MAX_GRID,
			      MAX_ORDER, layer->grid, layer->order);
	if (layer->base != BASE_SILU)
		return refuse("KANs with a SiLU base path only");
	for (size_t k = layer->bias; k < layer->extra; k++)
		if (net->weight[k] != 0)
			return refuse("no biases in a KAN");
	if (last && model->out->offset != 0)
		return refuse("no output offset in a KAN; this has %g", model->out->offset);
	return 0;
}

static void put_range(FILE *stream, struct range range, const struct port *scaling)
{
	double a = port_restore(scaling, range.low);
	double b = port_restore(scaling, range.high);

	bytes_put_float(stream, (float)fmin(a, b));
	bytes_put_float(stream, (float)fmax(a, b));
}

/* [out][in][terms] */
static void put_terms(FILE *stream, const struct layer *layer, int first, int terms,
		      const double *weight, double scale)
{
	for (int j = 0; j < layer->out; j++)
		for (int i = 0; i < layer->in; i++)
			for (int t = first; t < first + terms; t++)
				bytes_put_float(stream,
						(float)(scale *
							weight[layer_weight(layer, i, t, j)]));
}

static const struct port unscaled = { .scale = 1 };

/* The format has no output scaling, so the last layer takes it in. */
static void put_layer(FILE *stream, const struct model *model, int l,
		      const struct calibration *calibration)
{
	const struct port *scaling = l == model->net->layers - 1 ? model->out : &unscaled;
	const struct layer *layer = &model->net->layer[l];
	const double *weight = model->net->weight;
	int bases = layer_bases(layer);

	bytes_put(stream, layer->in, 4);
	bytes_put(stream, layer->out, 4);
	if (layer_is_linear(layer)) {
		bytes_put(stream, layer->activation == ACT_RELU, 1);
		put_terms(stream, layer, 0, 1, weight, scaling->scale);
		for (int j = 0; j < layer->out; j++) {
			double bias = layer->has_bias ? weight[layer->bias + j] : 0;

			bytes_put_float(stream, (float)port_restore(scaling, bias));
		}
	} else {
		bytes_put(stream, layer->grid, 4);
		bytes_put(stream, layer->order, 4);
		for (size_t k = 0; k < layer->knots; k++)
			bytes_put_float(stream, (float)layer->knot[k]);
		put_terms(stream, layer, bases, 1, weight, scaling->scale);
		put_terms(stream, layer, 0, bases, weight, scaling->scale);
		put_range(stream, calibration->layer[l].base_path, &unscaled);
		put_range(stream, calibration->layer[l].bases, &unscaled);
	}
	put_range(stream, calibration->layer[l].output, scaling);
}

int khrp_write(const struct model *model, FILE *stream)
{
	const struct net *net = model->net;
	struct calibration calibration;
	int system;

	if (!model->plant || !net)
		return refuse("a plant with a network; this model lacks the %s",
			      net ? "plant" : "network");
	system = find_system(model);
	if (system < 0)
		return system;
	if (!net->chain)
		return refuse("a plain chain of layers");
	for (int l = 0; l < net->layers; l++)
		if (check_layer(model, &net->layer[l]))
			return fail_in(-EINVAL, "layer %d", l);

	calibration_of(&calibration, model);
	fputs(KHRP_MAGIC, stream);
	bytes_put(stream, KHRP_VERSION, 4);
	bytes_put(stream, !layer_is_linear(net->layer), 1);
	bytes_put(stream, system, 1);
	bytes_put(stream, net->layers, 2);
	bytes_put_float(stream, (float)model->plant->step);
	for (int i = 0; i < 2; i++)
		bytes_put_float(stream, (float)(model->in[i].offset - model->in[i].scale));
	for (int i = 0; i < 2; i++)
		bytes_put_float(stream, (float)(2 * model->in[i].scale));
	put_range(stream, calibration.input, &unscaled);
	for (int l = 0; l < net->layers; l++)
		put_layer(stream, model, l, &calibration);
	return 0;
}
