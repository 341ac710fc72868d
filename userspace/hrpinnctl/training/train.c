// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/training/outcome.h"
#include "hrpinnctl/training/scoring.h"
#include "hrpinnctl/training/shape.h"
#include "support/output.h"

/* By enum hrpinn_window_start. */
static const char *const start_names[] = { "auto", "measured", "estimated", NULL };
static const char *const optimiser_names[] = { "lm", "adam", NULL };

struct request {
	struct recording_options reading;
	struct shape_options shape;
	struct hrpinn_train_options train;
	struct strings validate;
	const char *output, *init, *state;
	double share, stiffness;
	long seed, iterations, window, batch, grid_updates, threads;
	int optimiser, start;
	bool teacher_forcing, json;
};

static struct strings parse(struct request *r, int argc, char **argv)
{
	struct hrpinn_train_options *t = &r->train;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &r->output, "MODEL", "the file to write"),
		SHAPE_OPTIONS(&r->shape, "kan", "8"),
		OPT_FLAG("physics-only", &t->physics_only, "fit the parameters, without a network"),
		OPT_STRING("init", &r->init, "MODEL", "go on from this model's network"),
		RECORDING_OPTIONS(&r->reading),
		OPT_NUMBER("validation", &r->share, "SHARE", 0, 0.9,
			   "of the samples, at the end, that is held out (default 0.2)"),
		OPT_STRINGS("validate", &r->validate, "FILE", "hold out all of this file instead"),
		OPT_STRING("state", &r->state, "LIST",
			   "each trajectory's first state, kept unless the data contradict it"),
		OPT_INTEGER("window", &r->window, "STEPS", 1, HRPINN_MAX_WINDOW,
			    "simulated from each start (default: as many as help)"),
		OPT_FLAG("teacher-forcing", &r->teacher_forcing, "the same as --window 1"),
		OPT_CHOICE("start", &r->start, start_names, "of each window (default auto)"),
		OPT_CHOICE("optimiser", &r->optimiser, optimiser_names,
			   "of the network (default lm)"),
		OPT_INTEGER("iterations", &r->iterations, "N", 1, 1000000,
			    "at most, in each stage (default 60, or 100 epochs of Adam)"),
		OPT_NUMBER("rate", &t->rate, "RATE", 1e-9, 10,
			   "Adam's first (default 0.01, or 0.001 beside the polynomial)"),
		OPT_INTEGER("batch", &r->batch, "N", 1, 1000000,
			    "Adam's windows a step (default 32)"),
		OPT_FLAG("no-surrogate", &t->no_surrogate, "fit no polynomial before the network"),
		OPT_FLAG("no-guide", &t->no_surrogate, "the same"),
		OPT_NUMBER("stiffness", &r->stiffness, "FACTOR", 0, 1e12,
			   "of the prior that keeps weights small (default 1)"),
		OPT_NUMBER("l1", &t->l1, "WEIGHT", 0, 1e6, "penalise the edges' sizes"),
		OPT_NUMBER("edge-entropy", &t->edge_entropy, "WEIGHT", 0, 1e6,
			   "penalise the entropy of those sizes"),
		OPT_INTEGER("grid-updates", &r->grid_updates, "N", 0, 1000000,
			    "move a KAN's knots every N iterations (default never)"),
		OPT_NUMBER("curriculum", &t->curriculum, "SIGMA", 0, 10, "ER-KAN's input noise"),
		OPT_NUMBER("entropy", &t->entropy, "WEIGHT", 0, 1e6, "ER-KAN's penalty"),
		OPT_INTEGER("seed", &r->seed, "N", 0, UINT32_MAX,
			    "of the first weights (default 0)"),
		OPT_INTEGER("threads", &r->threads, "N", 1, 1024, "default: one for each core"),
		OPT_JSON(&r->json),
		{}
	};
	struct strings words = cli_parse(argc, argv, "PLANT DATA.csv...", options);

	if (!r->output)
		cli_usage_error("expected -o MODEL");
	if (r->teacher_forcing && r->window > 1)
		cli_usage_error("--teacher-forcing means --window 1");
	t->network = shape_network(&r->shape);
	t->validation_share = r->share ?: -1;
	t->window = r->teacher_forcing ? 1 : r->window;
	t->start = r->start;
	t->iterations = r->iterations;
	t->batch = r->batch;
	t->grid_updates = r->grid_updates;
	t->threads = r->threads;
	t->seed = r->seed;
	t->stiffness = r->stiffness ?: -1;
	t->adam = r->optimiser;
	return words;
}

static int guard(const struct request *r, struct strings words)
{
	return output_guard_all(r->output, OUTPUT_MODEL, words.value, words.count) ?:
		       output_guard_all(r->output, OUTPUT_MODEL, r->validate.value, r->validate.count) ?:
		       output_guard(r->output, OUTPUT_MODEL, r->init);
}

static int train_on(struct request *r, const struct hrpinn_model *model, struct strings files)
{
	struct recording_options whole = r->reading;
	struct hrpinn_dataset *data, *validation = NULL;
	struct hrpinn_trained trained;
	int ret = -EINVAL;

	r->reading.other_files = r->validate;
	whole.other_files = files;
	whole.rows.count = 0;
	data = recordings_open(model, files, &r->reading);
	if (data && r->validate.count)
		validation = recordings_open(model, r->validate, &whole);
	if (data && (validation || !r->validate.count)) {
		r->train.validation = validation;
		cli_catch_interrupts();
		ret = hrpinn_train(model, data, &r->train, &outcome_reporter, &trained);
		ret = outcome_deliver(ret, &trained, r->output, r->json);
	}
	hrpinn_dataset_free(data);
	hrpinn_dataset_free(validation);
	return ret;
}

static int train(int argc, char **argv)
{
	struct request r = { .shape = SHAPE_DEFAULTS, .share = 0.2, .stiffness = 1 };
	struct strings words = parse(&r, argc, argv);
	struct hrpinn_model *model __autofree_model =
		scoring_read_model(words.value[0], &r.reading);
	struct hrpinn_model *init __autofree_model = model && r.init ? hrpinn_model_read(r.init) :
								       NULL;
	double *state __autofree = model ? scoring_parse_state(model, r.state) : NULL;

	if (!model || (r.init && !init))
		return -EINVAL;
	r.train.init = init;
	r.train.state = state;
	return guard(&r, words) ?:
		       train_on(&r, model, (struct strings){ words.value + 1, words.count - 1 });
}

COMMAND(train, "train", "fit a plant's residual and parameters to recordings");
