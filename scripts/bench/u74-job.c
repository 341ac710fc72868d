// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Compiles a model and writes a rollout of it for scripts/u74-bench.
 *
 * usage: u74-job MODEL FILE layers|any model|network STEPS STATE INPUTS rollout|single
 *        u74-job FILE
 * With 0 STEPS, as many as u74-cycles replays in a few seconds. STATE and INPUTS are
 * numbers with commas between them, or "-" for typical ones. The second form builds the native
 * module of a job, and prints its path.
 */
#include <err.h>
#include <math.h>
#include <string.h>

#include "runtime/hrpinn.h"
#include "model/compile/compile.h"
#include "model/hrpinn_native.h"
#include "module/engine/op.h"
#include "runtime/handle.h"
#include "scripts/u74/job.h"

#define TRACE_COST 800000 /* worst-case cycles of all steps together */
#define USUAL_STEPS 400

/* From -1 to 1, @place runs over the trained range. */
static double within_range(const struct port *port, double place)
{
	if (!isfinite(port->high - port->low))
		return port->offset + port->scale * place;
	return (port->low + port->high + place * (port->high - port->low)) / 2;
}

/* Away from rest, and inside the trained range if the network sees the signal itself. */
static double typical(const struct model *model, enum expr_kind kind, int index)
{
	const struct plant *plant = model ? model->plant : NULL;
	double place = index % 2 ? 0.3 : 0.6;

	if (!plant)
		return place;
	for (int i = 0; model->net && i < plant->features; i++) {
		const struct expr *node = &plant->node[plant->feature[i].node];

		if (node->kind == kind && node->a == index)
			return within_range(&model->in[i], place);
	}
	if (kind == EXPR_STATE && plant->state[index].limit != LIMIT_NONE)
		return fmax(plant->state[index].low, fmin(place, plant->state[index].high));
	return place;
}

/* A plant's inputs are held. A network alone follows a smooth path through its range. */
static void fill(struct u74_job *job, const struct model *model, const struct hrpinn_header *image)
{
	float *input = (float *)((char *)job + job->inputs);

	for (int i = 0; i < (int)image->states; i++)
		job->state[i] = typical(model, EXPR_STATE, i);
	for (__u32 row = 0; row < job->input_rows; row++)
		for (int i = 0; i < (int)image->inputs; i++)
			*input++ = (float)(image->step || !model ?
						   typical(model, EXPR_INPUT, i) :
						   within_range(&model->in[i],
								0.7 * cos(0.05 * row + 1.6 * i)));
}

/* Leaves @values as they are for "-". */
static bool read_list(char *text, const char *what, double *values, __u32 count)
{
	__u32 found = 0;

	if (!strcmp(text, "-"))
		return false;
	for (char *item; (item = strsep(&text, ",")); found++)
		if (found < count && !parse_number(item, &values[found]))
			errx(2, "the %s holds '%s'; expected a number", what, item);
	if (found != count)
		errx(2, "%u values for the %s; expected %u", found, what, count);
	return true;
}

static void hold(struct u74_job *job, char *text, __u32 inputs)
{
	float *input = (float *)((char *)job + job->inputs);
	double held[HRPINN_MAX_INPUTS];

	if (read_list(text, "input", held, inputs))
		for (size_t i = 0; i < (size_t)job->input_rows * inputs; i++)
			input[i] = (float)held[i % inputs];
}

static int build_native(const char *path)
{
	size_t size;
	struct u74_job *job = file_read(path, 2 * HRPINN_MAX_PROGRAM_SIZE, &size);
	const struct hrpinn_header *image = job ? (const void *)(job + 1) : NULL;
	char *module =
		image ? hrpinn_native_build(image, image->size, HRPINN_BACKEND_KERNEL, NULL) : NULL;

	if (!module)
		errx(1, "%s", hrpinn_error());
	return puts(module) < 0;
}

int main(int argc, char **argv)
{
	struct compile_options options = { 0 };
	struct u74_job head = { 0 }, *job;
	struct program program;
	struct model *model = NULL;
	struct hrpinn *compiled;

	if (argc == 2)
		return build_native(argv[1]);
	if (argc != 9)
		errx(2, "expected 8 arguments");
	options.layers_only = !strcmp(argv[3], "layers");
	options.target = strcmp(argv[4], "network") ? COMPILE_MODEL : COMPILE_NETWORK;
	compiled = hrpinn_open_file(argv[1], HRPINN_BACKEND_USER);
	if (compiled) {
		program =
			(struct program){ compiled->header, "given", .cost = compiled->info.cost };
	} else {
		model = model_read(argv[1]);
		if (!model || compile(model, &options, &program))
			errx(1, "%s", hrpinn_error());
	}
	head.single = !strcmp(argv[8], "single");

	head.steps = strtoul(argv[5], NULL, 10) ?: MIN(1 + TRACE_COST / program.cost, USUAL_STEPS);
	if (head.steps > JOB_MAX_STEPS)
		errx(2, "%u steps; expected at most %d", head.steps, JOB_MAX_STEPS);
	head.input_rows = program.image->step ? 1 : head.steps + 1;
	head.inputs = sizeof(head) + roundup(program.image->size, HRPINN_PROGRAM_ALIGN);
	head.size = head.inputs + sizeof(float) * head.input_rows * program.image->inputs;
	job = aligned_alloc(HRPINN_PROGRAM_ALIGN, roundup(head.size, HRPINN_PROGRAM_ALIGN));
	if (!job)
		err(1, "%s", argv[2]);
	memset(job, 0, head.size);
	*job = head;
	memcpy(job + 1, program.image, program.image->size);
	fill(job, model, program.image);

	read_list(argv[6], "state", job->state, program.image->states);
	hold(job, argv[7], program.image->inputs);
	if (file_write(argv[2], job, head.size))
		errx(1, "%s", hrpinn_error());
	printf("steps=%u method=%s bytes=%u worst_cycles=%u first_op_cycles=%u\n", head.steps,
	       program.method, program.image->size, program.cost,
	       hrpinn_op_cost(program.image, hrpinn_ops(program.image)));
	free(job);
	return 0;
}
