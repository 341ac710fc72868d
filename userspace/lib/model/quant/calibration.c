// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/quant/calibration.h"

#define BOX_POINTS 4096

static void stretch(struct range *range, const double *value, int count)
{
	for (int k = 0; k < count; k++) {
		range->low = fminf(range->low, (float)value[k]);
		range->high = fmaxf(range->high, (float)value[k]);
	}
}

static void measure_point(struct calibration *calibration, const struct net *net,
			  const double *tape)
{
	double term[NET_MAX_TERMS];

	stretch(&calibration->input, tape, net->in);
	for (int l = 0; l < net->layers; l++) {
		const struct layer *layer = &net->layer[l];
		int bases = layer_bases(layer);

		for (int i = 0; layer->terms && !layer_is_linear(layer) && i < layer->in; i++) {
			net_edge_terms(net, l, i, 0, net_layer_input(net, tape, l)[i], term);
			stretch(&calibration->layer[l].bases, term, bases);
			stretch(&calibration->layer[l].base_path, term + bases,
				layer->terms - bases);
		}
		stretch(&calibration->layer[l].output, net_layer_output(net, tape, l), layer->out);
	}
}

/* Every range holds zero, as a quantiser's must. */
void calibration_measure(struct calibration *calibration, const struct net *net, const double *x,
			 size_t count)
{
	double *tape __autofree = NEW(double, net_tape_size(net));
	double y[NET_MAX_WIDTH];

	*calibration = (struct calibration){ .digest = net_digest(net) };
	for (size_t s = 0; s < count; s++) {
		net_forward(net, x + s * net->in, y, tape);
		measure_point(calibration, net, tape);
	}
}

void training_range(const struct port *port, double *low, double *high)
{
	bool known = isfinite(port->high - port->low);

	*low = known ? port_normalize(port, port->low) : -1;
	*high = known ? port_normalize(port, port->high) : 1;
}

void draw_training_points(const struct model *model, struct rng *rng, double *x, size_t count)
{
	for (size_t k = 0; k < count * model->net->in; k++) {
		double low, high;

		training_range(&model->in[k % model->net->in], &low, &high);
		x[k] = rng_uniform(rng, low, high);
	}
}

void calibration_of(struct calibration *calibration, const struct model *model)
{
	double *x __autofree = NULL;
	struct rng rng = rng_seed(0, 0);

	if (model->calibration && model->calibration->digest == net_digest(model->net)) {
		*calibration = *model->calibration;
		return;
	}
	x = NEW(double, (size_t)BOX_POINTS * model->net->in);
	draw_training_points(model, &rng, x, BOX_POINTS);
	calibration_measure(calibration, model->net, x, BOX_POINTS);
}
