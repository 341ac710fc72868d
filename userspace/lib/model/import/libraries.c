// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How each library's module names, shapes and combines its tensors. */
#include <math.h>

#include "model/import/draft.h"

#define NEED(name, ...) safetensors_need(dict->file, module->stem, name, SHAPE(__VA_ARGS__))

static bool has(const struct state_dict *dict, const struct module *module, const char *name)
{
	return safetensors_find(dict->file, module->stem, name);
}

static int size_of(const struct tensor *tensor, int axis)
{
	return draft_size(tensor->shape.size[axis]);
}

static enum base_path base_path(struct state_dict *dict)
{
	if (dict->import->base >= 0)
		return dict->import->base;
	dict->import->defaults |= IMPORT_SILU_BASE;
	return BASE_SILU;
}

enum axes {
	IN_OUT,
	OUT_IN
};

static size_t edge_index(const struct layer *layer, enum axes axes, int i, int j)
{
	return axes == IN_OUT ? (size_t)i * layer->out + j : (size_t)j * layer->in + i;
}

/* Terms @first to @end of every edge. */
struct terms {
	struct draft *draft;
	int first, end;
};

static struct terms bases_of(struct draft *draft)
{
	return (struct terms){ draft, 0, layer_bases(&draft->layer) };
}

/* Empty if the user says that the base path is zero. */
static struct terms base_path_of(struct draft *draft)
{
	return (struct terms){ draft, layer_bases(&draft->layer), draft->layer.terms };
}

/* These three pass on a failure to find @tensor. Its last axis runs over the terms. */
static int set_terms(struct terms terms, const struct tensor *tensor, enum axes axes)
{
	const struct layer *layer = &terms.draft->layer;
	int count = terms.end - terms.first;

	for (int i = 0; tensor && i < layer->in; i++)
		for (int j = 0; j < layer->out; j++)
			for (int t = 0; t < count; t++)
				*draft_weight(terms.draft, i, terms.first + t, j) = tensor_value(
					tensor, edge_index(layer, axes, i, j) * count + t);
	return tensor ? 0 : -EINVAL;
}

static int scale_terms(struct terms terms, const struct tensor *tensor, enum axes axes)
{
	const struct layer *layer = &terms.draft->layer;

	for (int i = 0; tensor && i < layer->in; i++)
		for (int j = 0; j < layer->out; j++)
			for (int t = terms.first; t < terms.end; t++)
				*draft_weight(terms.draft, i, t, j) *=
					tensor_value(tensor, edge_index(layer, axes, i, j));
	return tensor ? 0 : -EINVAL;
}

static int set_values(double *values, const struct tensor *tensor)
{
	if (tensor)
		tensor_copy(tensor, values);
	return tensor ? 0 : -EINVAL;
}

static int set_biases(struct state_dict *dict, struct module *module, const char *name)
{
	struct draft *draft = module->draft;

	return set_values(draft->weight + draft->layer.bias, NEED(name, draft->layer.out));
}

static int read_linear(struct state_dict *dict, struct module *module, const struct tensor *weight)
{
	struct draft *draft = module->draft;

	draft->layer = (struct layer){ LAYER_DENSE, size_of(weight, 1), size_of(weight, 0),
				       .has_bias = has(dict, module, "bias") };
	return draft_start(draft)				  ?:
		       set_terms(bases_of(draft), weight, OUT_IN) ?:
		       draft->layer.has_bias ? set_biases(dict, module, "bias") :
					       0;
}

static double norm_epsilon(struct state_dict *dict)
{
	if (dict->import->options->epsilon == 0)
		dict->import->defaults |= IMPORT_USUAL_EPSILON;
	return dict->import->options->epsilon;
}

