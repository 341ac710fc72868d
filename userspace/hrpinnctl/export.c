// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/output.h"
#include "hrpinnctl/runner.h"
#include "runtime/handle.h"

enum format {
	FORMAT_KHRP,
	FORMAT_NATIVE,
	FORMAT_PROGRAM,
	FORMAT_PLANT,
	FORMATS
};

static const char *const format_names[] = { "khrp", "native", "program", "plant", NULL };
static const char *const extensions[FORMATS] = { ".khrp", ".safetensors", ".program", ".plant" };

static enum format format_of(const char *path)
{
	const char *extension = strrchr(path, '.');

	for (int i = 0; extension && i < FORMATS; i++)
		if (!strcasecmp(extension, extensions[i]))
			return i;
	cli_usage_error(
		"expected --format, or an output that ends in .khrp, .safetensors, .program or .plant");
}

static int export_program(const char *source, const struct runner_options *how, const char *path)
{
	struct runner *runner __autoclose = runner_open(source, how);

	if (!runner)
		return -EINVAL;
	return file_write(path, runner->handle->header, runner->info.size);
}

static int export_plant(const struct model *model, const char *source, const char *path)
{
	char *text __autofree = model->plant ? plant_text(model->plant) : NULL;

	if (!text)
		return fail(EINVAL, "%s is a bare network, with no plant to export", source);
	if (path)
		return file_write(path, text, strlen(text));
	for (char *rest = text; rest && *rest; putchar('\n')) {
		char *line = strsep(&rest, "\n");

		line[strlen(line) - (*line && line[strlen(line) - 1] == '\r')] = 0;
		while (line) {
			print_plain(stdout, strsep(&line, "\t"));
			if (line)
				putchar('\t');
		}
	}
	return 0;
}

static int export(int argc, char **argv)
{
	struct runner_options how = { .backend = BACKEND_USER };
	const char *path = NULL, *source;
	int format = FORMATS, ret;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &path, "FILE", "the file to write; a plant needs none"),
		OPT_CHOICE("format", &format, format_names,
			   "what to write (default: by the output's extension)"),
		OPT_COMPILE(&how),
		{}
	};
	struct model *model;

	source = cli_parse(argc, argv, "MODEL", options).value[0];
	if (!path && format != FORMAT_PLANT)
		cli_usage_error("expected --output");
	if (format == FORMATS)
		format = format_of(path);
	if (path && output_check(path, source))
		return -EINVAL;
	if (format == FORMAT_PROGRAM)
		return export_program(source, &how, path);
	if (how.layers_only || how.budget)
		cli_usage_error("--layers and --budget apply to --format program only");

	model = model_read(source);
	if (!model)
		return -EINVAL;
	if (format == FORMAT_PLANT)
		ret = export_plant(model, source, path);
	else if (format == FORMAT_KHRP)
		ret = model_write_khrp(model, path);
	else
		ret = model_write_native(model, path);
	model_free(model);
	return ret;
}

COMMAND(export, "export", "write a model in another format, or its program or plant");
