// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "studies/commands/frame.h"
#include "support/output.h"
#include "support/plot/plot.h"
#include "support/table/writer.h"

#define MAX_PANEL_COLUMNS 3

static bool show_progress(const struct study *study, size_t done, size_t total)
{
	/* A batch job's log gets a line for each tenth. */
	if (!isatty(STDERR_FILENO) && done * 10 / total != (done - 1) * 10 / total)
		cli_note("study %s: %zu of %zu jobs done", study->name, done, total);
	cli_progress((double)done / (double)total, "study %s: %zu of %zu jobs", study->name, done,
		     total);
	return !cli_interrupted();
}

static void write_cell(struct table_writer *out, const json_t *cell)
{
	if (json_is_number(cell))
		table_put_double(out, json_number_value(cell));
	else if (json_is_boolean(cell))
		table_put_text(out, json_is_true(cell) ? "yes" : "no");
	else
		table_put_text(out, json_string_value(cell) ?: "");
}

static int write_csv(json_t *table, const char *path)
{
	json_t *first = json_array_get(table, 0), *row, *cell;
	struct table_writer out;
	const char *key;
	size_t line;

	table_writer_to_file(&out, path);
	json_object_foreach(first, key, cell)
		table_put_text(&out, key);
	table_end_row(&out);
	json_array_foreach(table, line, row) {
		json_object_foreach(first, key, cell)
			write_cell(&out, json_object_get(row, key));
		table_end_row(&out);
	}
	return table_writer_finish(&out);
}

static json_t *list_runs(const struct study_results *results)
{
	json_t *table = json_array();

	for (size_t index = 0; index < results->jobs; index++) {
		struct study_job job = study_job(results, index);
		json_t *row = study_row(results, job.level);

		json_object_set_new(row, "seed", json_integer(job.seed));
		for (int m = 0; m < results->measures; m++)
			json_object_set_new(row, results->study->measures[m],
					    report_number(
						    results->value[index * results->measures + m]));
		json_array_append_new(table, row);
	}
	return table;
}

/* No column reads as null in every row, so it makes one group of them all. */
static json_t *cell_of(json_t *row, const char *column)
{
	return (column ? json_object_get(row, column) : NULL) ?: json_null();
}

static size_t place_of(json_t *values, json_t *value)
{
	size_t place = 0;

	while (place < json_array_size(values) && !json_equal(json_array_get(values, place), value))
		place++;
	return place;
}

static json_t *distinct(json_t *table, const char *column)
{
	json_t *values = json_array(), *row;
	size_t i;

	json_array_foreach(table, i, row)
		if (place_of(values, cell_of(row, column)) == json_array_size(values))
			json_array_append(values, cell_of(row, column));
	return values;
}

static char *label_of(const char *column, json_t *value)
{
	if (json_is_number(value))
		return xasprintf("%s = %g", column, json_number_value(value));
	return json_is_string(value) ? xstrdup(json_string_value(value)) : NULL;
}

static double number_of(json_t *cell)
{
	return json_is_number(cell) ? json_number_value(cell) : NAN;
}

struct drawing {
	const struct study_figure *figure;
	struct plot *plot;
	json_t *table, *xs, *series;
	bool named; /* x holds text */
};

static void draw_series(const struct drawing *drawing, json_t *panel, json_t *series)
{
	const struct study_figure *figure = drawing->figure;
	double *x __autofree = NEW(double, json_array_size(drawing->table));
	double *y __autofree = NEW(double, json_array_size(drawing->table));
	char *label __autofree = label_of(figure->series, series);
	size_t count = 0, i;
	json_t *row;

	json_array_foreach(drawing->table, i, row) {
		json_t *at = cell_of(row, figure->x);

		if (!json_equal(cell_of(row, figure->panel), panel) ||
		    !json_equal(cell_of(row, figure->series), series))
			continue;
		x[count] = drawing->named ? (double)place_of(drawing->xs, at) : number_of(at);
		y[count++] = number_of(cell_of(row, figure->y));
	}
	plot_series(drawing->plot,
		    drawing->named || figure->scatter ? PLOT_POINTS : PLOT_LINE_POINTS, label, x, y,
		    count);
}

static void draw_panel(const struct drawing *drawing, json_t *panel)
{
	const struct study_figure *figure = drawing->figure;
	const char **names __autofree = NEW(const char *, json_array_size(drawing->xs));
	char *title __autofree = label_of(figure->panel, panel);
	json_t *value;
	size_t i;

	plot_panel(drawing->plot, &(struct plot_panel){
					  .title = title,
					  .x = { .label = figure->x, .log = figure->log_x },
					  .y = { .label = figure->y, .log = figure->log_y },
				  });
	json_array_foreach(drawing->xs, i, value)
		names[i] = json_string_value(value);
	if (drawing->named)
		plot_ticks(drawing->plot, names, json_array_size(drawing->xs));
	json_array_foreach(drawing->series, i, value)
		draw_series(drawing, panel, value);
}

