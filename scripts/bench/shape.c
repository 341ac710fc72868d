// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Writes a model with seeded random weights, for benchmarks of any shape. Its plant
 * is a chain of lightly damped states, one for each input of the network.
 *
 * usage: shape FILE ARCHITECTURE INTEGRATOR WIDTH...
 */
#include <err.h>
#include <string.h>

#include "support/encode.h"
#include "runtime/hrpinn.h"
#include "model/model.h"

static struct plant *chain(int states, int residuals, const char *integrator)
{
	struct buffer buffer;
	FILE *text = buffer_open(&buffer);
	struct plant *plant;

	fprintf(text, "version 1\nstep 0.05 s\nintegrator %s\n", integrator);
	for (int i = 0; i < states; i++)
		fprintf(text, "state s%d\n", i);
	for (int j = 0; j < residuals; j++)
		fprintf(text, "%s r%d", j ? "," : "residual", j);
	for (int i = 0; i < states; i++)
		fprintf(text, "%ss%d", i ? ", " : " = network(", i);
	fputs(")", text);
	for (int i = 0; i < states; i++) {
		fprintf(text, "\ns%d' = -s%d / 10", i, i);
		if (i + 1 < states)
			fprintf(text, " + s%d", i + 1);
		if (i)
			fprintf(text, " - s%d", i - 1);
		for (int j = i; j < residuals; j += states)
			fprintf(text, " + r%d / 100", j);
	}
	buffer_close(&buffer);
	plant = plant_parse(buffer.data, "shape");
	free(buffer.data);
	return plant;
}

int main(int argc, char **argv)
{
	struct net_shape shape = { .depth = argc - 5 };
	struct rng rng = rng_seed(1, 0);
	struct plant *plant;
	struct model *model;
	struct net *net;

	if (shape.depth < 1 || shape.depth > NET_MAX_DEPTH)
		errx(2, "usage: shape FILE ARCHITECTURE INTEGRATOR WIDTH...");
	while (strcmp(architecture_names[shape.architecture], argv[2]) != 0)
		if (!architecture_names[++shape.architecture])
			errx(2, "no architecture is called '%s'", argv[2]);
	for (int l = 0; l <= shape.depth; l++)
		shape.width[l] = (int)strtol(argv[4 + l], NULL, 10);
	net = net_create(&shape, &rng);
	plant = net ? chain(net->in, net->out, argv[3]) : NULL;
	model = plant ? model_create(plant, net) : NULL;
	if (!model || model_write(model, argv[1]))
		errx(1, "%s", hrpinn_error());
	model_free(model);
	return 0;
}