/* After eval(), it only scales and shifts. Its weight and bias may be left out together. */
static int read_batch_norm(struct state_dict *dict, struct module *module,
			   const struct tensor *count)
{
	const struct tensor *variance = safetensors_find(dict->file, module->stem, "running_var");
	int width = variance ? size_of(variance, 0) : 0;
	const struct tensor *mean = variance ? NEED("running_mean", width) : NULL;
	bool affine = mean && has(dict, module, "weight");
	const struct tensor *gain = affine ? NEED("weight", width) : NULL;
	const struct tensor *shift = gain ? NEED("bias", width) : NULL;
	double epsilon = norm_epsilon(dict) ?: NET_USUAL_EPSILON;
	struct draft *draft = module->draft;

	(void)count;
	if (!mean || !NEED("running_var", width) || (affine && !shift) ||
	    draft_start_diagonal(draft, width))
		return -EINVAL;
	for (int j = 0; j < width; j++) {
		double scale = (affine ? tensor_value(gain, j) : 1) /
			       sqrt(tensor_value(variance, j) + epsilon);

		draft->weight[draft->layer.extra + j] = scale;
		draft->weight[draft->layer.bias + j] = (affine ? tensor_value(shift, j) : 0) -
						       scale * tensor_value(mean, j);
	}
	return 0;
}

static int read_norm(struct state_dict *dict, struct module *module, const struct tensor *gain)
{
	struct draft *draft = module->draft;

	/* A lone vector might as well be a PReLU's slopes or an RMSNorm's gains. */
	if (!has(dict, module, "bias"))
		return fail(
			EINVAL,
			"tensor %s has one axis and no bias; expected a Linear's matrix or a LayerNorm",
			gain->name);
	draft->layer = (struct layer){ LAYER_NORM, size_of(gain, 0), size_of(gain, 0),
				       .has_bias = true, .epsilon = norm_epsilon(dict) };
	return draft_start(draft)					    ?:
		       set_values(draft->weight + draft->layer.extra, gain) ?:
		       set_biases(dict, module, "bias");
}

/* There are grid + order bases on grid + 2 order + 1 knots. */
static int start_splines(struct state_dict *dict, struct module *module,
			 const struct tensor *coefficients, enum axes axes)
{
	const struct tensor *knots = safetensors_find(dict->file, module->stem, "grid");
	struct layer *layer = &module->draft->layer;
	int bases = size_of(coefficients, 2);

	if (!knots)
		return -EINVAL;
	layer->kind = LAYER_SPLINE;
	layer->in = size_of(coefficients, axes == OUT_IN);
	layer->out = size_of(coefficients, axes == IN_OUT);
	layer->order = size_of(knots, 1) - 1 - bases;
	layer->grid = bases - layer->order;
	layer->base = base_path(dict);
	if (layer->order < 0 || layer->grid < 1)
		return fail(EINVAL, "tensor %s has the shape %s, which fits no spline of %d bases",
			    knots->name, shape_spell(&knots->shape).text, bases);
	return draft_start(module->draft)						   ?:
		       set_values(layer->knot, NEED("grid", layer->in, size_of(knots, 1))) ?:
		       set_terms(bases_of(module->draft), coefficients, axes);
}

static int read_efficient_kan(struct state_dict *dict, struct module *module,
			      const struct tensor *coefficients)
{
	struct draft *draft = module->draft;
	const struct layer *layer = &draft->layer;
	int ret = start_splines(dict, module, coefficients, OUT_IN) ?:
			  set_terms(base_path_of(draft), NEED("base_weight", layer->out, layer->in),
				    OUT_IN);

	if (ret || !has(dict, module, "spline_scaler"))
		return ret;
	return scale_terms(bases_of(draft), NEED("spline_scaler", layer->out, layer->in), OUT_IN);
}

/* Where pykan's recursion divides by zero it zeroes the whole basis, not only that term. */
static int check_pykan_knots(const struct layer *layer)
{
	size_t each = layer->knots / layer->in;

	for (size_t k = 0; layer->order && k < layer->knots; k++) {
		const double *t = layer->knot + k / each * each;

		if (k % each && layer->knot[k] == layer->knot[k - 1] && t[0] != t[each - 1])
			return fail(
				EINVAL,
				"input %zu has the knot %.9g twice, where pykan's bases are no B-splines",
				k / each, layer->knot[k]);
	}
	return 0;
}

/* Layer N's tensors that lie outside its act_fun.N. */
struct pykan_layer {
	const struct state_dict *dict;
	char *root;
	const char *number;
};

