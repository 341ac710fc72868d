// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Imports an ONNX model by running its graph on a sketch. The inputs are the graph's tensors side
 * by side, and so are the outputs. An axis without a fixed size has size 1. A fixed first axis is
 * a batch if the graph treats its rows alike and apart, and the network is then that of one row.
 */
#include <string.h>

#include "model/import/import.h"
#include "model/import/onnx_graph.h"

#define MAX_MEMORY (512 << 20)
#define MAX_STACK (256 << 10)
#define TRIAL_ROWS 3 /* stand in for a larger batch */

/* A tensor at either end of the graph. */
struct end {
	const char *name;
	struct shape shape; /* an input's */
	bool half;
	const struct array *array;
};

struct ends {
	struct end *end;
	size_t count;
};

static const Onnx__TypeProto__Tensor *tensor_type(const Onnx__ValueInfoProto *info)
{
	return info->type && info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ?
		       info->type->tensor_type :
		       NULL;
}

/* 0 if it has no fixed one. */
static size_t declared_size(const Onnx__TensorShapeProto *shape, size_t axis)
{
	const Onnx__TensorShapeProto__Dimension *dim =
		shape && axis < shape->n_dim ? shape->dim[axis] : NULL;

	return dim && dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE ?
		       (size_t)MAX(dim->dim_value, 0) :
		       0;
}

static int read_shape(const Onnx__ValueInfoProto *info, struct shape *shape)
{
	const Onnx__TypeProto__Tensor *type = tensor_type(info);
	size_t rank = type && type->shape ? type->shape->n_dim : 0;

	if (!type || !type->shape || rank > TENSOR_MAX_RANK ||
	    (rank && !declared_size(type->shape, rank - 1)))
		return fail(EINVAL,
			    "the graph's input \"%s\" has no fixed size along its last axis",
			    info->name ?: "");
	if (!onnx_type_is_real(type->elem_type))
		return fail(
			EINVAL,
			"the graph's input \"%s\" has ONNX data type %d; expected float or double",
			info->name ?: "", type->elem_type);
	shape->rank = (int)rank;
	for (size_t d = 0; d < rank; d++)
		shape->size[d] = declared_size(type->shape, d) ?: 1;
	return 0;
}

/* Old files list their weights among the inputs too. */
static int list_inputs(const Onnx__GraphProto *graph, struct ends *inputs)
{
	json_auto_t *weights = json_object();

	for (size_t k = 0; k < graph->n_initializer; k++)
		json_object_set_new_nocheck(weights, graph->initializer[k]->name ?: "",
					    json_true());
	for (size_t k = 0; k < graph->n_input; k++) {
		struct end end = { .name = graph->input[k]->name ?: "" };

		if (json_object_get(weights, end.name))
			continue;
		if (inputs->count == NET_MAX_WIDTH)
			return fail(EFBIG, "the graph has more than %d inputs", NET_MAX_WIDTH);
		if (read_shape(graph->input[k], &end.shape))
			return -EINVAL;
		end.half = tensor_type(graph->input[k])->elem_type !=
				   ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT &&
			   tensor_type(graph->input[k])->elem_type !=
				   ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE;
		*APPEND(inputs->end, inputs->count) = end;
	}
	return inputs->count ? 0 : fail(EINVAL, "the graph has no inputs");
}

/* The first axis of more than one element, short of the last; or -1. */
static int batch_axis(const struct shape *shape)
{
	for (int d = 0; d + 1 < shape->rank; d++)
		if (shape->size[d] > 1)
			return d;
	return -1;
}

/* The size of what may be a batch in all inputs, or 1. */
static size_t batch_size(const struct ends *inputs)
{
	size_t rows = 0;

	for (const struct end *end = inputs->end; end < inputs->end + inputs->count; end++) {
		int axis = batch_axis(&end->shape);

		if (axis < 0 || (rows && rows != end->shape.size[axis]))
			return 1;
		rows = end->shape.size[axis];
	}
	return rows ?: 1;
}

static bool outputs_declare(const Onnx__GraphProto *graph, size_t rows)
{
	for (size_t k = 0; k < graph->n_output; k++)
		if (!tensor_type(graph->output[k]) ||
		    declared_size(tensor_type(graph->output[k])->shape, 0) != rows)
			return false;
	return true;
}

