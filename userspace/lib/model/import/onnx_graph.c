// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "model/import/onnx_graph.h"

#define MAX_STEPS (1 << 18) /* names defined and attributes read, over all calls of functions */
#define MAX_DEPTH 2048 /* nodes in a row; each takes a frame of the stack */
#define MAX_NESTING 32
#define MAX_ATTRIBUTES 32
#define USUAL_OPSET 17
#define FUNCTION_DEFAULTS 11 /* FunctionProto.attribute_proto, newer than the oldest onnx.proto */

static bool same(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

static bool is_standard(const char *domain)
{
	return same(domain, "") || same(domain, "ai.onnx");
}

static int take_steps(struct walk *walk, size_t count)
{
	walk->steps += count;
	if (walk->steps > MAX_STEPS)
		return fail(
			EFBIG,
			"the graph is too large: with its functions inlined, it has more than %d names",
			MAX_STEPS);
	return 0;
}

struct symbol *scope_find(const struct scope *scope, const char *name)
{
	const json_t *index = json_object_get(scope->index, name ?: "");

	return index ? &scope->symbol[json_integer_value(index)] : NULL;
}

int scope_define(struct scope *scope, const char *name, struct symbol symbol)
{
	if (take_steps(scope->walk, 1 + strlen(name ?: "") / 256))
		return -EFBIG;
	if (same(name, ""))
		return 0;
	if (scope_find(scope, name))
		return fail(EINVAL, "the graph defines \"%s\" twice", name);
	json_object_set_new_nocheck(scope->index, name, json_integer((json_int_t)scope->symbols));
	*APPEND(scope->symbol, scope->symbols) = symbol;
	return 0;
}

static int enter(struct scope *scope, Onnx__NodeProto *const *node, size_t nodes)
{
	int ret = take_steps(scope->walk, nodes + 1);

	scope->index = json_object();
	scope->node = node;
	if (++scope->walk->nesting > MAX_NESTING)
		return fail(EINVAL,
			    "functions or branches are too deeply nested, or call themselves");
	for (size_t n = 0; !ret && n < nodes; n++)
		for (size_t k = 0; !ret && k < node[n]->n_output; k++)
			ret = scope_define(scope, node[n]->output[k],
					   (struct symbol){ .node = n + 1 });
	return ret;
}

static int enter_graph(struct scope *scope, const Onnx__GraphProto *graph)
{
	int ret = enter(scope, graph->node, graph->n_node);

	for (size_t k = 0; !ret && k < graph->n_initializer; k++)
		ret = scope_define(scope, graph->initializer[k]->name,
				   (struct symbol){ .initializer = graph->initializer[k] });
	return ret;
}

static int64_t opset_of(Onnx__OperatorSetIdProto *const *set, size_t count, int64_t otherwise)
{
	for (size_t k = 0; k < count; k++)
		if (is_standard(set[k]->domain))
			return set[k]->version;
	return otherwise;
}

int scope_enter_model(struct scope *scope)
{
	const Onnx__ModelProto *model = scope->walk->model;

	scope->opset = opset_of(model->opset_import, model->n_opset_import, USUAL_OPSET);
	return enter_graph(scope, model->graph);
}

void scope_release(struct scope *scope)
{
	scope->walk->nesting--;
	json_decref(scope->index);
	free(scope->symbol);
}

/* The outputs of @call are those of the inner scope. */
static int take_result(struct call *call, size_t k, struct scope *inner, const char *name)
{
	call->out[k] = (struct array *)scope_evaluate(inner, name);
	return call->out[k] ? 0 : -EINVAL;
}

static int run_branch(struct scope *scope, struct call *call)
{
	const struct array *condition = call_input(call, 0);
	struct scope inner = { scope->walk, scope, scope->caller, scope->function,
			       .opset = scope->opset };
	const Onnx__AttributeProto *branch;
	int ret;

	if (!condition || condition->count != 1 || !array_is_constant(condition))
		return fail(EINVAL,
			    "its condition depends on the network's inputs; expected a constant");
	branch = call_attribute(call, condition->at->offset != 0 ? "then_branch" : "else_branch");
	if (!branch || !branch->g || branch->g->n_output != call->outputs)
		return fail(EINVAL, "it has no branch with %zu results", call->outputs);
	ret = enter_graph(&inner, branch->g);
	for (size_t k = 0; !ret && k < call->outputs; k++)
		ret = take_result(call, k, &inner, branch->g->output[k]->name);
	scope_release(&inner);
	return ret;
}

/* Adds the defaults of @function's attributes to those of @call. They go in @owned, to be freed. */
static void add_defaults(struct walk *walk, const Onnx__FunctionProto *function, struct call *call,
			 Onnx__AttributeProto **owned)
{
	for (unsigned int k = 0;
	     k < function->base.n_unknown_fields && call->attributes < MAX_ATTRIBUTES; k++) {
		const ProtobufCMessageUnknownField *field = &function->base.unknown_fields[k];
		size_t prefix = 1; /* the varint of its length */

		if (field->tag != FUNCTION_DEFAULTS ||
		    field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ||
		    run_spend(&walk->run, field->len))
			continue;
		while (prefix < field->len && field->data[prefix - 1] & 0x80)
			prefix++;
		*owned = onnx__attribute_proto__unpack(walk->allocator, field->len - prefix,
						       field->data + prefix);
		if (!*owned)
			continue;
		call->name[call->attributes] = (*owned)->name ?: "";
		call->attribute[call->attributes++] = *owned++;
	}
}

static int run_function(struct scope *scope, struct call *call, const Onnx__FunctionProto *function)
{
	struct scope inner = { scope->walk, .caller = call, .function = function,
			       .opset = opset_of(function->opset_import, function->n_opset_import,
						 scope->opset) };
	Onnx__AttributeProto *owned[MAX_ATTRIBUTES + 1] = {};
	int ret = enter(&inner, function->node, function->n_node) ?:
								    take_steps(scope->walk,
									       function->base.n_unknown_fields + function->n_attribute);

	if (!ret && (call->inputs > function->n_input || call->outputs > function->n_output))
		ret = fail(EINVAL, "it has more inputs or results than its function");
	if (!ret)
		add_defaults(scope->walk, function, call, owned);
	for (size_t k = 0; !ret && k < function->n_input; k++)
		ret = scope_define(&inner, function->input[k],
				   (struct symbol){ .value = call_input(call, k) });
	for (size_t k = 0; !ret && k < call->outputs; k++)
		ret = take_result(call, k, &inner, function->output[k]);
	scope_release(&inner);
	for (size_t k = 0; owned[k]; k++)
		onnx__attribute_proto__free_unpacked(owned[k], scope->walk->allocator);
	return ret;
}

static const struct onnx_operator *find_operator(const Onnx__NodeProto *node)
{
	const struct onnx_operator *const standard[] = { onnx_shape_operators,
							 onnx_element_operators,
							 onnx_layer_operators, NULL };
	const struct onnx_operator *const learning[] = { onnx_ml_operators, NULL };
	const struct onnx_operator *const *table = is_standard(node->domain)	    ? standard :
						   same(node->domain, "ai.onnx.ml") ? learning :
										      learning + 1;

	for (; *table; table++)
		for (const struct onnx_operator *op = *table; op->name; op++)
			if (same(op->name, node->op_type))
				return op;
	return NULL;
}

const char *onnx_family(const char *type)
{
	static const struct {
		const char *part, *why;
	} families[] = {
		{ "Quant", "quantised networks are" },
		{ "QLinear", "quantised networks are" },
		{ "Integer", "quantised networks are" },
		{ "LSTM", "recurrent networks are" },
		{ "GRU", "recurrent networks are" },
		{ "RNN", "recurrent networks are" },
		{ "Loop", "recurrent networks are" },
		{ "Scan", "recurrent networks are" },
		{ "Conv", "convolutional networks are" },
		{ "Pool", "convolutional networks are" },
		{ "Random", "export the deterministic action: random draws are" },
		{ "Multinomial", "export the deterministic action: random draws are" },
	};

	for (size_t k = 0; k < ARRAY_SIZE(families); k++)
		if (strstr(type ?: "", families[k].part))
			return families[k].why;
	return NULL;
}

static int refuse_operator(const Onnx__NodeProto *node)
{
	if (onnx_family(node->op_type))
		return fail(EINVAL, "%s not supported", onnx_family(node->op_type));
	if (!is_standard(node->domain))
		return fail(EINVAL, "this operator of the domain \"%s\" is not supported",
			    node->domain);
	return fail(EINVAL, "this operator is not supported");
}

static int run_operator(struct call *call)
{
	const struct onnx_operator *op = call->op;

	for (size_t k = 0; k < op->least; k++)
		if (!call_input(call, k))
			return fail(EINVAL, "its input %zu is missing", k);
	for (size_t k = 0; k < call->attributes; k++) {
		char *word __autofree = xasprintf(" %s ", call->name[k]);

		if (!strstr(op->attributes, word) || strchr(call->name[k], ' '))
			return fail(EINVAL, "its attribute \"%s\" is not supported", call->name[k]);
	}
	call->alpha = call_number(call, "alpha", op->alpha);
	call->beta = call_number(call, "beta", op->beta);
	call->run->sketch.stage++;
	if (op->run ? op->run(call) : call_each(call))
		return -EINVAL;
	for (size_t k = 0; op->least && strncmp(op->name, "Cast", 4) != 0 && k < call->outputs; k++)
		if (call->out[k])
			call->out[k]->half = call->in[0]->half && !call->out[k]->whole;
	return run_spend(call->run, 0);
}

/* Whether a call may leave out the function's attribute @name, which then has no value. */
static bool is_optional(const Onnx__FunctionProto *function, const char *name)
{
	for (size_t k = 0; function && k < function->n_attribute; k++)
		if (same(function->attribute[k], name))
			return true;
	return false;
}

static int bind_attributes(const struct scope *scope, const Onnx__NodeProto *node,
			   struct call *call)
{
	if (node->n_attribute > MAX_ATTRIBUTES)
		return fail(EINVAL, "it has %zu attributes", node->n_attribute);
	for (size_t k = 0; k < node->n_attribute; k++) {
		const Onnx__AttributeProto *given = node->attribute[k];
		const char *passed = given->ref_attr_name;

		call->name[call->attributes] = given->name ?: "";
		if (!same(passed, ""))
			given = scope->caller ? call_attribute(scope->caller, passed) : NULL;
		if (given)
			call->attribute[call->attributes++] = given;
		else if (!is_optional(scope->function, passed))
			return fail(EINVAL, "the attribute \"%s\" of its function has no value",
				    passed);
	}
	return 0;
}

/* Sets *@found to the file's own definition of @node's operator, if it has one. */
static int find_function(struct walk *walk, const Onnx__NodeProto *node,
			 const Onnx__FunctionProto **found)
{
	const Onnx__ModelProto *model = walk->model;

	*found = NULL;
	for (size_t k = 0; k < model->n_functions; k++) {
		if (!same(model->functions[k]->name, node->op_type) ||
		    !same(model->functions[k]->domain, node->domain))
			continue;
		if (*found)
			return fail(EINVAL, "the file has several functions of this name");
		*found = model->functions[k];
	}
	return run_spend(&walk->run, model->n_functions);
}

/* Kept out of the recursion over inputs, whose frames must stay small. */
__attribute__((noinline)) static int run_call(struct scope *scope, const Onnx__NodeProto *node,
					      struct call *call,
					      const Onnx__FunctionProto *function)
{
	const Onnx__AttributeProto *attribute[MAX_ATTRIBUTES];
	const char *name[MAX_ATTRIBUTES];
	struct call whole = *call;

	whole.attribute = attribute;
	whole.name = name;
	if (bind_attributes(scope, node, &whole))
		return -EINVAL;
	if (function)
		return run_function(scope, &whole, function);
	return whole.op ? run_operator(&whole) : run_branch(scope, &whole);
}

static int blame(int ret, const struct scope *scope, size_t n)
{
	return fail_in(ret, "node %zu (%s \"%s\")", n, scope->node[n]->op_type ?: "",
		       scope->node[n]->name ?: "");
}

/* An input of a function that its caller left out. */
static bool is_left_out(const struct scope *scope, const char *name)
{
	const struct symbol *symbol = scope_find(scope, name);

	return same(name, "") ||
	       (symbol && !symbol->value && !symbol->initializer && !symbol->node);
}

static int run_node(struct scope *scope, size_t n)
{
	const Onnx__NodeProto *node = scope->node[n];
	const struct array **in __autofree = NEW(const struct array *, node->n_input + 1);
	struct array **out __autofree = NEW(struct array *, node->n_output);
	struct call call = {
		&scope->walk->run,	 find_operator(node),	   scope->opset, in, out,
		.inputs = node->n_input, .outputs = node->n_output
	};
	const Onnx__FunctionProto *function;
	int ret = take_steps(scope->walk, node->n_input + node->n_attribute) ?:
			  find_function(scope->walk, node, &function);

	if (!ret && !function && !call.op &&
	    !(is_standard(node->domain) && same(node->op_type, "If")))
		ret = refuse_operator(node);
	for (size_t k = 0; !ret && k < node->n_input; k++) {
		if (is_left_out(scope, node->input[k]))
			continue;
		in[k] = scope_evaluate(scope, node->input[k]);
		if (!in[k])
			return -EINVAL;
	}
	ret = ret ?: run_call(scope, node, &call, function);
	for (size_t k = 0; !ret && k < node->n_output; k++)
		if (!same(node->output[k], ""))
			scope_find(scope, node->output[k])->value = out[k];
	return ret ? blame(ret, scope, n) : 0;
}

const struct array *scope_evaluate(struct scope *scope, const char *name)
{
	struct symbol *symbol = scope_find(scope, name);
	struct walk *walk = scope->walk;
	int ret = 0;

	if (!symbol && scope->outer)
		return scope_evaluate(scope->outer, name);
	if (!symbol || is_left_out(scope, name)) {
		hrpinn_error_set(
			EINVAL,
			"\"%s\" is no input or constant of the graph, and not the result of its last node or of another",
			name ?: "");
		return NULL;
	}
	symbol->read = true;
	if (symbol->value)
		return symbol->value;
	if (symbol->initializer) {
		symbol->value = onnx_constant(&walk->run, symbol->initializer);
		return symbol->value;
	}
	if (symbol->running)
		ret = blame(fail(EINVAL, "the graph has a cycle through \"%s\"", name), scope,
			    symbol->node - 1);
	else if (walk->depth == MAX_DEPTH)
		ret = fail(EFBIG, "the graph is more than %d nodes deep", MAX_DEPTH);
	if (ret)
		return NULL;
	symbol->running = true;
	walk->depth++;
	ret = run_node(scope, symbol->node - 1);
	walk->depth--;
	if (!ret && !symbol->value)
		blame(fail(EINVAL, "its result \"%s\" is not supported", name), scope,
		      symbol->node - 1);
	return ret ? NULL : symbol->value;
}
