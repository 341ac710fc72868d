// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "support/output.h"
#include "hrpinnctl/cli.h"
#include "model/import/import.h"
#include "support/table/table.h"

struct scaling {
	struct numbers offset, scale, low, high;
};

struct request {
	const char *output, *plant, *check;
	struct scaling in, out;
	bool no_scaling, json;
	double tolerance;
};

/* Letter case and punctuation do not count, so that PyTorch's "LeakyReLU" is understood. */
static enum activation parse_activation(const char *word)
{
	static const char *const plain[] = { "none",	"relu", "leakyrelu", "tanh",
					     "sigmoid", "silu", NULL };
	char *letters __autofree = xstrdup(word), *end = letters;
	int index;

	for (const char *at = word; *at; at++)
		if (!strchr("-_ ", *at))
			*end++ = (char)tolower((unsigned char)*at);
	*end = '\0';
	index = name_index(letters, plain);
	if (index < 0)
		cli_usage_error(
			"--activation: found \"%s\", expected relu, leaky_relu, tanh, sigmoid, silu or none",
			word);
	return index;
}

static void parse_activations(struct import_hints *hints, const char *list)
{
	char *copy __autofree = xstrdup(list);

	for (char *rest = copy; rest; hints->activations++) {
		if (hints->activations == NET_MAX_LAYERS)
			cli_usage_error("--activation: expected at most %d names", NET_MAX_LAYERS);
		hints->activation[hints->activations] = parse_activation(strsep(&rest, ","));
	}
}

static int *parse_arities(const struct numbers *given)
{
	int *arity;

	for (const double *at = given->value; at < given->value + given->count; at++)
		if (*at < 2 || *at > NET_MAX_WIDTH || *at != floor(*at))
			cli_usage_error(
				"--mult-arity: found %g, expected a whole number from 2 to %d", *at,
				NET_MAX_WIDTH);
	arity = NEW(int, given->count);
	for (int k = 0; k < given->count; k++)
		arity[k] = (int)given->value[k];
	return arity;
}

static bool is_scaled(const struct scaling *scaling)
{
	return scaling->offset.count || scaling->scale.count;
}

static void take(const struct numbers *given, int i, double *value)
{
	if (given->count)
		*value = given->value[i % given->count];
}

static int set_ports(struct port *port, int count, const struct scaling *scaling, const char *side)
{
	const struct numbers *lists[] = { &scaling->offset, &scaling->scale, &scaling->low,
					  &scaling->high };
	static const char *const names[] = { "offset", "scale", "low", "high" };

	for (size_t k = 0; k < ARRAY_SIZE(lists); k++)
		if (lists[k]->count > 1 && lists[k]->count != count)
			return fail(
				EINVAL,
				"--%s-%s has %d numbers; expected one, or one for each of the network's %d %ss",
				side, names[k], lists[k]->count, count, side);
	for (int i = 0; i < count; i++) {
		take(&scaling->offset, i, &port[i].offset);
		take(&scaling->scale, i, &port[i].scale);
		take(&scaling->low, i, &port[i].low);
		take(&scaling->high, i, &port[i].high);
	}
	return 0;
}

static void rename_ports(struct port *port, const struct port *like, int count)
{
	for (int i = 0; i < count; i++)
		memcpy(port[i].name, like[i].name, sizeof(port[i].name));
}

static int attach_plant(struct model *model, const char *path)
{
	struct plant *plant = plant_read(path);
	struct model *joined;

	if (!plant)
		return -EINVAL;
	joined = model_create(plant, net_copy(model->net));
	if (!joined)
		return fail_in(-EINVAL, "%s", path);
	rename_ports(model->in, joined->in, model->net->in);
	rename_ports(model->out, joined->out, model->net->out);
	joined->plant = model->plant;
	model->plant = plant;
	model_free(joined);
	return 0;
}

