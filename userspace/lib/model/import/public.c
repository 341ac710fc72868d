// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinn_import.h: tries the readings that a file allows, and keeps the one that the check likes best. */
#include <math.h>

#include "model/import/check.h"
#include "model/public.h"
#include "support/entry.h"

#define USUAL_TOLERANCE 1e-4
#define MAX_ATTEMPTS 512
#define CLEARLY_BETTER 0.5 /* between readings that differ only by rounding, the first stays */

struct reading {
	struct model *model;
	struct import import; /* as the attempt left it */
	struct miss miss;
};

static void reading_release(struct reading *reading)
{
	model_free(reading->model);
	json_decref(reading->import.report);
}

/* Makes the next reading, and keeps it as the @best if it is. */
static int attempt(struct import *import, const void *data, size_t size, struct check *check,
		   const struct hrpinn_progress *progress, struct reading *best)
{
	double bar = best->model ? CLEARLY_BETTER * best->miss.error : INFINITY;
	struct reading next = {};
	int ret;

	import->report = json_object();
	next.model = import_parse(import, data, size);
	next.import = *import;
	ret = next.model ? import_name_ports(import, next.model) : -EINVAL;
	if (!ret && import->guesses && !check->size)
		ret = check_load(check, import->options, next.model);
	if (!ret && import->guesses)
		ret = check_run(check, next.model, import->library, bar, progress, &next.miss);
	if (!ret && (!best->model || next.miss.error < bar)) {
		reading_release(best);
		*best = next;
		return 0;
	}
	reading_release(&next);
	/* Another answer may suit the file better than one that does not fit it at all. */
	return !next.model && import->questions ? 0 : ret;
}

static char *describe(const struct reading *reading, const struct check *check)
{
	static const char *const defaults[] = {
		"SiLU base paths (--base-path)",   "products of two (--mult-arity)",
		"a leaky slope of 0.01 (--slope)", "norms with eps 1e-5 (--epsilon)",
		"an ELU's alpha of 1 (--slope)",
	};
	const struct net *net = reading->model->net;
	json_t *list = json_array(), *report;
	char shape[512];

	for (size_t k = 0; k < ARRAY_SIZE(defaults); k++)
		if (reading->import.defaults >> k & 1)
			json_array_append_new(list, json_string(defaults[k]));
	net_describe(net, shape, sizeof(shape));
	report = json_pack("{ss ss sI so}", "library", reading->import.library ?: "hrpinn",
			   "network", shape, "parameters", (json_int_t)net->weights,
			   "library_defaults", list);
	json_object_update(report, reading->import.report);
	if (check->rows)
		json_object_update_new(report,
				       json_pack("{sI sf}", "checked_rows", (json_int_t)check->rows,
						 "worst_error", reading->miss.error));
	return json_spell(report);
}

int hrpinn_import_validate(const struct hrpinn_import_options *options)
{
	LIBRARY_ENTRY(-ENOMEM);

	return import_prepare(&(struct import){ .options = options });
}

struct hrpinn_model *hrpinn_import_parse(const void *data, size_t size, const char *origin,
					 const struct hrpinn_import_options *options, char **report,
					 const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(NULL);
	struct import import = { .options = options ?: &(struct hrpinn_import_options){},
				 .path = origin ?: "the network" };
	double tolerance = import.options->tolerance ?: USUAL_TOLERANCE;
	struct hrpinn_model *model = NULL;
	int ret = import_prepare(&import);
	struct reading best = {};
	struct check check = {};

	import.guesses = import.options->check || import.options->check_rows;
	for (int n = 0; !ret && n < MAX_ATTEMPTS && (!n || import_next_answers(&import)); n++)
		ret = attempt(&import, data, size, &check, progress, &best);
	if (!ret && best.model && best.miss.error > tolerance)
		ret = check_refuse(&check, &best.miss, tolerance);
	if (!ret && best.model && !import_scale_ports(&best.import, best.model)) {
		if (report)
			*report = describe(&best, &check);
		model = model_wrap(best.model, import.path);
		best.model = NULL;
	}
	ret = errno;
	reading_release(&best);
	check_release(&check);
	errno = ret;
	return model;
}

struct hrpinn_model *hrpinn_import(const char *path, const struct hrpinn_import_options *options,
				   char **report, const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(NULL);
	size_t size;
	void *data __autofree = file_read(path, MODEL_MAX_FILE_SIZE, &size);

	return data ? hrpinn_import_parse(data, size, path, options, report, progress) : NULL;
}
