// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>

#include "train/fit/recipe.h"
#include "train/fit/screen.h"
#include "train/optimise/matrix.h"

#define MIN_ZOOM 3 /* evenly spread samples have 1 */
#define MAX_ZOOM 100 /* floats could not follow more */

static const double kan_gains[] = { 1, 3 };
static const double mlp_gains[] = { 0.5, 1, 2, 4, 8, 16 };
static const struct kernel kernels[] = {
	{ 1.6, false }, { 0.8, false },	 { 0.5, false }, { 0.32, false },
	{ 0.2, false }, { 0.12, false }, { 1.5, true },	 { 0.5, true },
};

struct net *start_net(const struct net *net, const struct layout *layout, uint64_t seed)
{
	struct rng rng = rng_seed(seed, STREAM_LAYOUT);
	struct net *copy = net_copy(net);

	if (!lay_out(copy, layout, &rng))
		return copy;
	net_free(copy);
	return NULL;
}

/* The last layer's terms at each sample: [rows][in][terms]. */
static double *last_terms(const struct net *net, const struct samples *samples)
{
	int l = net->layers - 1, in = net->layer[l].in, terms = net->layer[l].terms;
	double *term = NEW(double, samples->rows *in *terms), y;
	double *tape __autofree = NEW(double, net_tape_size(net));

	for (size_t k = 0; k < samples->rows; k++) {
		net_forward(net, samples->x + k * net->in, &y, tape);
		for (int i = 0; i < in; i++)
			net_edge_terms(net, l, i, 0, net_layer_input(net, tape, l)[i],
				       term + (k * in + i) * terms);
	}
	return term;
}

/* The samples' covariance is noise I + signal F F', which is diagonal in F's singular vectors. */
struct spectrum {
	size_t rows, order;
	double *value; /* eigenvalues of F F' */
	double *power; /* the squares of the targets along their vectors */
	double rest; /* and what is left of the targets */
};

static int decompose(struct spectrum *s, const double *f, size_t columns, const double *y)
{
	int rows = (int)s->rows, order = (int)s->order;
	double *vector __autofree = NEW(double, s->order *(s->order + 1));
	double *fy = vector + s->order * s->order;
	bool dual = s->rows <= columns;

	matrix_add_gram(vector, order, f, dual ? columns : s->rows, dual, NULL);
	if (!matrix_eigen(vector, order, s->value))
		return fail(ERANGE, "the fit failed: the samples' covariance has no eigenvalues");
	if (!dual)
		cblas_dgemv(CblasRowMajor, CblasTrans, rows, order, 1, f, order, y, 1, 0, fy, 1);
	cblas_dgemv(CblasRowMajor, CblasNoTrans, order, order, 1, vector, order, dual ? y : fy, 1,
		    0, s->power, 1);

	s->rest = cblas_ddot(rows, y, 1, y, 1);
	for (int k = 0; k < order; k++) {
		bool resolved = s->value[k] > 1e-14 * s->value[order - 1];

		s->power[k] *= resolved ? s->power[k] / (dual ? 1 : s->value[k]) : 0;
		s->value[k] *= resolved;
		s->rest -= s->power[k];
	}
	s->rest = fmax(s->rest, 0);
	return 0;
}

/* For each ratio of signal to noise the best noise is known, which leaves one number to scan. */
static void choose_variances(struct start *start, const struct spectrum *s)
{
	double rows = (double)s->rows;

	start->cost = INFINITY;
	for (int step = 0; step < 48; step++) {
		double ratio = ldexp(1e-3, step), squares = s->rest, log_det = 0, noise, cost;

		for (size_t k = 0; k < s->order; k++) {
			squares += s->power[k] / (1 + ratio * s->value[k]);
			log_det += log1p(ratio * s->value[k]);
		}
		noise = fmax(squares / rows, NOISE_FLOOR);
		cost = rows * log(noise) + squares / noise + log_det;
		if (cost < start->cost) {
			start->cost = cost;
			start->noise = noise;
			start->signal = ratio * noise;
		}
	}
}

