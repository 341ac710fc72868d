// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/selftest/selftest.h"

#define MOST_STRETCH 16

#define BUILT_IN(X)                          \
	X(pendulum, ".plant")                \
	X(quadrotor, ".plant")               \
	X(duffing_mlp_small, ".safetensors") \
	X(duffing_kan_small, ".safetensors") \
	X(duffing_mlp_large, ".safetensors") \
	X(silverbox, ".safetensors")

#define EMBED(name, type) #name "_from: .incbin \"models/" #name type "\"\n" #name "_to:\n"
#define DECLARE(name, type) , name##_from[], name##_to[]
#define ENTRY(name, type) { #name, name##_from, name##_to },

__asm__(".pushsection .rodata\nmodels_from:\n" BUILT_IN(EMBED) ".popsection");
extern __attribute__((visibility("hidden"))) const char models_from[] BUILT_IN(DECLARE);

static int adopt(struct subject *subject, const char *name, struct hrpinn_runner *runner)
{
	const struct hrpinn_info *info;

	*subject = (struct subject){ .name = name, .user = runner };
	if (!runner || source_need_states(runner))
		return -EINVAL;
	info = hrpinn_runner_info(runner);
	subject->start = NEW(double, info->states);
	subject->inputs = NEW(double, info->inputs);
	hrpinn_runner_typical_state(runner, subject->start);
	for (unsigned int i = 0; i < info->inputs; i++) {
		double low, high;

		hrpinn_runner_typical_range(runner, info->states + i, &low, &high);
		subject->inputs[i] = low + 0.6 * (high - low);
	}
	if (!hrpinn_kernel_available())
		return 0;
	subject->kernel = hrpinn_runner_reopen(runner, HRPINN_RUN_KERNEL);
	return subject->kernel ? 0 : -EINVAL;
}

static const struct hrpinn_runner_options in_process = { .backend = HRPINN_RUN_USER };

int subject_from_text(struct subject *subject, const char *name, const void *text, size_t size)
{
	struct hrpinn_model *model __autofree_model = hrpinn_model_parse(text, size, name);

	return adopt(subject, name, model ? hrpinn_runner_create(model, &in_process) : NULL);
}

int subjects_open(struct selftest *test, struct strings paths)
{
	static const struct {
		const char *name, *from, *to;
	} models[] = { BUILT_IN(ENTRY) };
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(models) + paths.count && !ret; i++) {
		struct subject *subject = APPEND(test->subject, test->subjects);
		const char *path = i < ARRAY_SIZE(models) ? NULL :
							    paths.value[i - ARRAY_SIZE(models)];

		ret = path ? adopt(subject, path, hrpinn_runner_open(path, &in_process)) :
			     subject_from_text(subject, models[i].name, models[i].from,
					       models[i].to - models[i].from);
	}
	return ret;
}

void subject_release(struct subject *subject)
{
	hrpinn_runner_close(subject->user);
	hrpinn_runner_close(subject->kernel);
	free(subject->start);
	free(subject->inputs);
}

int subject_roll(const struct subject *subject, struct hrpinn_runner *runner, uint64_t steps,
		 double *state, double *rows, struct hrpinn_result *result)
{
	const struct hrpinn_rollout_double rollout = {
		.state = state,
		.steps = steps,
		.inputs = subject->inputs,
		.input_rows = 1,
		.rows = rows,
		.every = !!rows,
		.flags = result && runner == subject->kernel ? HRPINN_COUNT_CYCLES : 0,
	};

	for (unsigned int i = 0; i < hrpinn_runner_info(runner)->states; i++)
		state[i] = subject->start[i];
	return hrpinn_rollout_double(hrpinn_runner_program(runner), &rollout, result);
}

struct hrpinn_loop *subject_loop(const struct selftest *test, const struct subject *subject,
				 struct hrpinn_runner *runner, enum hrpinn_loop_context context,
				 uint64_t period_ns, uint64_t rows)
{
	const struct hrpinn_loop_options options = { .context = context };
	struct hrpinn_loop_config config;
	struct hrpinn_loop *loop;

	hrpinn_loop_defaults(&config);
	config.cycles = rows;
	config.flags = HRPINN_LOOP_ANY_PERIOD;
	config.overrun = HRPINN_OVERRUN_SKIP;
	config.cpu = test->cpu;
	config.row_slots = 4096;
	config.period_ns = period_ns;
	do {
		loop = hrpinn_loop_open(hrpinn_runner_program(runner), &config, &options,
					subject->start, subject->inputs, NULL);
		config.period_ns *= 2;
	} while (!loop && errno == EBUSY && config.period_ns <= MOST_STRETCH * period_ns);
	if (!loop || !hrpinn_loop_start(loop, 0))
		return loop;
	hrpinn_loop_close(loop);
	return NULL;
}