static const struct tensor *pykan_tensor(const struct pykan_layer *of, const char *before,
					 const char *after, const struct shape *shape)
{
	char *name __autofree =
		xasprintf("%s%.*s%s", before, (int)strcspn(of->number, "."), of->number, after);

	return shape ? safetensors_need(of->dict->file, of->root, name, *shape) :
		       safetensors_find(of->dict->file, of->root, name);
}

static int check_symbolic(const struct pykan_layer *of, const struct layer *layer)
{
	const struct tensor *mask =
		pykan_tensor(of, "symbolic_fun.", ".mask", &SHAPE(layer->out, layer->in));

	if (!mask || !pykan_tensor(of, "symbolic_fun.", ".affine", NULL))
		return -EINVAL;
	for (int k = 0; k < layer->out * layer->in; k++)
		if (tensor_value(mask, k) != 0)
			return fail(
				EINVAL,
				"tensor %s makes the edge from input %d to output %d a symbolic function, which the file does not name; save the model before fix_symbolic() or auto_symbolic()",
				mask->name, k % layer->in, k / layer->in);
	return 0;
}

static int fold_affine(const struct pykan_layer *of, const char *scale_name, const char *bias_name,
		       struct draft *draft)
{
	const struct layer *layer = &draft->layer;
	const struct tensor *scale = pykan_tensor(of, scale_name, "", &SHAPE(layer->out));
	const struct tensor *bias = scale ? pykan_tensor(of, bias_name, "", &SHAPE(layer->out)) :
					    NULL;

	if (!bias)
		return -EINVAL;
	if (!layer->terms)
		return set_values(draft->weight + layer->extra, scale) ?:
			       set_values(draft->weight + layer->bias, bias);
	for (int j = 0; j < layer->out; j++)
		draft_rescale(draft, j, tensor_value(scale, j), tensor_value(bias, j));
	return 0;
}

/* 0 if the user's list has run out. */
static int next_arity(struct state_dict *dict)
{
	const struct hrpinn_numbers *arities = &dict->import->options->arities;
	size_t index = arities->count > 1 ? dict->arities_used : 0;

	dict->arities_used++;
	if (arities->count)
		return index < arities->count ? (int)arities->value[index] : 0;
	dict->import->defaults |= IMPORT_PAIRS;
	return 2;
}

/* The file gives the numbers of subnodes and of nodes. Product nodes come last. */
static int start_products(struct state_dict *dict, struct draft *draft, int subnodes, int nodes)
{
	int arity[NET_MAX_WIDTH], products = 0, spare = subnodes - nodes;

	while (spare > 0 && products < nodes && (arity[products] = next_arity(dict)) > 1)
		spare -= arity[products++] - 1;
	if (spare)
		return fail(
			EINVAL,
			"%d subnodes do not make %d nodes; give the model's mult_arity with --mult-arity",
			subnodes, nodes);
	draft->layer = (struct layer){ LAYER_PRODUCT, subnodes, nodes, .has_bias = true,
				       .factors = NEW(int, nodes) };
	for (int j = 0, sums = nodes - products; j < nodes; j++)
		draft->layer.factors[j] = j < sums ? 1 : arity[j - sums];
	return draft_start(draft);
}

static int read_pykan_nodes(struct state_dict *dict, struct module *module, const char *own)
{
	char *root __autofree = xasprintf("%.*s", (int)(own - module->stem), module->stem);
	const struct pykan_layer of = { dict, root, strchr(own, '.') + 1 };
	const struct tensor *nodes = pykan_tensor(&of, "node_scale_", "", NULL);
	const struct layer *layer = &module->draft->layer;

	if (!nodes || check_symbolic(&of, layer) ||
	    fold_affine(&of, "subnode_scale_", "subnode_bias_", module->draft))
		return -EINVAL;
	if (size_of(nodes, 0) != layer->out &&
	    start_products(dict, &module->draft[module->drafts++], layer->out, size_of(nodes, 0)))
		return -EINVAL;
	return fold_affine(&of, "node_scale_", "node_bias_", &module->draft[module->drafts - 1]);
}

