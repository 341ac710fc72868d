// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <float.h>
#include <math.h>

#include "model/compile/probe.h"

#define NEGLIGIBLE 3e-6 /* an error that is not worth explaining */
#define ON_FACES 16
#define NEAR_SHELLS 3
#define PROBES 512

/* Boxes of growing reach around the trained one, then one that does not depend on it. */
static const struct shell {
	int end;
	double reach;
} shells[] = { { 256, 1 }, { 352, 2 }, { 432, 5 }, { 464, 50 }, { 480, 1e4 }, { PROBES, 0 } };

struct probes {
	const struct subject *subject;
	double *tape;
	float *x;
	double *y;
	double size[ARRAY_SIZE(shells)][NET_MAX_WIDTH]; /* root mean square, or an inner shell's */
};

void subject_point(const struct subject *subject, struct rng *rng, int number, double reach,
		   double *x)
{
	for (int i = 0; i < subject->net->in; i++) {
		double place = rng_uniform(rng, -1, 1);

		if (number < ON_FACES)
			place = copysign(1, i < 4 ? 0.5 - (number >> i & 1) : place);
		if (subject->held[i])
			x[i] = (float)(subject->middle[i] + subject->half[i] * place);
		else
			x[i] = (float)(reach > 0 ? subject->middle[i] +
							   reach * subject->half[i] * place :
						   subject->offset[i] + subject->scale[i] * place);
	}
}

static void reference(struct probes *probes, const double *x, double *y)
{
	const struct subject *subject = probes->subject;
	double normalized[NET_MAX_WIDTH];

	for (int i = 0; i < subject->net->in; i++)
		normalized[i] = (x[i] - subject->offset[i]) / subject->scale[i];
	net_forward(subject->net, normalized, y, probes->tape);
}

static void fill_shell(struct probes *probes, struct rng *rng, size_t shell)
{
	size_t in = probes->subject->net->in, out = probes->subject->net->out;
	int first = shell ? shells[shell - 1].end : 0, count = shells[shell].end - first;
	size_t inner = shells[shell].reach > 1 ? shell - 1 : 0;
	double *size = probes->size[shell], x[NET_MAX_WIDTH];

	for (int p = first; p < first + count; p++) {
		double *y = probes->y + p * out;

		subject_point(probes->subject, rng, p, shells[shell].reach, x);
		for (size_t i = 0; i < in; i++)
			probes->x[p * in + i] = (float)x[i];
		reference(probes, x, y);
		for (size_t j = 0; j < out; j++)
			size[j] += fabs(y[j]) < FLT_MAX ? y[j] * y[j] / count : 0;
	}
	for (size_t j = 0; j < out; j++)
		size[j] = fmax(sqrt(size[j]), shell ? probes->size[inner][j] : PROBES_LEAST_SIZE);
}

struct probes *probes_create(const struct subject *subject)
{
	struct probes *probes = NEW(struct probes, 1);
	struct rng rng = rng_seed(1, 0);

	probes->subject = subject;
	probes->tape = NEW(double, net_tape_size(subject->net));
	probes->x = NEW(float, (size_t)PROBES * subject->net->in);
	probes->y = NEW(double, (size_t)PROBES * subject->net->out);
	for (size_t shell = 0; shell < ARRAY_SIZE(shells); shell++)
		fill_shell(probes, &rng, shell);
	return probes;
}

void probes_free(struct probes *probes)
{
	free(probes->tape);
	free(probes->x);
	free(probes->y);
	free(probes);
}

double probes_floor(const struct probes *probes, int j)
{
	return fmin(probes->size[0][j], probes->subject->unit[j]);
}

/*
 * How far the reference moves when the inputs at point @p move by two units in
 * their last place. No program in floats can be held to less.
 */