static int judge(struct start *start, const struct net *net, const double *term,
		 const struct samples *samples)
{
	const struct layer *last = &net->layer[net->layers - 1];
	struct spectrum spectrum = { .rows = samples->rows };
	double *f __autofree = NULL;
	struct edge_modes edge;
	size_t columns;
	int ret = edge_modes(net, net->layers - 1, start->kernel, NET_MAX_TERMS + 1, &edge);

	if (ret)
		return ret;
	columns = (size_t)last->in * edge.count;
	spectrum.order = MIN(samples->rows, columns);
	f = NEW(double, samples->rows *columns + 2 * spectrum.order);
	spectrum.value = f + samples->rows * columns;
	spectrum.power = spectrum.value + spectrum.order;
	cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)samples->rows * last->in,
		    edge.count, last->terms, 1, term, last->terms, edge.weight, last->terms, 0, f,
		    edge.count);
	free(edge.weight);
	ret = decompose(&spectrum, f, columns, samples->y);
	if (!ret)
		choose_variances(start, &spectrum);
	return ret;
}

static int by_cost(const void *a, const void *b)
{
	double left = ((const struct start *)a)->cost, right = ((const struct start *)b)->cost;

	return (left > right) - (left < right);
}

/* Adds the best smooth and the best rough kernel for @layout. */
static int screen_layout(const struct net *fresh, const struct layout *layout,
			 const struct samples *samples, const struct fit_options *options,
			 struct start **starts, size_t *count)
{
	size_t tried = layer_is_linear(fresh->layer) ? 1 : ARRAY_SIZE(kernels);
	struct net *net = start_net(fresh, layout, options->seed);
	double *term __autofree = net ? last_terms(net, samples) : NULL;
	int ret = net ? 0 : -ERANGE;

	for (size_t k = 0; k < tried && !ret; k++) {
		struct start start = { .layout = *layout, .kernel = kernels[k] };

		ret = watch_stopped(options->watch) ? fail(EINTR, "interrupted") :
						      judge(&start, net, term, samples);
		if (!k || kernels[k].rough != kernels[k - 1].rough)
			*APPEND(*starts, *count) = start;
		else if (start.cost < (*starts)[*count - 1].cost)
			(*starts)[*count - 1] = start;
	}
	net_free(net);
	return ret;
}

/* Whether any input is skewed. A crowd is as wide as the middle half of its samples, twice. */
static bool find_crowds(const struct samples *samples, struct crowd *crowd)
{
	double *x __autofree = NEW(double, samples->rows);
	bool found = false;

	for (int i = 0; i < samples->inputs; i++) {
		double middle;

		for (size_t k = 0; k < samples->rows; k++)
			x[k] = samples->x[k * samples->inputs + i];
		sort_doubles(x, samples->rows);
		middle = sorted_quantile(x, samples->rows, 0.75) -
			 sorted_quantile(x, samples->rows, 0.25);
		crowd[i] = (struct crowd){ 0, 1 };
		if (middle > 0 && middle * MIN_ZOOM < MODES_REACH) {
			crowd[i].centre = sorted_quantile(x, samples->rows, 0.5);
			crowd[i].zoom = fmin(MODES_REACH / middle, MAX_ZOOM);
			found = true;
		}
	}
	return found;
}

struct start *screen(const struct net *net, const struct samples *samples,
		     const struct fit_options *options, struct crowd *crowd, size_t *count)
{
	bool dense = layer_is_linear(net->layer), skewed = find_crowds(samples, crowd);
	size_t gains = dense ? ARRAY_SIZE(mlp_gains) : ARRAY_SIZE(kan_gains);
	struct start *starts = NULL;

	*count = 0;
	for (int axes = 0; axes <= (net->in > 1); axes++) {
		for (size_t g = 0; g < gains; g++) {
			struct layout layout = { axes, (dense ? mlp_gains : kan_gains)[g], NULL };
			int ret = screen_layout(net, &layout, samples, options, &starts, count);

			layout.crowd = crowd;
			if (!ret && skewed)
				ret = screen_layout(net, &layout, samples, options, &starts, count);
			if (ret) {
				free(starts);
				errno = -ret;
				return NULL;
			}
		}
	}
	qsort(starts, *count, sizeof(*starts), by_cost);
	return starts;
}
