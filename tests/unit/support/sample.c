// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <err.h>
#include <string.h>

#include "runtime/hrpinn.h"
#include "tests/unit/support/sample.h"

#define START "version 1\nstep 0.05 s\n"
#define SPRING "state x, v\ninput u\nresidual r = network(x, v)\nx' = v\nv' = u - x + r / 4\n"

static const char physics[] = START
	"integrator heun\ninputs interpolated\nstate a wraps, b in [-2, 2], c, d\ninput u\n"
	"a' = b + sin(c) * cos(a)\nb' = u - tanh(c - d) / (2 + abs(b)) + sign(u)\n"
	"c' = min(exp(-b), sqrt(4 + u))\nd' = max(log(3 + b), c) - d\noutput y = u * b\n";
static const char chain[] = START
	"substeps 2\nstate a, b, c, d, e, f, g, h, i\ninput u\na' = b\nb' = u - a^3\nc' = d\n"
	"d' = a * b - c\ne' = f\nf' = c * d - e\ng' = h\nh' = i - g\ni' = e * f - i\n";
static const char computed[] = START "state x, v\ninput u\nresidual r, s = network(x * v, u, v)\n"
				     "x' = v + s / 9\nv' = r / 4 - x\noutput y = r\n";

static const struct {
	const char *plant;
	struct net_shape shape;
	bool layers_only;
} recipes[] = {
	[SAMPLE_PHYSICS] = { physics },
	[SAMPLE_CHAIN] = { chain },
	[SAMPLE_DENSE] = { START SPRING, { ARCH_MLP, 3, { 2, 13, 18, 1 } }, true },
	[SAMPLE_TANH] = { computed, { ARCH_MLP, 2, { 3, 13, 2 }, ACT_TANH } },
	[SAMPLE_MAP] = { computed, { ARCH_MLP, 2, { 3, 11, 2 }, ACT_SELU } },
	[SAMPLE_PIECES] = { computed, { ARCH_KAN, 2, { 3, 5, 2 }, .grid = 2 } },
	[SAMPLE_REGIONS] = { START "integrator euler\n" SPRING, { ARCH_MLP, 3, { 2, 4, 4, 1 } } },
	[SAMPLE_PATCHES] = { START "integrator euler\n" SPRING, { ARCH_KAN, 2, { 2, 2, 1 } } },
};

struct hrpinn_header *sample_program(enum sample sample)
{
	const struct compile_options options = { .layers_only = recipes[sample].layers_only };
	struct plant *plant = plant_parse(recipes[sample].plant, "sample");
	struct rng rng = rng_seed(sample, 0);
	struct program program;
	struct model *model;

	if (!plant)
		errx(1, "%s", hrpinn_error());
	model = model_create(plant,
			     plant->residuals ? net_create(&recipes[sample].shape, &rng) : NULL);
	/* Without biases, half of the ReLUs are off. */
	if (sample == SAMPLE_DENSE)
		memset(model->net->weight + model->net->layer->bias, 0,
		       model->net->layer->out * sizeof(double));
	for (int i = 0; i < plant->features; i++) {
		model->in[i].low = -1;
		model->in[i].high = 1;
		if (sample == SAMPLE_TANH)
			model_hold_input(model, i, -0.5, 1);
	}
	if (compile(model, &options, &program))
		errx(1, "%s", hrpinn_error());
	model_free(model);
	return program.image;
}