static int define_inputs(struct scope *scope, struct ends *inputs, size_t rows)
{
	struct run *run = &scope->walk->run;
	int place = 0;

	for (struct end *end = inputs->end; end < inputs->end + inputs->count; end++) {
		struct shape shape = end->shape;
		struct symbol symbol = {};
		struct array *array;
		size_t each;

		if (rows > 1)
			shape.size[batch_axis(&shape)] = rows;
		each = shape_count(&shape) / rows;
		if (each > NET_MAX_WIDTH)
			return fail(
				EFBIG,
				"the graph's input \"%s\" has the shape %s; a network has at most %d inputs",
				end->name, shape_spell(&end->shape).text, NET_MAX_WIDTH);
		array = array_create(run, shape);
		symbol.value = array;
		if (!array || scope_define(scope, end->name, symbol))
			return -EINVAL;
		for (size_t k = 0; k < array->count; k++)
			array->at[k] = sketch_input(&run->sketch, (int)(k / each),
						    place + (int)(k % each));
		array->half = end->half;
		place += (int)each;
		end->array = array;
	}
	return run_spend(run, 0);
}

static int refuse_name(const struct ends *ends, const char *side, const char *name)
{
	struct buffer list;
	int ret;

	buffer_open(&list);
	for (size_t k = 0; k < MIN(ends->count, 16); k++)
		fprintf(list.stream, "%s\"%s\"", k ? ", " : "", ends->end[k].name);
	buffer_close(&list);
	ret = fail(EINVAL, "--%s: found \"%s\"; the graph's %s are %s", side, name, side,
		   list.data);
	free(list.data);
	return ret;
}

/* Sets @chosen to the ends that @names lists or, without names, to all. */
static int choose(const struct ends *ends, const char *side, const char *names, struct ends *chosen)
{
	char *list __autofree = names ? xstrdup(names) : NULL, *rest = list;

	for (size_t k = 0; !names && k < ends->count; k++)
		*APPEND(chosen->end, chosen->count) = ends->end[k];
	while (rest) {
		const char *name = strsep(&rest, ",");
		size_t k = 0;

		while (k < ends->count && strcmp(ends->end[k].name, name) != 0)
			k++;
		if (k == ends->count)
			return refuse_name(ends, side, name);
		for (size_t c = 0; c < chosen->count; c++)
			if (chosen->end[c].name == ends->end[k].name)
				return fail(EINVAL, "--%s: found \"%s\" twice", side, name);
		*APPEND(chosen->end, chosen->count) = ends->end[k];
	}
	return 0;
}

static int evaluate_outputs(struct scope *scope, const char *names, struct ends *chosen)
{
	const Onnx__GraphProto *graph = scope->walk->model->graph;
	struct end *all __autofree = NEW(struct end, graph->n_output + 1);

	if (graph->n_output > NET_MAX_WIDTH)
		return fail(EFBIG, "the graph has more than %d outputs", NET_MAX_WIDTH);
	for (size_t k = 0; k < graph->n_output; k++)
		all[k].name = graph->output[k]->name ?: "";
	if (choose(&(struct ends){ all, graph->n_output }, "outputs", names, chosen))
		return -EINVAL;
	for (struct end *end = chosen->end; end < chosen->end + chosen->count; end++) {
		end->array = scope_evaluate(scope, end->name);
		if (!end->array && chosen->count > 1)
			return fail_in(-EINVAL, "output \"%s\", which --outputs can leave out",
				       end->name);
		if (!end->array)
			return -EINVAL;
	}
	return 0;
}

static bool rows_agree(struct sketch *sketch, const struct ends *outputs, size_t rows)
{
	size_t each = 0, k = 0;
	struct element *y __autofree = NULL;

	for (const struct end *end = outputs->end; end < outputs->end + outputs->count; end++) {
		if (end->array->count % rows)
			return false;
		each += end->array->count / rows;
	}
	if (each > NET_MAX_WIDTH)
		return false;
	y = NEW(struct element, rows * each + 1);
	for (size_t row = 0; row < rows; row++)
		for (const struct end *end = outputs->end; end < outputs->end + outputs->count;
		     end++)
			for (size_t e = 0; e < end->array->count / rows; e++)
				y[k++] = end->array->at[row * (end->array->count / rows) + e];
	return sketch_rows_agree(sketch, y, rows, each);
}

/* The first of @rows of each end, side by side; one more than a network can have, at most. */
static size_t first_rows(const struct ends *ends, size_t rows, struct element *element,
			 json_t *report)
{
	size_t count = 0;

	for (const struct end *end = ends->end; end < ends->end + ends->count; end++) {
		for (size_t e = 0; e < end->array->count / rows; e++, count++)
			if (count < NET_MAX_WIDTH)
				element[count] = end->array->at[e];
		json_array_append_new(report,
				      json_pack("{so sI}", "name", json_text(end->name), "size",
						(json_int_t)(end->array->count / rows)));
	}
	return count;
}