static int read_pykan(struct state_dict *dict, struct module *module,
		      const struct tensor *coefficients)
{
	const char *own = strstr(module->stem, "act_fun."); /* NULL for a KANLayer on its own */
	struct draft *draft = module->draft;
	struct layer *layer = &draft->layer;
	int ret;

	layer->has_bias = own;
	ret = start_splines(dict, module, coefficients, IN_OUT) ?:
		      check_pykan_knots(layer)			?:
		      scale_terms(bases_of(draft), NEED("scale_sp", layer->in, layer->out), IN_OUT) ?:
		      set_terms(base_path_of(draft), NEED("scale_base", layer->in, layer->out), IN_OUT) ?:
		      scale_terms((struct terms){ draft, 0, layer->terms },
				  NEED("mask", layer->in, layer->out), IN_OUT);
	return ret || !own ? ret : read_pykan_nodes(dict, module, own);
}

static int read_chebykan(struct state_dict *dict, struct module *module,
			 const struct tensor *coefficients)
{
	int terms = size_of(coefficients, 2);
	struct draft *draft = module->draft;

	/* The library's older layer has no such buffer. */
	if (has(dict, module, "arange")) {
		const struct tensor *degrees = NEED("arange", terms);

		if (!degrees)
			return -EINVAL;
		for (int n = 0; n < terms; n++)
			if (tensor_value(degrees, n) != n)
				return fail(EINVAL, "tensor %s: value %d is %g; expected %d",
					    degrees->name, n, tensor_value(degrees, n), n);
	}
	draft->layer = (struct layer){ LAYER_CHEBYSHEV, size_of(coefficients, 0),
				       size_of(coefficients, 1), .grid = terms - 1 };
	return draft_start(draft) ?: set_terms(bases_of(draft), coefficients, IN_OUT);
}

static int read_fastkan(struct state_dict *dict, struct module *module, const struct tensor *weight)
{
	const struct tensor *centres = safetensors_find(dict->file, module->stem, "rbf.grid");
	struct draft *draft = module->draft;
	struct layer *layer = &draft->layer;
	int ret;

	if (!centres)
		return -EINVAL;
	*layer = (struct layer){ LAYER_FASTKAN,
				 size_of(weight, 1) / MAX(size_of(centres, 0), 1),
				 size_of(weight, 0),
				 .grid = size_of(centres, 0),
				 .has_bias = has(dict, module, "base_linear.weight"),
				 .normalize = has(dict, module, "layernorm.weight") };
	layer->base = layer->has_bias ? base_path(dict) : BASE_NONE;
	ret = draft_start(draft)					     ?:
		      set_values(layer->knot, NEED("rbf.grid", layer->grid)) ?:
		      set_terms(bases_of(draft),
				NEED("spline_linear.weight", layer->out,
				     (size_t)layer->in * layer->grid),
				OUT_IN);
	if (!ret && layer->has_bias)
		ret = set_terms(base_path_of(draft), NEED("base_linear.weight", layer->out, layer->in), OUT_IN) ?:
			      set_biases(dict, module, "base_linear.bias");
	if (ret || !layer->normalize)
		return ret;
	return set_values(draft->weight + layer->extra, NEED("layernorm.weight", layer->in)) ?:
		       set_values(draft->weight + layer->extra + layer->in,
				  NEED("layernorm.bias", layer->in));
}

const struct library libraries[] = {
	{ "efficient-kan", "spline_weight", 3, ROLE_KAN, read_efficient_kan },
	{ "pykan", "coef", 3, ROLE_KAN, read_pykan },
	{ "ChebyKAN", "cheby_coeffs", 3, ROLE_KAN, read_chebykan },
	{ "FastKAN", "spline_linear.weight", 2, ROLE_KAN, read_fastkan },
	{ "torch.nn", "weight", 2, ROLE_LINEAR, read_linear },
	{ "torch.nn", "num_batches_tracked", 0, ROLE_BATCH_NORM, read_batch_norm },
	{ "torch.nn", "weight", 1, ROLE_NORM, read_norm },
	{}
};
