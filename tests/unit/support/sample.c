// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <err.h>
#include <string.h>

#include "runtime/hrpinn.h"
#include "tests/unit/support/sample.h"

#define START "version 1\nstep 0.05 s\n"
#define SPRING "state x, v\ninput u\nresidual r = network(x, v)\nx' = v\nv' = u - x + r / 4\n"

static const char language[] = START
	"integrator heun\ninputs interpolated\nstate a wraps, b in [-2, 2] = 0.5, c[2]\ninput u\n"
	"parameter k = 2 in [0, 5] tunable\ntable f = [[-1, 0], [0, 1], [0.5, 3], [2, 2]]\n"
	"a' = b + sin(c[0]) * cos(a) + atan2(u, k) + if(a < b, floor(u), f(b))\n"
	"b' = u / sqrt(1 + a^2) - tanh(c[0] - c[1]) / (2 + abs(b)) + sign(u) + (3 + b)^k / 9\n"
	"c' = solve([[3 + b, 1], [1, 4]], [min(exp(-b), sqrt(4 + u)), max(log(3 + b), c[0])]) - c\n"
	"output y = u * b\n";
/* In the plant that is made from this, sign() tells whether its operand is missing. */
static const char filter[] = START
	"state x, v, p = 1\ninput z\nresidual r = network(x, v)\nseen = if(sign(z) > 0, x, z)\n"
	"better = x + p / (1 + p) * (seen - x)\nnext x = better + dt * v\n"
	"next v = v + dt * (r - better)\nnext p = p / (1 + p) + 0.1\n"
	"output estimate = better\noutput late = if(sign(delay(z, 0.1)) > 0, 0, r)\n";
static const char four[] = START
	"state x, v\ninput u\nresidual r = network(x * v, u, v, x)\nx' = v\nv' = r - x\n";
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
	[SAMPLE_CHAIN] = { chain },
	[SAMPLE_DENSE] = { START SPRING, { ARCH_MLP, 3, { 2, 13, 18, 1 } }, true },
	[SAMPLE_TANH] = { computed, { ARCH_MLP, 2, { 3, 13, 2 }, ACT_TANH }, true },
	[SAMPLE_PIECES] = { computed, { ARCH_KAN, 2, { 3, 5, 2 }, .grid = 2 }, true },
	[SAMPLE_REGIONS] = { START "integrator euler\n" SPRING, { ARCH_MLP, 3, { 2, 4, 4, 1 } } },
	[SAMPLE_PATCHES] = { START "integrator euler\n" SPRING, { ARCH_KAN, 2, { 2, 2, 1 } } },
	[SAMPLE_LANGUAGE] = { language },
	[SAMPLE_FILTER] = { filter, { ARCH_KAN, 2, { 2, 2, 1 } } },
	[SAMPLE_THREE_INPUTS] = { computed, { ARCH_MLP, 3, { 3, 12, 12, 2 }, ACT_TANH } },
	[SAMPLE_FOUR_INPUTS] = { four, { ARCH_MLP, 3, { 4, 12, 12, 1 }, ACT_TANH } },
};

static struct model *model_for(struct plant *plant, const struct net_shape *shape, int seed)
{
	struct rng rng = rng_seed(seed, 0);
	struct model *model =
		plant ? model_create(plant, plant->residuals ? net_create(shape, &rng) : NULL) :
			NULL;

	if (!model)
		errx(1, "%s", hrpinn_error());
	for (int i = 0; i < plant->features; i++) {
		model->in[i].low = -1;
		model->in[i].high = 1;
	}
	return model;
}

static struct hrpinn_header *image_for(struct model *model, bool layers_only)
{
	const struct compile_options options = { .layers_only = layers_only };
	struct program program;

	if (compile(model, &options, &program))
		errx(1, "%s", hrpinn_error());
	model_free(model);
	return program.image;
}

struct hrpinn_header *sample_compile(struct plant *plant, const struct net_shape *shape)
{
	return image_for(model_for(plant, shape, 0), false);
}

static struct hrpinn_header *released_program(const char *name)
{
	char *path __autofree = xasprintf("tests/released/programs/%s.program", name);
	size_t size;
	void *file __autofree = file_read(path, 1 << 16, &size);

	if (!file)
		errx(1, "%s", hrpinn_error());
	return memcpy(must_have(aligned_alloc(HRPINN_PROGRAM_ALIGN,
					      roundup(size, HRPINN_PROGRAM_ALIGN))),
		      file, size);
}

static void make_filter(struct plant *plant)
{
	plant->outputs_first = true;
	plant->state[2].hidden = true;
	plant->input->flags = HRPINN_SIGNAL_OPTIONAL;
	for (int i = 0; i < plant->nodes; i++)
		if (plant->node[i].kind == EXPR_SIGN)
			plant->node[i].kind = EXPR_ISNAN;
}

struct hrpinn_header *sample_program(enum sample sample)
{
	struct model *model;

	if (sample == SAMPLE_PHYSICS || sample == SAMPLE_MAP)
		return released_program(sample == SAMPLE_MAP ? "layers" : "physics");
	model = model_for(plant_parse(recipes[sample].plant, "sample"), &recipes[sample].shape,
			  sample);
	/* Without biases, half of the ReLUs are off. */
	if (sample == SAMPLE_DENSE)
		memset(model->net->weight + model->net->layer->bias, 0,
		       model->net->layer->out * sizeof(double));
	for (int i = 0; sample == SAMPLE_TANH && i < model->plant->features; i++)
		model_hold_input(model, i, -0.5, 1);
	if (sample == SAMPLE_FILTER)
		make_filter(model->plant);
	return image_for(model, recipes[sample].layers_only);
}