static int complete(struct model *model, const struct request *request, const struct import *source)
{
	const struct net *net = model->net;

	if (!net)
		return fail(EINVAL, "%s: the model has no network", source->path);
	if (request->plant && source->library && !request->no_scaling &&
	    !(is_scaled(&request->in) && is_scaled(&request->out)))
		return fail(
			EINVAL,
			"%s does not say how the plant's signals were scaled for training: give --input-offset and --input-scale, and --output-offset and --output-scale, where physical = offset + scale * network's value; or say --no-scaling",
			source->path);
	return (request->plant ? attach_plant(model, request->plant) : 0)	?:
		       set_ports(model->in, net->in, &request->in, "input")	?:
		       set_ports(model->out, net->out, &request->out, "output") ?:
		       model_check_ports(model);
}

struct miss {
	double error, found, expected;
	size_t row;
	int output;
};

static struct miss worst_miss(const struct net *net, const double **column, size_t rows)
{
	double *tape __autofree = NEW(double, net_tape_size(net));
	double x[NET_MAX_WIDTH], y[NET_MAX_WIDTH];
	struct miss worst = {};

	for (size_t row = 0; row < rows; row++) {
		for (int i = 0; i < net->in; i++)
			x[i] = column[i][row];
		net_forward(net, x, y, tape);
		for (int j = 0; j < net->out; j++) {
			double expected = column[net->in + j][row];
			double error = isfinite(y[j]) ?
					       fabs(y[j] - expected) / fmax(1, fabs(expected)) :
					       INFINITY;

			if (error > worst.error)
				worst = (struct miss){ error, y[j], expected, row, j };
		}
	}
	return worst;
}

/* By name if the header has every signal's, and otherwise by place. */
static int find_columns(const struct model *model, const struct table *table, int *place)
{
	const int in = model->net->in, all = in + model->net->out;
	bool named = true;

	for (int c = 0; c < all; c++) {
		place[c] = table_find(table, c < in ? model->in[c].name : model->out[c - in].name);
		named &= place[c] >= 0;
	}
	for (int c = 0; !named && c < all; c++)
		place[c] = c;
	if (!named && table_columns(table) != all)
		return fail(
			EINVAL,
			"%s: found %d columns; expected the network's %d inputs, then its %d outputs",
			table_path(table), table_columns(table), in, all - in);
	return 0;
}

static int compare(const struct model *model, const struct table *table, double tolerance,
		   json_t *report)
{
	const struct net *net = model->net;
	const double **column __autofree = NEW(const double *, net->in + net->out);
	int *place __autofree = NEW(int, net->in + net->out);
	struct miss worst;

	if (find_columns(model, table, place))
		return -EINVAL;
	for (int c = 0; c < net->in + net->out; c++) {
		column[c] = table_values(table, place[c], 0, table_rows(table));
		if (!column[c])
			return -EINVAL;
	}
	worst = worst_miss(net, column, table_rows(table));
	if (worst.error > tolerance)
		return fail(
			EINVAL,
			"%s:%zu: output %d is %.9g, expected %.9g: an error of %.3g, above the tolerance of %g; no model was written",
			table_path(table), table_line(table, worst.row), worst.output, worst.found,
			worst.expected, worst.error, tolerance);
	report_add_count(report, "checked_rows", table_rows(table));
	report_add_number(report, "worst_error", worst.error);
	return 0;
}

static int check(const struct model *model, const struct request *request, json_t *report)
{
	struct table *table = table_load(request->check);
	int ret = table ? compare(model, table, request->tolerance, report) : -EINVAL;

	table_free(table);
	return ret;
}

static json_t *describe(const struct model *model, const struct import *source)
{
	static const char *const defaults[] = {
		"SiLU base paths (--base-path)",
		"products of two (--mult-arity)",
		"a leaky slope of 0.01 (--slope)",
		"LayerNorms with eps 1e-5",
	};
	json_t *list = json_array();
	char shape[512];

	for (size_t k = 0; k < ARRAY_SIZE(defaults); k++)
		if (source->defaults >> k & 1)
			json_array_append_new(list, json_string(defaults[k]));
	net_describe(model->net, shape, sizeof(shape));
	return json_pack("{ss ss sI so}", "library", source->library ?: "hrpinn", "network", shape,
			 "parameters", (json_int_t)model->net->weights, "library_defaults", list);
}

