// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The verifier, and then whatever it accepts. An input is a choice of sample,
 * the bits of a state and of inputs, and edits to the sample's image. A run must
 * stay in bounds, end, give finite rows, and not depend on what its scratch held.
 */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "module/engine/values/bits.h"
#include "runtime/hrpinn.h"
#include "runtime/simd.h"
#include "tests/unit/support/sample.h"

#define STEPS 3
#define ROW (HRPINN_MAX_STATES + HRPINN_MAX_OUTPUTS)

struct request {
	uint8_t sample, every, flags;
	int8_t resize;
	float number[8];
};

struct edit {
	uint8_t op; /* whose data; 0 for the start of the image */
	uint8_t kind;
	uint16_t at;
	uint32_t value;
};

struct outcome {
	double state[HRPINN_MAX_STATES];
	double rows[(STEPS + 1) * ROW];
	uint32_t taken, fault;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void apply(char *image, size_t size, const struct hrpinn_header *original, struct edit edit)
{
	size_t at = 2 * (size_t)edit.at;
	uint16_t half;

	if (edit.op) {
		const struct hrpinn_op *op = hrpinn_ops(original);

		op += edit.op % (hrpinn_entry_ops(original, HRPINN_ENTRIES) - op);
		at = edit.kind & 4 && op->size ? op->data + at % op->size :
						 (char *)op - (char *)original + at % sizeof(*op);
	}
	at %= size - sizeof(edit.value);
	memcpy(&half, image + at, sizeof(half));
	half = edit.kind & 1 ? half + (int8_t)edit.value % 9 : edit.value;
	if (edit.kind & 2)
		memcpy(image + at, &edit.value, sizeof(edit.value));
	else
		memcpy(image + at, &half, sizeof(half));
}

/* With every lane given the same start, a SIMD batch that gets through must match a single run. */
static void execute(const struct hrpinn_header *image, const struct request *request,
		    const struct machine_kind *kind, int garbage, struct outcome *outcome)
{
	void *memory __autofree =
		aligned_alloc(HRPINN_PROGRAM_ALIGN, hrpinn_bind_size(image, kind));
	double *inputs __autofree = NEW(double, 2 * (size_t)image->inputs + 1);
	bool doubles = request->flags & HRPINN_RUN_DOUBLES;
	const struct hrpinn_setting setting = { .value = double_bits(request->number[5]) };
	struct hrpinn_machine *machine = hrpinn_bind(memory, image, kind);
	struct hrpinn_run run[SIMD_LANES];

	memset(outcome, 0, sizeof(*outcome));
	memset(machine->state + hrpinn_doubles(image).scratch * kind->lanes, garbage,
	       image->scratch * sizeof(double) * kind->lanes);
	hrpinn_machine_tune(machine, &setting, hrpinn_settings_check(image, &setting, 1));
	memset(machine->reg, garbage, image->registers * sizeof(float) * kind->lanes);
	for (size_t i = 0; i < image->states; i++)
		outcome->state[i] = request->number[i % 6];
	for (size_t i = 0; i < 2 * (size_t)image->inputs; i++) {
		if (doubles)
			inputs[i] = request->number[6 + i % 2] / 3.0;
		else
			((float *)inputs)[i] = request->number[6 + i % 2];
	}
	for (size_t lane = 0; lane < kind->lanes; lane++)
		run[lane] = (struct hrpinn_run){
			.state = outcome->state,
			.double_inputs = inputs,
			.input_rows = 1 + (request->flags >> 7),
			.double_rows = outcome->rows,
			.every = request->every % 3,
			.flags = request->flags & 7,
		};
	outcome->taken = kind->lanes > 1 ? hrpinn_machine_run_simd(machine, run, STEPS) :
					   hrpinn_machine_run(machine, run, STEPS);
	outcome->fault = run->fault;
	assert(outcome->fault || outcome->taken == STEPS);
	for (const double *value = outcome->rows; doubles && value < run->double_rows; value++)
		assert(isfinite((float)*value));
	for (const float *value = (float *)outcome->rows; !doubles && value < run->rows; value++)
		assert(isfinite(*value));
}

static void check(const struct hrpinn_header *image, const struct request *request)
{
	struct hrpinn *handle = hrpinn_open_image(image, image->size, HRPINN_BACKEND_USER);
	char *listing __autofree = hrpinn_dump(handle);
	static struct outcome first, second;

	assert(listing);
	hrpinn_close(handle);
	execute(image, request, &hrpinn_kind, 0, &first);
	execute(image, request, &hrpinn_kind, 0xff, &second);
	assert(!memcmp((char *)&first, (char *)&second, sizeof(first)));
	execute(image, request, &hrpinn_kind_simd, 0x41, &second);
	assert(second.fault || !memcmp((char *)&first, (char *)&second, sizeof(first)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct hrpinn_header *samples[SAMPLES_OF_PROGRAMS];
	struct request request = { 0 };
	struct hrpinn_header **sample;
	struct hrpinn_verdict verdict;
	void *image __autofree = NULL;
	size_t length;

	memcpy(&request, data, MIN(size, sizeof(request)));
	sample = &samples[request.sample % SAMPLES_OF_PROGRAMS];
	if (!*sample)
		*sample = sample_program(request.sample % SAMPLES_OF_PROGRAMS);
	length = (*sample)->size + request.resize / 64 * (request.resize % 64);
	assert(!posix_memalign(&image, HRPINN_PROGRAM_ALIGN, length));
	memset(image, 0, length);
	memcpy(image, *sample, MIN(length, (*sample)->size));
	((struct hrpinn_header *)image)->size = length;

	for (size_t at = sizeof(request); at + sizeof(struct edit) <= size;
	     at += sizeof(struct edit)) {
		struct edit edit;

		memcpy(&edit, data + at, sizeof(edit));
		apply(image, length, *sample, edit);
	}
	if (hrpinn_verify(image, length, &verdict))
		check(image, &request);
	else
		assert(verdict.cause);
	return 0;
}
