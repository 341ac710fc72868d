// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/fit/modes.h"
#include "train/optimise/matrix.h"

/* Keeps the weights of nearly dependent bases small enough to be stored as floats. */
#define RIDGE 1e-9
/* A curve with less of the first one's variance than this is left out. */
#define NEGLIGIBLE 1e-11
/* A Gaussian's width, in distances between centres. */
#define OVERLAP 2.0
/* Sets apart hidden units that would otherwise start alike. */
#define JITTER 0.05
#define ZOOM_LEVELS 3

void smooth_basis(struct net_shape *shape, int terms)
{
	shape->grid = terms;
	shape->bias = true;
	if (shape->architecture == ARCH_ERKAN)
		shape->sigma = OVERLAP * 2 / MAX(terms - 1, 1);
	else if (shape->architecture == ARCH_FASTKAN)
		shape->span = 1;
}

static double covariance(struct kernel kernel, double distance)
{
	double d = fabs(distance) / kernel.length;

	return kernel.rough ? (1 + sqrt(3) * d) * exp(-sqrt(3) * d) : exp(-d * d / 2);
}

static double grid_point(int k, int points)
{
	return 2.0 * k / (points - 1) - 1;
}

/* Factorises an edge's terms on a grid as @q[points][terms] times the upper triangle @r. */
static bool orthogonalise(const struct net *net, int l, int points, double *q, double *r)
{
	int terms = net->layer[l].terms;

	for (int k = 0; k < points; k++)
		net_edge_terms(net, l, 0, 0, grid_point(k, points), q + (size_t)k * terms);
	cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, terms, points, 1, q, terms, 0, r, terms);
	for (int t = 0; t < terms; t++)
		r[t * terms + t] += RIDGE * points;
	if (!matrix_cholesky(r, terms, NULL))
		return false;
	cblas_dtrsm(CblasRowMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit, points,
		    terms, 1, r, terms, q, terms);
	return true;
}

/* Sets the rows of @curve to the eigenvectors of q'Kq, by rising @variance. */
static bool principal_curves(struct kernel kernel, const double *q, int points, int terms,
			     double *curve, double *variance)
{
	double *k __autofree = NEW(double, (size_t)points *(points + terms));
	double *kq = k + (size_t)points * points;

	for (int a = 0; a < points; a++)
		for (int b = 0; b < points; b++)
			k[a * points + b] = a ? k[abs(a - b)] :
						covariance(kernel, grid_point(b, points) + 1);
	cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, points, terms, points, 1, k, points,
		    q, terms, 0, kq, terms);
	cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, terms, terms, points, 1, q, terms, kq,
		    terms, 0, curve, terms);
	return matrix_eigen(curve, terms, variance);
}

int edge_modes(const struct net *net, int l, struct kernel kernel, int limit,
	       struct edge_modes *modes)
{
	int terms = net->layer[l].terms, points = 4 * terms + 1;
	size_t square = (size_t)terms * terms;
	double *q __autofree = NEW(double, (size_t)points *terms + 2 * square + terms);
	double *r = q + (size_t)points * terms, *curve = r + square, *variance = curve + square;
	bool linear = layer_is_linear(&net->layer[l]);

	if (!linear &&
	    (!orthogonalise(net, l, points, q, r) ||
	     (limit > 1 && !principal_curves(kernel, q, points, terms, curve, variance))))
		return fail(ERANGE, "the fit failed: the bases of layer %d are degenerate", l);
	*modes = (struct edge_modes){ 1, NEW(double, square + terms) };
	if (linear) {
		modes->weight[0] = 1;
		return 0;
	}
	for (int k = 0; k < points; k++)
		cblas_daxpy(terms, grid_point(k, points), q + (size_t)k * terms, 1, modes->weight,
			    1);
	for (int c = terms - 1;
	     c >= 0 && modes->count < limit && variance[c] > NEGLIGIBLE * variance[terms - 1]; c--)
		cblas_daxpy(terms, sqrt(variance[c]), curve + (size_t)c * terms, 1,
			    modes->weight + (size_t)modes->count++ * terms, 1);
	cblas_dtrsm(CblasRowMajor, CblasRight, CblasUpper, CblasTrans, CblasNonUnit, modes->count,
		    terms, 1, r, terms, modes->weight, terms);
	return 0;
}

