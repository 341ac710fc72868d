// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/quant/divergence.h"
#include "model/reference.h"

static void get_inputs(const struct protocol *protocol, int count, size_t step, double *input)
{
	for (int k = 0; k < count; k++)
		input[k] = protocol->inputs[MIN(step, protocol->input_rows - 1) * count + k];
}

/* Fills @row[steps + 1][states]. */
static void roll_out(const struct protocol *protocol, struct emulation *emulation, size_t start,
		     double *row)
{
	struct reference *reference = reference_create(emulation->model);
	const struct plant *plant = emulation->model->plant;
	double input[2][PLANT_MAX_INPUTS];

	reference_replace_network(reference, emulation_network, emulation);
	memcpy(row, protocol->start + start * plant->states, plant->states * sizeof(*row));
	emulation_round_state(emulation, row);
	for (size_t step = 0; step < protocol->steps; step++) {
		row = memcpy(row + plant->states, row, plant->states * sizeof(*row));
		get_inputs(protocol, plant->inputs, step, input[0]);
		get_inputs(protocol, plant->inputs, step + 1, input[1]);
		reference_step(reference, row, input[0], input[1]);
		emulation_round_state(emulation, row);
	}
	reference_free(reference);
}

/* The network's scale for a state that it sees, or else half the span that the state covers. */
static double unit_of(const struct protocol *protocol, const struct model *model, int state)
{
	int port = model_state_port(model, state), states = model->plant->states;
	double low = INFINITY, high = -INFINITY;

	if (port >= 0)
		return model->in[port].scale;
	for (size_t row = 0; row < protocol->starts * (protocol->steps + 1); row++) {
		low = fmin(low, protocol->truth[row * states + state]);
		high = fmax(high, protocol->truth[row * states + state]);
	}
	return high > low ? (high - low) / 2 : 1;
}

int protocol_prepare(struct protocol *protocol, const struct model *model)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	struct emulation exact = { .model = model, .tape = tape };
	const int states = model->plant->states;
	size_t each = (protocol->steps + 1) * states;

	if (each > DIVERGENCE_MAX_VALUES / protocol->starts)
		return fail(EFBIG, "%zu starts of %zu steps of %d states are more than %d values",
			    protocol->starts, protocol->steps, states, DIVERGENCE_MAX_VALUES);
	protocol->truth = NEW(double, protocol->starts *each);
	for (size_t start = 0; start < protocol->starts; start++) {
		double *row = protocol->truth + start * each;

		roll_out(protocol, &exact, start, row);
		for (size_t k = 0; k < each; k++)
			if (!isfinite(row[k]))
				return fail(
					ERANGE,
					"from start %zu, the unquantised model blows up at step %zu",
					start + 1, k / states);
	}
	for (int k = 0; k < states; k++)
		protocol->unit[k] = unit_of(protocol, model, k);
	return 0;
}

static double distance(const struct protocol *protocol, const struct plant *plant, const double *a,
		       const double *b)
{
	double sum = 0;

	for (int k = 0; k < plant->states; k++) {
		double gap = plant_difference(&plant->state[k], a[k], b[k]) / protocol->unit[k];

		sum += gap * gap;
	}
	return isnan(sum) ? INFINITY : sqrt(sum);
}

struct divergence protocol_measure(const struct protocol *protocol, struct emulation *emulation)
{
	const struct plant *plant = emulation->model->plant;
	const size_t starts = protocol->starts, rows = protocol->steps + 1;
	double *row __autofree = NEW(double, rows * plant->states);
	double *first __autofree = NEW(double, starts), *peak __autofree = NEW(double, starts);
	double *mean_square __autofree = NEW(double, starts);
	size_t diverged = 0;

	for (size_t start = 0; start < starts; start++) {
		const double *truth = protocol->truth + start * rows * plant->states;

		roll_out(protocol, emulation, start, row);
		for (size_t step = 0; step < rows; step++) {
			double gap = distance(protocol, plant, row + step * plant->states,
					      truth + step * plant->states);

			mean_square[start] += gap * gap / (double)rows;
			peak[start] = fmax(peak[start], gap);
			first[start] += peak[start] <= protocol->threshold;
		}
		diverged += peak[start] > protocol->threshold;
	}
	return (struct divergence){ (double)diverged / (double)starts, median(first, starts),
				    median(mean_square, starts), median(peak, starts) };
}