static int write_figure(json_t *table, const struct study_figure *figure, const char *path)
{
	json_t *panels = distinct(table, figure->panel), *panel;
	struct drawing drawing = {
		.figure = figure,
		.plot = plot_create(figure->title, MIN(json_array_size(panels), MAX_PANEL_COLUMNS)),
		.table = table,
		.xs = distinct(table, figure->x),
		.series = distinct(table, figure->series),
		.named = json_is_string(cell_of(json_array_get(table, 0), figure->x)),
	};
	size_t i;
	int ret;

	json_array_foreach(panels, i, panel)
		draw_panel(&drawing, panel);
	ret = plot_write(drawing.plot, path);
	plot_free(drawing.plot);
	json_decref(drawing.xs);
	json_decref(drawing.series);
	json_decref(panels);
	return ret;
}

/* The directory itself is made with the first job. */
static int guard_files(const char *stem, const char *input)
{
	static const char *const endings[] = { ".csv", "-runs.csv", ".svg" };
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(endings) && !ret; i++) {
		char *path __autofree = xasprintf("%s%s", stem, endings[i]);

		if (!access(path, F_OK))
			ret = output_guard(path, i < 2 ? OUTPUT_TABLE : OUTPUT_PICTURE, input);
	}
	return ret;
}

static int write_files(const struct study_results *results, json_t *table,
		       const struct study_figure *figure, const char *stem)
{
	char *summary __autofree = xasprintf("%s.csv", stem);
	char *each __autofree = xasprintf("%s-runs.csv", stem);
	char *picture __autofree = xasprintf("%s.svg", stem);
	json_t *runs = list_runs(results);
	int ret = write_csv(table, summary)	?:
			  write_csv(runs, each) ?:
						  write_figure(table, figure, picture);

	json_decref(runs);
	if (!ret)
		cli_note("wrote %s, %s and %s", summary, each, picture);
	return ret;
}

int study_command(const struct study *study, const struct study_options *options,
		  study_table_fn *tabulate, const struct study_figure *figure)
{
	char *stem __autofree = xasprintf("%s/%s", options->directory, study->name);
	bool part = options->only_seed >= 0;
	struct study_plan plan = {
		.directory = options->directory,
		.first_seed = part ? options->only_seed : options->first_seed,
		.seeds = part ? 1 : options->seeds,
		.threads = (int)options->threads,
		.progress = show_progress,
	};
	struct study_results results;
	json_t *table;
	int ret;

	cli_catch_interrupts();
	ret = guard_files(stem, options->input) ?: study_run(study, &plan, &results);
	cli_progress_end();
	if (ret)
		return ret;
	if (results.resumed)
		cli_note("%zu of %zu jobs were already done in %s", results.resumed, results.jobs,
			 options->directory);

	table = tabulate(&results);
	report_print(stdout, json_incref(table), options->json);
	fflush(stdout); /* or a log of both streams has the next note in mid-table */
	if (!part)
		ret = write_files(&results, table, figure, stem);
	json_decref(table);
	study_release(&results);
	return ret;
}

static int find_level(const char *option, const char *word, const char *const *all, int known)
{
	int place = name_index(word, all);

	if (place >= 0)
		return place;
	cli_usage_error("--%s: found \"%s\"; expected a name such as \"%s\"", option, word,
			nearest_name(word, all, known));
}

struct study_factor study_choose(const char *name, const char *option, const char *list,
				 const char *const *all, int *index)
{
	/* Like the options that they come from, the lists last until the process ends. */
	static const char ***kept;
	static size_t kept_count;
	struct study_factor factor = { .name = name };
	const char **names;
	char *copy __autofree = list ? xstrdup(list) : NULL;
	char *rest = copy;
	int known = 0;

	while (all[known])
		known++;
	names = NEW(const char *, known);
	*APPEND(kept, kept_count) = names;
	factor.names = names;
	while (list ? !!rest : factor.count < known) {
		int place = list ? find_level(option, strsep(&rest, ","), all, known) :
				   factor.count;

		for (int k = 0; k < factor.count; k++)
			if (index[k] == place)
				cli_usage_error("--%s: found \"%s\" twice; expected each name once",
						option, all[place]);
		names[factor.count] = all[place];
		index[factor.count++] = place;
	}
	return factor;
}