/* Unit vectors: evenly spread in a plane; otherwise the axes first, then random ones. */
static void direction(int j, int in, int out, bool axes, struct rng *rng, double *v)
{
	memset(v, 0, in * sizeof(*v));
	if (!axes && in == 2) {
		v[0] = cos(M_PI * j / out);
		v[1] = sin(M_PI * j / out);
	} else if (axes || in == 1 || (j < in && out > in)) {
		v[j % in] = 1;
	} else {
		for (int i = 0; i < in; i++)
			v[i] = rng_normal(rng);
		cblas_dscal(in, 1 / cblas_dnrm2(in, v, 1), v, 1);
	}
}

/* Where among the units that share a direction unit @j looks, from -1 to 1. */
static double place(int j, int in, int out, bool axes, struct rng *rng)
{
	int sharing = howmany(out - j % in, in), rank = j / in;

	if (!axes && in > 1)
		return rng_uniform(rng, -1, 1);
	return sharing > 1 ? 2.0 * rank / (sharing - 1) - 1 : 0;
}

/* Makes unit @j see the whole range, the crowd or a scale between. Gives what its bias gains. */
static double magnify(int j, int in, const struct layout *layout, double *v)
{
	double level = (layout->axes ? j / in : j) % ZOOM_LEVELS / (ZOOM_LEVELS - 1.0), bias = 0;

	for (int i = 0; layout->crowd && i < in; i++) {
		double zoom = pow(layout->crowd[i].zoom, level);

		bias += v[i] * layout->crowd[i].centre * (1 - level - zoom);
		v[i] *= zoom;
	}
	return bias;
}

static int lay_out_layer(struct net *net, int l, const struct layout *layout, struct rng *rng)
{
	const struct layer *layer = &net->layer[l];
	/* A diagonal is longer than a side; in many dimensions few samples are near its ends. */
	double slope = layout->gain / (layout->axes ? 1 : sqrt(MIN(layer->in, 3)));
	double shift = MODES_REACH * (layer_is_linear(layer) ? layout->gain : layout->gain - 1);
	double v[NET_MAX_WIDTH], bias;
	struct edge_modes line;
	int ret = edge_modes(net, l, (struct kernel){}, 1, &line);

	if (ret)
		return ret;
	for (int j = 0; j < layer->out; j++) {
		direction(j, layer->in, layer->out, layout->axes, rng, v);
		bias = slope * magnify(j, layer->in, layout, v);
		bias += (shift + JITTER) * place(j, layer->in, layer->out, layout->axes, rng);
		for (int i = 0; i < layer->in; i++)
			for (int t = 0; t < layer->terms; t++)
				net->weight[layer_weight(layer, i, t, j)] = slope * v[i] *
									    line.weight[t];
		if (layer->has_bias)
			net->weight[layer->bias + j] = bias;
	}
	free(line.weight);
	return 0;
}

int lay_out(struct net *net, const struct layout *layout, struct rng *rng)
{
	const struct layout plain = { true, 1, NULL };
	int ret = 0;

	for (int l = 0; l < net->layers - 1 && !ret; l++)
		if (!l || !layer_is_linear(&net->layer[l]))
			ret = lay_out_layer(net, l, l ? &plain : layout, rng);
	return ret;
}

/* The biases and extras that follow a layer's edges, each a mode of its own. */
static size_t plain_weights(const struct modes *modes, const struct layer *layer, size_t *first)
{
	*first = layer_weight(layer, layer->in, 0, 0);
	return layer->first + layer->count - *first -
	       (modes->fixed_widths ? layer_log_widths(layer) : 0);
}

