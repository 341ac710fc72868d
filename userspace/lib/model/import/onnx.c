// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Follows the one chain of values from an ONNX graph's input to its output. Each is a batch of
 * rows, of which only the width matters. Arithmetic with constants folds into a dense layer.
 */
#include "model/import/draft.h"
#include "model/import/onnx_tensor.h"

#define MAX_NODES 1024
#define MAX_MEMORY (512 << 20)
#define MAX_STACK (256 << 10)

struct named {
	const char *name;
	const Onnx__TensorProto *proto;
	bool transposed;
};

struct walk {
	struct import *import;
	struct named constant[2 * MAX_NODES];
	int constants;
	const Onnx__NodeProto *node;
	const char *value; /* the chain's end */
	const char *before_sigmoid; /* the value before it, if a Sigmoid lies between */
	int width;
	struct draft draft[NET_MAX_LAYERS];
	int drafts;
	bool diagonal; /* the last draft only scales and shifts, and can fold into a product */
};

static bool same(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static const char *input(const struct walk *walk, size_t index)
{
	return index < walk->node->n_input ? walk->node->input[index] : "";
}

static const Onnx__AttributeProto *attribute(const struct walk *walk, const char *name)
{
	for (size_t k = 0; k < walk->node->n_attribute; k++)
		if (same(walk->node->attribute[k]->name, name))
			return walk->node->attribute[k];
	return NULL;
}

static double number(const struct walk *walk, const char *name, double otherwise)
{
	const Onnx__AttributeProto *found = attribute(walk, name);

	if (!found)
		return otherwise;
	return found->has_i ? (double)found->i : found->f;
}

static const struct named *find_constant(const struct walk *walk, const char *name)
{
	for (int k = 0; k < walk->constants; k++)
		if (same(walk->constant[k].name, name))
			return &walk->constant[k];
	return NULL;
}

static int not_a_chain(const char *name)
{
	return fail(
		EINVAL,
		"its input \"%s\" is neither a constant nor the result of the node before it; only a plain chain of layers is supported",
		name);
}

static int load(const struct walk *walk, size_t index, struct constant *constant)
{
	const struct named *named = find_constant(walk, input(walk, index));

	*constant = (struct constant){};
	return named ? onnx_constant(constant, named->proto, walk->import->path) :
		       not_a_chain(input(walk, index));
}

static struct draft *last_draft(struct walk *walk)
{
	return walk->drafts ? &walk->draft[walk->drafts - 1] : NULL;
}

static struct draft *add_dense(struct walk *walk, int out)
{
	struct draft *draft = &walk->draft[walk->drafts];

	if (walk->drafts == NET_MAX_LAYERS) {
		hrpinn_error_set(EFBIG, "the graph has more than %d layers", NET_MAX_LAYERS);
		return NULL;
	}
	*draft = (struct draft){ .layer = { LAYER_DENSE, walk->width, out, .has_bias = true } };
	if (draft_start(draft))
		return NULL;
	walk->drafts++;
	walk->width = out;
	return draft;
}

/* The last layer if it has no activation yet, or else a new one that passes its inputs on. */
static struct draft *open_dense(struct walk *walk)
{
	struct draft *draft = last_draft(walk);

	if (draft && !draft->layer.activation)
		return draft;
	draft = add_dense(walk, walk->width);
	for (int i = 0; draft && i < walk->width; i++)
		*draft_weight(draft, i, 0, i) = 1;
	walk->diagonal = true;
	return draft;
}

static int fill_product(struct walk *walk, const struct constant *matrix, bool by_output)
{
	int in = draft_size(matrix->shape.size[by_output]),
	    out = draft_size(matrix->shape.size[!by_output]);
	struct draft before = {}, *draft;

	if (matrix->shape.rank != 2 || in != walk->width)
		return fail(EINVAL,
			    "its weights have the shape %s; expected a matrix for %d inputs",
			    shape_spell(&matrix->shape).text, walk->width);
	if (walk->diagonal)
		before = walk->draft[--walk->drafts];
	walk->diagonal = false;
	draft = add_dense(walk, out);
	for (int i = 0; draft && i < in; i++) {
		double scale = before.weight ? *draft_weight(&before, i, 0, i) : 1;
		double shift = before.weight ? before.weight[before.layer.bias + i] : 0;

		for (int j = 0; j < out; j++) {
			double w = matrix->value[by_output ? j * in + i : i * out + j];

			*draft_weight(draft, i, 0, j) = w * scale;
			draft->weight[draft->layer.bias + j] += w * shift;
		}
	}
	draft_release(&before);
	return draft ? 0 : -EINVAL;
}

static int matmul(struct walk *walk)
{
	struct constant matrix;
	int ret = load(walk, 1, &matrix);

	if (!ret)
		ret = fill_product(walk, &matrix,
				   find_constant(walk, input(walk, 1))->transposed !=
					   (number(walk, "transB", 0) != 0));
	free(matrix.value);
	return ret;
}

/* For a constant c, y is multiplied or divided by scale + scale_by c, then shifted by shift_by c. */
struct affine {
	double scale, scale_by, shift_by;
	bool divide;
};

static int apply(struct walk *walk, size_t index, struct affine how)
{
	struct draft *draft = NULL;
	struct constant row;
	int ret = load(walk, index, &row);

	if (!ret && row.count > 1 &&
	    (row.count != (size_t)walk->width || row.shape.size[row.shape.rank - 1] != row.count ||
	     find_constant(walk, input(walk, index))->transposed))
		ret = fail(EINVAL,
			   "its constant has the shape %s; expected one number or a row of %d",
			   shape_spell(&row.shape).text, walk->width);
	if (!ret)
		draft = open_dense(walk);
	for (int j = 0; draft && j < walk->width; j++) {
		double c = row.value[j % row.count], scale = how.scale + how.scale_by * c;

		draft_rescale(draft, j, how.divide ? 1 / scale : scale, how.shift_by * c);
	}
	free(row.value);
	return draft ? 0 : -EINVAL;
}

static int gemm(struct walk *walk)
{
	int ret = number(walk, "transA", 0) != 0 ? fail(EINVAL, "transA is not supported") :
						   matmul(walk);

	for (int j = 0; !ret && j < walk->width; j++)
		draft_rescale(last_draft(walk), j, number(walk, "alpha", 1), 0);
	if (ret || !*input(walk, 2))
		return ret;
	return apply(walk, 2, (struct affine){ .scale = 1, .shift_by = number(walk, "beta", 1) });
}

/* Of a node's two inputs, the one that does not continue the chain. */
static size_t other_input(const struct walk *walk)
{
	return same(input(walk, 0), walk->value);
}

static int add(struct walk *walk)
{
	return apply(walk, other_input(walk), (struct affine){ .scale = 1, .shift_by = 1 });
}

static int sub(struct walk *walk)
{
	double sign = other_input(walk) ? 1 : -1;

	return apply(walk, other_input(walk), (struct affine){ .scale = sign, .shift_by = -sign });
}

static int mul(struct walk *walk)
{
	if (!same(input(walk, other_input(walk)), walk->before_sigmoid))
		return apply(walk, other_input(walk), (struct affine){ .scale_by = 1 });
	last_draft(walk)->layer.activation = ACT_SILU;
	return 0;
}

static int divide(struct walk *walk)
{
	return apply(walk, 1, (struct affine){ .scale_by = 1, .divide = true });
}

/* A change of shape keeps the order of the values, and the next product checks their width. */
static int pass(struct walk *walk)
{
	(void)walk;
	return 0;
}

static int cast(struct walk *walk)
{
	double to = number(walk, "to", 0);

	if (to != ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT &&
	    to != ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE)
		return fail(EINVAL, "it casts to ONNX data type %g; expected float or double", to);
	return 0;
}

static int activate(struct walk *walk, enum activation activation)
{
	struct draft *draft = open_dense(walk);

	if (!draft)
		return -EINVAL;
	walk->diagonal = false;
	draft->layer.activation = activation;
	draft->layer.slope = number(walk, "alpha", NET_USUAL_SLOPE);
	return 0;
}

static const struct handler {
	const char *name;
	int (*follow)(struct walk *walk); /* NULL for an activation */
	enum activation activation;
	bool commutes; /* the chain may enter as the second input */
} handlers[] = {
	{ .name = "Gemm", .follow = gemm },
	{ .name = "MatMul", .follow = matmul },
	{ .name = "Add", .follow = add, .commutes = true },
	{ .name = "Sub", .follow = sub, .commutes = true },
	{ .name = "Mul", .follow = mul, .commutes = true },
	{ .name = "Div", .follow = divide },
	{ .name = "Relu", .activation = ACT_RELU },
	{ .name = "LeakyRelu", .activation = ACT_LEAKY_RELU },
	{ .name = "Tanh", .activation = ACT_TANH },
	{ .name = "Sigmoid", .activation = ACT_SIGMOID },
	{ .name = "Identity", .follow = pass },
	{ .name = "Flatten", .follow = pass },
	{ .name = "Reshape", .follow = pass },
	{ .name = "Squeeze", .follow = pass },
	{ .name = "Cast", .follow = cast },
};

/* Gives a name to the node's result if that is a constant. */
static bool define_constant(struct walk *walk)
{
	const Onnx__AttributeProto *value = attribute(walk, "value"),
				   *axes = attribute(walk, "perm");
	const struct named *source = find_constant(walk, input(walk, 0));
	const char *type = walk->node->op_type;
	struct named named;

	if (same(type, "Constant") && value && value->t) {
		named = (struct named){ .proto = value->t };
	} else if (source && same(type, "Identity")) {
		named = *source;
	} else if (source && same(type, "Transpose") && source->proto->n_dims == 2) {
		named = *source;
		named.transposed ^= !axes || !axes->n_ints || axes->ints[0];
	} else {
		return false;
	}
	named.name = walk->node->output[0];
	walk->constant[walk->constants++] = named;
	return true;
}

static int follow_node(struct walk *walk)
{
	const Onnx__NodeProto *node = walk->node;
	const struct handler *op = handlers;
	int ret;

	if (node->domain && *node->domain && !same(node->domain, "ai.onnx"))
		return fail(EINVAL, "operators of the domain \"%s\" are not supported",
			    node->domain);
	if (!node->n_output)
		return fail(EINVAL, "it has no result");
	if (define_constant(walk))
		return 0;
	while (!same(op->name, node->op_type))
		if (++op == handlers + ARRAY_SIZE(handlers))
			return fail(
				EINVAL,
				"this operator is not supported; expected Gemm, MatMul, arithmetic with a constant, Relu, LeakyRelu, Tanh, Sigmoid or SiLU");
	if (!same(input(walk, 0), walk->value) &&
	    !(op->commutes && same(input(walk, 1), walk->value)))
		return not_a_chain(input(walk, 0));
	ret = op->follow ? op->follow(walk) : activate(walk, op->activation);
	walk->before_sigmoid = op->activation == ACT_SIGMOID ? walk->value : NULL;
	walk->value = node->output[0];
	return ret;
}

static int find_input(struct walk *walk, const Onnx__GraphProto *graph)
{
	const Onnx__TensorShapeProto *shape = NULL;
	const Onnx__TensorShapeProto__Dimension *last;
	int inputs = 0;

	for (size_t k = 0; k < graph->n_input; k++) {
		const Onnx__TypeProto *type = graph->input[k]->type;

		if (find_constant(walk, graph->input[k]->name))
			continue;
		inputs++;
		walk->value = graph->input[k]->name;
		if (type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
			shape = type->tensor_type->shape;
	}
	if (inputs != 1 || graph->n_output != 1)
		return fail(EINVAL,
			    "the graph has %d inputs and %zu outputs; expected one tensor for each",
			    inputs, graph->n_output);
	last = shape && shape->n_dim ? shape->dim[shape->n_dim - 1] : NULL;
	if (!last || last->value_case != ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
		return fail(EINVAL, "the graph's input has no fixed size along its last axis");
	walk->width = draft_size(last->dim_value);
	return 0;
}

/* The graph names its activations, so a hint can only agree. */
static int check_hints(const struct walk *walk)
{
	const struct import_hints *hints = walk->import->hints;

	for (int l = 0; hints->activations && l + 1 < walk->drafts; l++)
		if (hints->activations > 1 ||
		    walk->draft[l].layer.activation != hints->activation[0])
			return fail(
				EINVAL,
				"the graph names its activations, and layer %d has %s; leave out --activation",
				l, all_activation_names[walk->draft[l].layer.activation]);
	return 0;
}

static int follow_graph(struct walk *walk, const Onnx__GraphProto *graph)
{
	if (!graph)
		return fail(EINVAL, "the ONNX file holds no graph");
	if (MAX(MAX(graph->n_node, graph->n_initializer), graph->n_input) > MAX_NODES)
		return fail(EFBIG, "the graph has more than %d nodes, constants or inputs",
			    MAX_NODES);
	for (size_t k = 0; k < graph->n_initializer; k++)
		walk->constant[walk->constants++] =
			(struct named){ graph->initializer[k]->name, graph->initializer[k], false };
	if (find_input(walk, graph))
		return -EINVAL;
	for (size_t n = 0; n < graph->n_node; n++) {
		walk->node = graph->node[n];
		if (follow_node(walk))
			return fail_in(-EINVAL, "node %zu (%s \"%s\")", n,
				       walk->node->op_type ?: "", walk->node->name ?: "");
	}
	if (!same(graph->output[0]->name, walk->value))
		return fail(EINVAL, "the graph's output is not the result of its last node");
	return check_hints(walk);
}

/*
 * protobuf-c recurses into nested messages and allocates for each, without limit.
 * Refusing it memory bounds the stack as well as the heap.
 */
struct budget {
	uintptr_t stack_floor;
	size_t spent;
	bool exceeded;
};

static void *allocate(void *context, size_t size)
{
	struct budget *budget = context;

	budget->spent += MIN(size, MAX_MEMORY);
	budget->exceeded |= budget->spent >= MAX_MEMORY ||
			    (uintptr_t)__builtin_frame_address(0) < budget->stack_floor;
	return budget->exceeded ? NULL : malloc(size);
}

static void release(void *context, void *memory)
{
	(void)context;
	free(memory);
}

struct net *onnx_import(struct import *import, const uint8_t *data, size_t size)
{
	struct budget budget = { .stack_floor = (uintptr_t)__builtin_frame_address(0) - MAX_STACK };
	ProtobufCAllocator allocator = { allocate, release, &budget };
	Onnx__ModelProto *model = onnx__model_proto__unpack(&allocator, size, data);
	struct walk *walk __autofree = NEW(struct walk, 1);
	struct net *net = NULL;

	if (!model) {
		hrpinn_error_set(EINVAL, "the ONNX file is %s",
				 budget.exceeded ? "too large or too deeply nested" :
						   "truncated or damaged");
		return NULL;
	}
	import->library = "ONNX";
	walk->import = import;
	if (!follow_graph(walk, model->graph))
		net = drafts_assemble(walk->draft, walk->drafts);
	while (walk->drafts--)
		draft_release(&walk->draft[walk->drafts]);
	onnx__model_proto__free_unpacked(model, &allocator);
	return net;
}
