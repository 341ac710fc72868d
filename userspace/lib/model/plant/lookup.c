// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Lookup tables. Their rows, in the text or in a file, have one of three layouts:
 *
 *	a curve:	a list:		a grid, whose corner is not read:
 *	x0 f0		x0 y0 f00	.  y0  y1
 *	x1 f1		x0 y1 f01	x0 f00 f01
 *	...		...		x1 f10 f11
 */
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/hrpinn.h"
#include "model/plant/lookup_file.h"
#include "model/plant/parser.h"

#define MAX_FILE_SIZE (4 << 20)
#define KNOTS_PER_LINE 4

struct reader {
	struct parser *parser;
	const char *place;
	char *path; /* NULL for rows in the text */
	struct cells cells;

	double *knot[2], *value;
	int knots[2]; /* the second is 1 for a curve */
	int arguments;
};

#define CELL(reader, i, j) ((reader)->cells.at[(size_t)(i) * (reader)->cells.columns + (j)])
#define refuse(reader, format, ...)                                                         \
	parser_fail((reader)->parser, (reader)->place, "%s%s" format, (reader)->path ?: "", \
		    (reader)->path ? ": " : "", ##__VA_ARGS__)

/* The numbers of a table become constants, which do not count as terms of the equations. */
static void read_text(struct reader *reader)
{
	struct parser *parser = reader->parser;
	int room = parser->graph.limit - parser->graph.nodes;
	struct value rows;

	parser->graph.limit += 4 * PLANT_MAX_TABLE_VALUES -
			       MIN(parser->table_values * 4, 4 * PLANT_MAX_TABLE_VALUES);
	rows = parse_constants(parser);
	parser->graph.limit = parser->graph.nodes + room;
	if (rows.rank != RANK_MATRIX) {
		refuse(reader, "expected points such as [[0, 1], [2, 5]], found %s",
		       value_shape(rows).text);
		return;
	}
	reader->cells.rows = rows.rows;
	reader->cells.columns = rows.columns;
	reader->cells.at = NEW(double, value_size(rows));
	for (int i = 0; i < value_size(rows); i++)
		reader->cells.at[i] = parser->graph.node[value_at(parser, rows, i)].value;
}

static void read_file(struct reader *reader)
{
	struct parser *parser = reader->parser;
	const struct token name = parser->token;
	const char *slash = strrchr(parser->origin, '/');
	struct stat status;
	int folder;

	reader->place = name.start;
	parser_expect(parser, TOKEN_STRING, "a file's name in quotes");
	if (!parser->reads_files)
		refuse(reader, "a stored description holds its tables, and may name no file");
	if (parser->error)
		return;
	folder = slash && name.start[1] != '/' ? (int)(slash + 1 - parser->origin) : 0;
	reader->path = xasprintf("%.*s%.*s", folder, parser->origin,
				 (int)(name.end - name.start - 2), name.start + 1);
	if (stat(reader->path, &status))
		refuse(reader, "%s", strerror(errno));
	else if (!S_ISREG(status.st_mode) || status.st_size > MAX_FILE_SIZE ||
		 !strcmp(reader->path, "-"))
		refuse(reader, "expected a plain file of at most %d MiB", MAX_FILE_SIZE >> 20);
	if (!parser_spend(parser, parser->error ? 0 : status.st_size / 8))
		return;
	if (lookup_read_file(reader->path, &reader->cells))
		parser_fail(parser, reader->place, "%s", hrpinn_error());
	*APPEND(parser->plant->file, parser->plant->files) = xstrdup(reader->path);
}

static void allocate(struct reader *reader, int arguments, int first, int second)
{
	reader->arguments = arguments;
	reader->knots[0] = first;
	reader->knots[1] = second;
	reader->knot[0] = reader->knot[0] ?: NEW(double, first);
	reader->knot[1] = reader->knot[1] ?: NEW(double, second);
	reader->value = NEW(double, (size_t)first *second);
}

static void take_curve(struct reader *reader)
{
	allocate(reader, 1, reader->cells.rows, 1);
	for (int i = 0; i < reader->cells.rows; i++) {
		reader->knot[0][i] = CELL(reader, i, 0);
		reader->value[i] = CELL(reader, i, 1);
	}
}

static void take_grid(struct reader *reader)
{
	allocate(reader, 2, reader->cells.rows - 1, reader->cells.columns - 1);
	memcpy(reader->knot[1], &CELL(reader, 0, 1), reader->knots[1] * sizeof(double));
	for (int i = 0; i < reader->knots[0]; i++) {
		reader->knot[0][i] = CELL(reader, i + 1, 0);
		memcpy(reader->value + (size_t)i * reader->knots[1], &CELL(reader, i + 1, 1),
		       reader->knots[1] * sizeof(double));
	}
}

/* The different numbers of @column from row @first on, sorted. The caller frees them. */
static double *distinct(const struct reader *reader, int column, int first, int *count)
{
	double *sorted = NEW(double, reader->cells.rows);

	for (int i = first; i < reader->cells.rows; i++)
		sorted[i - first] = CELL(reader, i, column);
	sort_doubles(sorted, reader->cells.rows - first);
	*count = 0;
	for (int i = 0; i < reader->cells.rows - first; i++)
		if (!i || sorted[i] != sorted[*count - 1])
			sorted[(*count)++] = sorted[i];
	return sorted;
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void take_list(struct reader *reader)
{
	bool *seen __autofree = NEW(bool, reader->cells.rows);
	int count[2];

	for (int k = 0; k < 2; k++)
		reader->knot[k] = distinct(reader, k, 0, &count[k]);
	if ((long)count[0] * count[1] != reader->cells.rows) {
		refuse(reader,
		       "rows of x, y and a value must fill a grid; found %d rows for %d by %d points",
		       reader->cells.rows, count[0], count[1]);
		return;
	}
	allocate(reader, 2, count[0], count[1]);
	for (int i = 0; i < reader->cells.rows; i++) {
		size_t at = 0;

		for (int k = 0; k < 2; k++) {
			const double *knot = bsearch(&CELL(reader, i, k), reader->knot[k], count[k],
						     sizeof(double), compare_doubles);

			at = at * count[k] + (knot - reader->knot[k]);
		}
		if (seen[at])
			refuse(reader, "the point %g, %g is given twice", CELL(reader, i, 0),
			       CELL(reader, i, 1));
		seen[at] = true;
		reader->value[at] = CELL(reader, i, 2);
	}
}

/* A grid of two columns has three numbers in a row too, but repeats no x. */
static bool is_list(const struct reader *reader)
{
	int count;

	if (reader->cells.columns != 3)
		return false;
	free(distinct(reader, 0, 1, &count));
	return reader->cells.named || count < reader->cells.rows - 1;
}

static void check_knots(struct reader *reader)
{
	for (int k = 0; k < reader->arguments; k++) {
		const double *knot = reader->knot[k];

		if (reader->knots[k] < 2)
			refuse(reader, "a table needs two points or more for each argument");
		for (int i = 1; i < reader->knots[k]; i++)
			if (!(knot[i] > knot[i - 1]) || !isnormal(1 / (knot[i] - knot[i - 1])))
				refuse(reader,
				       "a table's points must be sorted in increasing order, but %s follows %s",
				       number_text(knot[i]).text, number_text(knot[i - 1]).text);
	}
}

static void interpret(struct reader *reader)
{
	struct parser *parser = reader->parser;

	if (reader->cells.columns == 2)
		take_curve(reader);
	else if (is_list(reader))
		take_list(reader);
	else if (reader->cells.columns > 2 && !reader->cells.named)
		take_grid(reader);
	else
		refuse(reader,
		       "found %d column%s; expected x and a value, or x, y and a value, or a grid",
		       reader->cells.columns, reader->cells.columns == 1 ? "" : "s");
	check_knots(reader);
	parser->table_values += reader->knots[0] * reader->knots[1];
	if (parser->table_values > PLANT_MAX_TABLE_VALUES)
		refuse(reader, "a plant's tables have at most %d values", PLANT_MAX_TABLE_VALUES);
}

/* The table as a description spells it, with a '?' for each value if it is @trainable. */
static char *spell(const struct reader *reader, bool trainable)
{
	const double *value = reader->value;
	bool grid = reader->arguments == 2;
	char *text;
	size_t size;
	FILE *stream = must_have(open_memstream(&text, &size));

	fputs(grid ? "= [[0" : "= [", stream);
	for (int j = 0; grid && j < reader->knots[1]; j++)
		fprintf(stream, ", %s", number_text(reader->knot[1][j]).text);
	fputs(grid ? "]" : "", stream);
	for (int i = 0; i < reader->knots[0]; i++) {
		if (grid || i)
			fputs(grid || i % KNOTS_PER_LINE == 0 ? ",\n    " : ", ", stream);
		fprintf(stream, "[%s", number_text(reader->knot[0][i]).text);
		for (int j = 0; j < reader->knots[1]; j++, value++)
			fprintf(stream, ", %s", trainable ? "?" : number_text(*value).text);
		fputc(']', stream);
	}
	fputc(']', stream);
	fclose(stream);
	return must_have(text);
}

/* Each interval's rise in @value, or 1 if that is NULL, over its width. */
static int add_slopes(struct graph *graph, const double *knot, const double *value, int count)
{
	double *slope __autofree = NEW(double, count - 1);

	for (int i = 0; i < count - 1; i++)
		slope[i] = (value ? value[i + 1] - value[i] : 1) / (knot[i + 1] - knot[i]);
	return graph_array(graph, slope, count - 1, -1);
}

static struct lookup *make_lookup(const struct reader *reader, int parameter)
{
	struct graph *graph = &reader->parser->graph;
	struct lookup *lookup = NEW(struct lookup, 1);

	lookup->arguments = reader->arguments;
	lookup->values =
		graph_array(graph, reader->value, reader->knots[0] * reader->knots[1], parameter);
	lookup->slopes = -1;
	if (reader->arguments == 1 && parameter < 0)
		lookup->slopes =
			add_slopes(graph, reader->knot[0], reader->value, reader->knots[0]);
	for (int k = 0; k < reader->arguments; k++) {
		lookup->knots[k] = graph_array(graph, reader->knot[k], reader->knots[k], -1);
		if (lookup->slopes < 0)
			lookup->reciprocal_widths[k] =
				add_slopes(graph, reader->knot[k], NULL, reader->knots[k]);
	}
	return lookup;
}

static void add_parameters(const struct reader *reader, const struct token *name,
			   const struct qualifiers *qualifiers)
{
	struct parser *parser = reader->parser;
	struct value values = value_create(parser, RANK_NUMBER + reader->arguments,
					   reader->knots[0], reader->knots[1]);
	int first = parser->plant->parameters;

	for (int i = 0; i < value_size(values); i++)
		value_set(parser, values, i, graph_constant(&parser->graph, reader->value[i]));
	parser_add_parameters(parser, name, reader->place, values, qualifiers);
	for (int i = first; i < parser->plant->parameters; i++)
		parser->plant->parameter[i].in_table = true;
}

static void declare_table(const struct reader *reader, const struct token *name, const char *start)
{
	struct parser *parser = reader->parser;
	struct plant *plant = parser->plant;
	struct plant_source source = { .start = start - plant->text,
				       .end = parser->consumed - plant->text,
				       .first = plant->parameters,
				       .stale = reader->path };
	const char *words = parser->token.start;
	struct qualifiers qualifiers = {};
	struct symbol *symbol;

	parse_qualifiers(parser, &qualifiers);
	if (qualifiers.tunable || (qualifiers.bounds && !qualifiers.trainable))
		parser_fail(parser, words,
			    "a table may be trainable, and then have bounds; no more");
	if (qualifiers.trainable)
		add_parameters(reader, name, &qualifiers);
	symbol = parser_declare(parser, name, (struct value){});
	if (!symbol)
		return;
	symbol->lookup = make_lookup(reader, qualifiers.trainable ? source.first : -1);
	source.count = plant->parameters - source.first;
	source.pattern = spell(reader, qualifiers.trainable);
	*APPEND(plant->source, plant->sources) = source;
}

void parse_table(struct parser *parser)
{
	const struct token name = parse_new_name(parser);
	const char *start = parser->token.start;
	struct reader reader = { .parser = parser };

	if (parser_accept_word(parser, "from")) {
		read_file(&reader);
	} else {
		parser_expect(parser, '=', "'=' and points, or 'from' and a file");
		reader.place = parser->token.start;
		read_text(&reader);
	}
	if (!parser->error)
		interpret(&reader);
	if (!parser->error)
		declare_table(&reader, &name, start);
	free(reader.path);
	free(reader.cells.at);
	free(reader.knot[0]);
	free(reader.knot[1]);
	free(reader.value);
}

static int element(struct graph *graph, int array, int index)
{
	return graph_node(graph, (struct expr){ .kind = EXPR_ELEMENT, .a = index, .index = array });
}

/* Gives the interval of @x, and sets *@offset to how far into it @x lies, held at the ends. */
static int locate(struct graph *graph, int array, int x, int *offset)
{
	const struct graph_array knots = graph->array[array];
	int interval = GRAPH_ZERO;

	if (knots.count > 2)
		interval = graph_node(
			graph, (struct expr){ .kind = EXPR_INTERVAL, .a = x, .index = array });
	x = graph_binary(graph, EXPR_MAX, graph_constant(graph, knots.value[0]), x);
	x = graph_binary(graph, EXPR_MIN, graph_constant(graph, knots.value[knots.count - 1]), x);
	*offset = graph_sub(graph, x, element(graph, array, interval));
	return interval;
}

/* Between the values at @index and the next. */
static int along_row(struct graph *graph, const struct lookup *lookup, int index, int share)
{
	int first = element(graph, lookup->values, index);

	return graph_blend(graph, first,
			   element(graph, lookup->values, graph_add(graph, index, GRAPH_ONE)),
			   share);
}

int lookup_emit(struct graph *graph, const struct lookup *lookup, const int *x)
{
	int interval[2] = {}, share[2] = {}, offset, index, row, first;

	for (int k = 0; k < lookup->arguments; k++) {
		interval[k] = locate(graph, lookup->knots[k], x[k], &offset);
		if (lookup->slopes >= 0) {
			offset = graph_mul(graph, offset,
					   element(graph, lookup->slopes, interval[k]));
			return graph_add(graph, offset,
					 element(graph, lookup->values, interval[k]));
		}
		share[k] = graph_mul(graph, offset,
				     element(graph, lookup->reciprocal_widths[k], interval[k]));
	}
	if (lookup->arguments == 1)
		return along_row(graph, lookup, interval[0], share[0]);
	row = graph_constant(graph, graph->array[lookup->knots[1]].count);
	index = graph_add(graph, graph_mul(graph, row, interval[0]), interval[1]);
	first = along_row(graph, lookup, index, share[1]);
	return graph_blend(graph, first,
			   along_row(graph, lookup, graph_add(graph, index, row), share[1]),
			   share[0]);
}