static void add_layer(struct modes *modes, int l)
{
	const struct layer *layer = &modes->net->layer[l];
	bool last = l == modes->net->layers - 1;
	int lines = last ? GROUP_OUTPUT_LINES : l ? GROUP_HIDDEN_LINES : GROUP_INPUT_LINES;
	size_t first, plain = plain_weights(modes, layer, &first);

	for (int i = 0; i < layer->in; i++)
		for (int k = 0; k < modes->edge[l].count * layer->out; k++)
			*APPEND(modes->place, modes->count) =
				(struct mode_place){ k < layer->out ? lines : lines + 1, i };
	for (size_t k = 0; k < plain; k++) {
		int group = last ? GROUP_OUTPUT_BIAS : lines;

		if (!layer->has_bias || k >= (size_t)layer->out)
			group = GROUP_BASES;
		*APPEND(modes->place, modes->count) = (struct mode_place){ group, layer->in };
	}
}

int modes_init(struct modes *modes, struct net *net, struct kernel kernel, struct kernel hidden,
	       int limit, bool fixed_widths)
{
	const struct layer *last = &net->layer[net->layers - 1];

	memset(net->weight + last->first, 0, (last->count - last->extras) * sizeof(double));
	*modes = (struct modes){
		.net = net,
		.origin = xmemdup(net->weight, net->weights * sizeof(double)),
		.edge = NEW(struct edge_modes, net->layers),
		.fixed_widths = fixed_widths,
	};
	for (int l = 0; l < net->layers; l++) {
		bool is_last = &net->layer[l] == last;
		int ret = edge_modes(net, l, is_last ? kernel : hidden,
				     is_last ? NET_MAX_TERMS + 1 : limit, &modes->edge[l]);

		if (ret) {
			modes_release(modes);
			return ret;
		}
		add_layer(modes, l);
	}
	modes->amplitude = NEW(double, modes->count);
	return 0;
}

void modes_release(struct modes *modes)
{
	for (int l = 0; l < modes->net->layers; l++)
		free(modes->edge[l].weight);
	free(modes->edge);
	free(modes->origin);
	free(modes->amplitude);
	free(modes->place);
}

/*
 * Adds @from, amplitudes or if @back weights, through the modes to the other kind in @to. A
 * layer's amplitudes are laid out as its weights are, with modes in place of terms.
 */
static void transform(const struct modes *modes, bool back, const double *from, double *to)
{
	size_t at = 0, first, plain;

	for (int l = 0; l < modes->net->layers; l++) {
		const struct layer *layer = &modes->net->layer[l];
		const struct edge_modes *edge = &modes->edge[l];
		int rows = back ? edge->count : layer->terms, out = layer->out;
		int depth = back ? layer->terms : edge->count;
		/* With one output, all the edges go in one product. */
		int together = out == 1 || layer_is_linear(layer) ? layer->in : 1;

		for (int i = 0; i < layer->in; i += together) {
			size_t weight = layer_weight(layer, i, 0, 0);
			const double *x = from + (back ? weight : at);
			double *y = to + (back ? at : weight);

			if (layer_is_linear(layer))
				cblas_daxpy(together * out, 1, x, 1, y, 1);
			else if (out == 1)
				cblas_dgemm(CblasRowMajor, CblasNoTrans,
					    back ? CblasTrans : CblasNoTrans, together, rows, depth,
					    1, x, depth, edge->weight, layer->terms, 1, y, rows);
			else
				cblas_dgemm(CblasRowMajor, back ? CblasNoTrans : CblasTrans,
					    CblasNoTrans, rows, out, depth, 1, edge->weight,
					    layer->terms, x, out, 1, y, out);
			at += (size_t)together * edge->count * out;
		}
		plain = plain_weights(modes, layer, &first);
		for (size_t k = 0; k < plain; k++, at++)
			to[back ? at : first + k] += from[back ? first + k : at];
	}
}

void modes_apply(const struct modes *modes)
{
	memcpy(modes->net->weight, modes->origin, modes->net->weights * sizeof(double));
	transform(modes, false, modes->amplitude, modes->net->weight);
}

void modes_project(const struct modes *modes, const double *dweight, double *damplitude)
{
	transform(modes, true, dweight, damplitude);
}