static int convert(struct import *source, const struct request *request)
{
	size_t size;
	uint8_t *data __autofree = file_read(source->path, MODEL_MAX_FILE_SIZE, &size);
	struct model *model = data ? import_parse(source, data, size) : NULL;
	int ret = model ? complete(model, request, source) : -EINVAL;
	json_auto_t *report = ret ? NULL : describe(model, source);

	if (!ret && request->check)
		ret = check(model, request, report);
	if (!ret && request->output)
		ret = model_write(model, request->output);
	if (!ret)
		report_print(request->json ? stdout : stderr, json_incref(report), request->json);
	model_free(model);
	return ret;
}

static int import(int argc, char **argv)
{
	struct request request = { .tolerance = 1e-4 };
	struct import_hints hints = { .slope = NAN };
	struct import source = { .hints = &hints };
	const char *activations = NULL;
	struct numbers arities = {};
	int *arity __autofree = NULL;
	int base = -1;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &request.output, "MODEL", "the model to write"),
		OPT_STRING("plant", &request.plant, "FILE",
			   "a plant description whose residual the network is"),
		OPT_STRING("check", &request.check, "FILE.csv",
			   "compare with rows of inputs and then outputs, as PyTorch saw them"),
		OPT_NUMBER("tolerance", &request.tolerance, "ERROR", 0, 1,
			   "of that check: relative, or absolute below 1 (default: 1e-4)"),
		OPT_STRING(
			"activation", &activations, "NAME,...",
			"of a state dict's hidden Linear layers, one for all or one for each: relu, leaky_relu, tanh, sigmoid, silu or none"),
		OPT_NUMBER("slope", &hints.slope, "NUMBER", -1, 1,
			   "of its leaky ReLUs (default: 0.01, as in PyTorch)"),
		OPT_CHOICE("base-path", &base, base_path_names,
			   "a KAN's base activation (default: silu, as in the libraries)"),
		OPT_NUMBERS(
			"mult-arity", &arities, "N,...",
			"factors of pykan's product nodes, one for all or one for each (default: 2, as in pykan)"),
		OPT_STRING("order", &hints.order, "MODULE,...",
			   "a state dict's modules in the order that they run"),
		OPT_NUMBERS("input-offset", &request.in.offset, "LIST",
			    "the network sees (physical - offset) / scale"),
		OPT_NUMBERS("input-scale", &request.in.scale, "LIST",
			    "one number for all inputs, or one for each"),
		OPT_NUMBERS("output-offset", &request.out.offset, "LIST",
			    "physical = offset + scale * the network's output"),
		OPT_NUMBERS("output-scale", &request.out.scale, "LIST",
			    "one number for all outputs, or one for each"),
		OPT_FLAG("no-scaling", &request.no_scaling, "the network works in physical units"),
		OPT_NUMBERS("input-low", &request.in.low, "LIST",
			    "the least physical inputs that it was trained on"),
		OPT_NUMBERS("input-high", &request.in.high, "LIST", "the greatest"),
		OPT_JSON(&request.json),
		{}
	};

	source.path = cli_parse(argc, argv, "FILE", options).value[0];
	if (!request.output && !request.check)
		cli_usage_error("expected -o MODEL");
	if (request.no_scaling && (is_scaled(&request.in) || is_scaled(&request.out)))
		cli_usage_error("--no-scaling contradicts an offset or a scale");
	if (request.output &&
	    output_spares(request.output, source.path, request.plant, request.check))
		return -EINVAL;
	if (activations)
		parse_activations(&hints, activations);
	arity = parse_arities(&arities);
	hints.arity = arity;
	hints.arities = arities.count;
	hints.has_slope = !isnan(hints.slope);
	hints.has_base = base >= 0;
	hints.base = MAX(base, 0);
	return convert(&source, &request);
}

COMMAND(import, "import", "make a model of a network that PyTorch saved");