static void find_blur(struct probes *probes, size_t p, double *blur)
{
	const struct net *net = probes->subject->net;
	double x[NET_MAX_WIDTH], y[NET_MAX_WIDTH];

	memset(blur, 0, net->out * sizeof(*blur));
	for (int signs = 0; signs < 4; signs++) {
		for (int i = 0; i < net->in; i++)
			x[i] = probes->x[p * net->in + i] *
			       (1 + (signs >> i % 2 & 1 ? 2 : -2) * (double)FLT_EPSILON);
		reference(probes, x, y);
		for (int j = 0; j < net->out; j++)
			blur[j] = fmax(blur[j], fabs(y[j] - probes->y[p * net->out + j]));
	}
}

static void compare(struct probes *probes, size_t shell, size_t p, const float *got,
		    struct accuracy *accuracy)
{
	const struct subject *subject = probes->subject;
	const double *y = probes->y + p * subject->net->out, *size = probes->size[shell];
	double blur[NET_MAX_WIDTH];
	bool blurred = false;

	for (int j = 0; j < subject->net->out; j++) {
		double usual = fmax(fabs(y[j]), size[j]);
		double floor = fmax(fabs(y[j]), fmin(size[j], subject->unit[j]));
		double error = isnan(got[j]) ? INFINITY : fabs(got[j] - y[j]);

		/* Far out, a network may overflow where doubles do not. That is a fault, not an error. */
		if (!(fabs(y[j]) < FLT_MAX) || (shell >= NEAR_SHELLS && isnan(got[j])))
			continue;
		if (shell >= NEAR_SHELLS)
			floor = INFINITY;
		if (error > fmax(NEGLIGIBLE, accuracy->error) * usual ||
		    error > fmax(NEGLIGIBLE, accuracy->strict) * floor) {
			if (!blurred)
				find_blur(probes, p, blur);
			blurred = true;
			error -= blur[j];
		}
		accuracy->error = fmax(accuracy->error, error / usual);
		accuracy->strict = fmax(accuracy->strict, error / floor);
	}
}

int probes_measure(struct probes *probes, const struct code *code, struct accuracy *accuracy)
{
	size_t out = probes->subject->net->out;
	float *got __autofree = NEW(float, PROBES *out);
	struct hrpinn *program = code_open(code);

	if (!program)
		return -errno;
	code_evaluate(program, probes->x, PROBES, got);
	hrpinn_close(program);

	*accuracy = (struct accuracy){ 0 };
	for (size_t shell = 0, p = 0; shell < ARRAY_SIZE(shells); shell++)
		for (; p < (size_t)shells[shell].end; p++)
			compare(probes, shell, p, got + p * out, accuracy);
	return 0;
}

struct hrpinn *code_open(const struct code *code)
{
	const struct hrpinn_header header = {
		.flags = HRPINN_PROGRAM_FEEDTHROUGH,
		.inputs = code->fixed,
		.outputs = code->results,
	};
	struct hrpinn_signal *signals __autofree =
		NEW(struct hrpinn_signal, header.inputs + header.outputs);
	const struct code entry[HRPINN_ENTRIES] = { [HRPINN_ENTRY_OUTPUT] = *code };
	unsigned int cost;
	struct hrpinn_header *image __autofree = code_link(&header, signals, entry, &cost);

	return image ? hrpinn_open_image(image, image->size, HRPINN_BACKEND_USER) : NULL;
}

void code_evaluate(struct hrpinn *program, const float *x, size_t count, float *y)
{
	size_t in = hrpinn_info(program)->inputs, out = hrpinn_info(program)->outputs;

	for (size_t done = 0; done < count;) {
		const struct hrpinn_rollout rollout = {
			.steps = count - done - 1,
			.inputs = x + done * in,
			.input_rows = count - done,
			.rows = y + done * out,
			.every = 1,
			.flags = HRPINN_FIRST_ROW,
		};
		struct hrpinn_result result;

		if (!hrpinn_rollout(program, &rollout, &result))
			return;
		done += result.rows;
		for (size_t j = 0; j < out; j++)
			y[done * out + j] = NAN;
		done++;
	}
}
