// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "model/import/draft.h"

int draft_start(struct draft *draft)
{
	int ret = layer_lay_out(&draft->layer);

	if (ret)
		return ret;
	draft->layer.knot = NEW(double, draft->layer.knots);
	draft->weight = NEW(double, draft->layer.count);
	return 0;
}

int draft_start_diagonal(struct draft *draft, int width)
{
	*draft = (struct draft){ .layer = { LAYER_SUM, width, width, .has_bias = true,
					    .factors = NEW(int, NET_MAX_WIDTH) } };
	for (int j = 0; j < NET_MAX_WIDTH; j++)
		draft->layer.factors[j] = 1;
	if (draft_start(draft))
		return -EINVAL;
	for (int j = 0; j < width; j++)
		draft->weight[draft->layer.extra + j] = 1;
	return 0;
}

void draft_release(struct draft *draft)
{
	layers_release(&draft->layer, 1);
	free(draft->weight);
}

void draft_rescale(struct draft *draft, int j, double scale, double shift)
{
	double *bias = &draft->weight[draft->layer.bias + j];

	for (int i = 0; i < draft->layer.in; i++)
		for (int t = 0; t < draft->layer.terms; t++)
			*draft_weight(draft, i, t, j) *= scale;
	*bias = scale * *bias + shift;
}

struct net *drafts_assemble(const struct draft *draft, int count, const struct wiring *wiring)
{
	struct layer *layer __autofree = NEW(struct layer, count + 1);
	struct net *net;

	for (int l = 0; l < count; l++)
		layer[l] = draft[l].layer;
	net = net_assemble_graph(layer, count, wiring);
	for (int l = 0; net && l < count; l++)
		memcpy(net->weight + net->layer[l].first, draft[l].weight,
		       layer[l].count * sizeof(*net->weight));
	if (net && net_check_weights(net)) {
		net_free(net);
		return NULL;
	}
	return net;
}