static struct model *gather(struct import *import, struct scope *scope, const struct ends *inputs,
			    const struct ends *outputs, size_t rows)
{
	struct element *x __autofree = NEW(struct element, 2 * (size_t)NET_MAX_WIDTH),
			  *y = x + NET_MAX_WIDTH;
	const struct hrpinn_import_options *options = import->options;
	struct ends chosen = {};
	struct model *model = NULL;
	size_t kept = 0;

	if (!choose(inputs, "inputs", options->inputs, &chosen)) {
		json_t *in = json_array(), *out = json_array();

		for (size_t k = 0; k < chosen.count; k++)
			if (options->inputs || !options->outputs || !*chosen.end[k].name ||
			    scope_find(scope, chosen.end[k].name)->read)
				chosen.end[kept++] = chosen.end[k];
		chosen.count = kept;
		model = sketch_model(&scope->walk->run.sketch, x, first_rows(&chosen, rows, x, in),
				     y, first_rows(outputs, rows, y, out));
		json_object_set_new(import->report, "input_tensors", in);
		json_object_set_new(import->report, "output_tensors", out);
	}
	free(chosen.end);
	return model;
}

/* Runs the graph on a batch of @rows. If that is only a @trial, they must prove to be a batch. */
static struct model *attempt(struct import *import, struct walk walk, struct ends *inputs,
			     size_t rows, bool trial)
{
	struct scope scope = { .walk = &walk };
	struct model *model = NULL;
	struct ends outputs = {};

	if (!scope_enter_model(&scope) && !define_inputs(&scope, inputs, rows) &&
	    !evaluate_outputs(&scope, import->options->outputs, &outputs)) {
		bool batch = rows > 1 && rows_agree(&walk.run.sketch, &outputs, rows);

		if (batch || !trial)
			model = gather(import, &scope, inputs, &outputs, batch ? rows : 1);
	}
	free(outputs.end);
	scope_release(&scope);
	run_release(&walk.run);
	return model;
}

/* The graph names its activations, so the user's word can only agree. */
static int check_activations(const struct import *import, const struct net *net)
{
	for (int l = 0; import->activations && l + 1 < net->layers; l++)
		if (import->activations > 1 || net->layer[l].activation != import->activation[0])
			return fail(
				EINVAL,
				"the graph names its activations, and layer %d has %s; leave out --activation",
				l, all_activation_names[net->layer[l].activation]);
	return 0;
}

/* An image is too large to run, but its operators say better why it is refused. */
static int check_families(const Onnx__GraphProto *graph)
{
	for (size_t n = 0; n < graph->n_node; n++)
		if (onnx_family(graph->node[n]->op_type))
			return fail(EINVAL, "node %zu (%s \"%s\"): %s not supported", n,
				    graph->node[n]->op_type, graph->node[n]->name ?: "",
				    onnx_family(graph->node[n]->op_type));
	return 0;
}

static struct model *import_graph(struct import *import, struct walk walk)
{
	const Onnx__GraphProto *graph = walk.model->graph;
	struct model *model = NULL;
	struct ends inputs = {};
	size_t rows;

	if (!graph) {
		hrpinn_error_set(EINVAL, "the ONNX file holds no graph");
		return NULL;
	}
	if (list_inputs(graph, &inputs)) {
		check_families(graph);
		free(inputs.end);
		return NULL;
	}
	rows = batch_size(&inputs);
	if (rows > TRIAL_ROWS && outputs_declare(graph, rows))
		model = attempt(import, walk, &inputs, TRIAL_ROWS, true);
	model = model ?: attempt(import, walk, &inputs, rows, false);
	if (!model && errno == EFBIG)
		check_families(graph);
	free(inputs.end);
	if (model && check_activations(import, model->net)) {
		model_free(model);
		return NULL;
	}
	return model;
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

struct model *onnx_import(struct import *import, const uint8_t *data, size_t size)
{
	struct budget budget = { .stack_floor = (uintptr_t)__builtin_frame_address(0) - MAX_STACK };
	ProtobufCAllocator allocator = { allocate, release, &budget };
	Onnx__ModelProto *proto = onnx__model_proto__unpack(&allocator, size, data);
	struct model *model;

	if (!proto) {
		hrpinn_error_set(EINVAL, "the ONNX file is %s",
				 budget.exceeded ? "too large or too deeply nested" :
						   "truncated or damaged");
		return NULL;
	}
	import->library = "ONNX";
	/* The defaults of a function's attributes are unpacked where it is called. */
	budget.stack_floor -= 4 * (uintptr_t)MAX_STACK;
	model = import_graph(import, (struct walk){ .run.path = import->path,
						    .model = proto,
						    .allocator = &allocator });
	onnx__model_proto__free_unpacked(proto, &allocator);
	return model;
}
