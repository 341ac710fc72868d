// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A network's shape in a few words. */
#include "model/net/layer.h"
#include "support/encode.h"

const char *const architecture_names[] = { "mlp", "kan", "erkan", "chebykan", "fastkan", NULL };

/* The first layer that an MLP would not have, or else the first with an activation. */
static const struct layer *defining_layer(const struct layer *layer, int count)
{
	for (int l = 0; l < count; l++)
		if (layer[l].type->architecture != ARCH_MLP)
			return &layer[l];
	for (int l = 0; l < count; l++)
		if (layer[l].activation)
			return &layer[l];
	return layer;
}

enum architecture net_architecture(const struct net *net)
{
	return defining_layer(net->layer, net->layers)->type->architecture;
}

/* A chain lists the widths between its layers of edges, as the next such layer sees them. */
static void describe_branch(const struct net *net, FILE *text)
{
	const struct layer *layer = net->layer, *defining = defining_layer(layer, net->layers);
	bool first = true;

	fprintf(text, "%s %d", architecture_names[defining->type->architecture], net->in);
	for (int l = 0; net->chain && l < net->layers; l++) {
		if (layer[l].terms && !first)
			fprintf(text, "-%d", layer[l].in);
		first &= !layer[l].terms;
	}
	if (net->chain)
		fprintf(text, "-%d", net->out);
	else
		fprintf(text, " to %d, a graph of %d layers", net->out, net->layers);
	if (defining->type->describe) {
		fputs(" (", text);
		defining->type->describe(defining, text);
		fputs(")", text);
	} else if (defining->activation) {
		fprintf(text, " (%s)", all_activation_names[defining->activation]);
	}
}

void net_describe(const struct net *net, char *text, size_t size)
{
	struct buffer whole;
	FILE *stream = buffer_open(&whole);

	for (int b = 0; b < net->branches; b++) {
		struct net *part = net_branch(net, b);

		fputs(b ? "; " : "", stream);
		describe_branch(part, stream);
		net_free(part);
	}
	buffer_close(&whole);
	snprintf(text, size, "%s", whole.data);
	free(whole.data);
}
