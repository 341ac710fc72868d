// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/output.h"
#include "hrpinnctl/common/control.h"

#define MAX_FORMATS 16

static int format_of(const char *path)
{
	const char *ending = strrchr(path, '.') ?: "", *extension;
	char known[128], *end = known;

	for (int i = 0; hrpinn_export_format(i, &extension); i++) {
		if (!strcasecmp(ending, extension))
			return i;
		if (!memmem(known, end - known, extension, strlen(extension)))
			end = stpcpy(stpcpy(end, i ? ", " : ""), extension);
	}
	cli_usage_error("expected --format, or an output that ends in one of %s", known);
}

/* A description's comments are the user's text, so only its tabs and line ends act on a terminal. */
static int print_plant(const struct hrpinn_model *model)
{
	char *text __autofree = hrpinn_model_description(model);

	for (char *rest = text; rest && *rest; putchar('\n')) {
		char *line = strsep(&rest, "\n");

		line[strlen(line) - (*line && line[strlen(line) - 1] == '\r')] = 0;
		while (line) {
			print_plain(stdout, strsep(&line, "\t"));
			if (line)
				putchar('\t');
		}
	}
	return text ? 0 : -EINVAL;
}

/* The source may be compiled already, as a program that the kernel keeps is. */
static int export_program(const char *source, const struct source_options *how,
			  const struct control_options *control, const char *path)
{
	struct hrpinn_runner *runner __autoclose = control_open(source, how, control);

	return runner ? hrpinn_runner_save(runner, path) : -EINVAL;
}

static int export(int argc, char **argv)
{
	struct source_options how = { .runner.backend = HRPINN_RUN_USER };
	const char *path = NULL, *formats[MAX_FORMATS + 1] = {}, *source, *format;
	struct hrpinn_model *model __autofree_model = NULL;
	struct control_options control = {};
	int chosen = -1;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &path, "FILE", "the file to write; a plant needs none"),
		OPT_CHOICE("format", &chosen, formats,
			   "what to write (default: by the output's extension)"),
		OPT_SET(&how),
		OPT_JACOBIANS(&control),
		OPT_CONTROLLER(&control),
		OPT_COMPILE(&how),
		{}
	};

	for (int i = 0; i < MAX_FORMATS; i++)
		formats[i] = hrpinn_export_format(i, NULL);
	source = cli_parse(argc, argv, "MODEL", options).value[0];
	if (!path && (chosen < 0 || strcmp(formats[chosen], "plant") != 0))
		cli_usage_error("expected --output");
	format = formats[chosen < 0 ? format_of(path) : chosen];
	if (output_guard(path, OUTPUT_KINDS, source, control.controller))
		return -EINVAL;
	if (!strcmp(format, "program"))
		return export_program(source, &how, &control, path);

	model = control_read(source, &how, &control);
	if (!model)
		return -EINVAL;
	return path ? hrpinn_model_export(model, path, format, &how.runner.compile) :
		      print_plant(model);
}

COMMAND(export, "export", "write a model in another format, or its program or plant");
