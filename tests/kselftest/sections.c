// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * No section outlasts section_us, or one step if that is longer. Times are judged only
 * with HRPINN_ICOUNT set, under "scripts/vm --icount", where they count instructions.
 */
#include "module/engine/engine.h"
#include "support/harness.h"
#include "support/periodic.h"

#define WIDE 256
#define MOST_OPS 512
#define FIRST_DATA (64 << 10)
#define IMAGE_SIZE (1 << 20)
/* The guest's clock ticks this seldom. */
#define TICK_NS 100

static bool fits(const struct hrpinn_header *image, enum hrpinn_entry entry, uint32_t cost)
{
	struct hrpinn_verdict verdict;

	return hrpinn_verify(image, image->size, &verdict) && verdict.cost[entry] <= cost;
}

/*
 * One state that never moves and one output that copies it. Dense ops on zeros,
 * ever smaller ones, fill @entry until one more would cost too much.
 */
static struct hrpinn_header *image_costing(enum hrpinn_entry entry, uint32_t cost)
{
	struct hrpinn_header *image = memset(aligned_alloc(64, IMAGE_SIZE), 0, IMAGE_SIZE);
	uint32_t *count = &image->ops[entry];
	double step = 1;
	struct hrpinn_op *ops;

	*image = (struct hrpinn_header){
		.magic = HRPINN_PROGRAM_MAGIC,
		.version = HRPINN_PROGRAM_VERSION,
		.size = FIRST_DATA,
		.states = 1,
		.outputs = 1,
		.registers = 4 * WIDE,
	};
	memcpy(&image->step, &step, sizeof(step));
	ops = (struct hrpinn_op *)hrpinn_ops(image);

	for (uint32_t inputs = 1, width = WIDE; width;) {
		struct hrpinn_op *op = &ops[*count], *last = *count ? op - 1 : NULL;
		uint32_t old_size = image->size;

		*op = (struct hrpinn_op){
			.code = HRPINN_OP_DENSE,
			.inputs = inputs,
			.outputs = width,
			.src = { last ? WIDE : 0 },
			.dst = last ? 2 * WIDE : WIDE,
			.data = image->size,
			.size = sizeof(float) * ((1 + inputs) * width + HRPINN_LANES),
		};
		if (last && last->inputs == inputs && last->outputs == width) {
			op->same = *count;
			op->data = last->data;
		} else {
			image->size += roundup(op->size, 16);
		}
		MUST(++*count < MOST_OPS && image->size < IMAGE_SIZE);
		if (!fits(image, entry, cost)) {
			--*count;
			image->size = old_size;
			width /= 2;
		}
		inputs = *count ? width : 1;
	}
	return image;
}

static struct hrpinn_result run(struct hrpinn *program, uint64_t count, uint64_t steps,
				uint64_t every)
{
	float *rows __autofree = NEW(float, 2 * count * steps);
	struct hrpinn_result result;
	double state = 0;
	struct hrpinn_batch batch = {
		.state = &state,
		.count = count,
		.steps = steps,
		.rows = rows,
		.every = every,
		.flags = HRPINN_MASK_IRQS,
	};

	MUST(!hrpinn_batch(program, &batch, &result));
	return result;
}

FIXTURE(sections)
{
	unsigned int old_us;
};

FIXTURE_VARIANT(sections)
{
	unsigned int us;
	enum hrpinn_entry entry;
	uint32_t cost;
	uint64_t count, steps, every;
};

#define CASE(name, ...)                     \
	FIXTURE_VARIANT_ADD(sections, name) \
	{                                   \
		__VA_ARGS__                 \
	}

CASE(small_steps, 50, HRPINN_ENTRY_STEP, 200, 1, 20000, 1);
CASE(small_steps_in_5_us, 5, HRPINN_ENTRY_STEP, 200, 1, 2000, 0);
CASE(small_steps_in_1_ms, 1000, HRPINN_ENTRY_STEP, 200, 1, 50000, 0);
CASE(batch_of_single_steps, 50, HRPINN_ENTRY_STEP, 200, 2000, 1, 1);
CASE(steps_of_a_third, 50, HRPINN_ENTRY_STEP, 12000, 1, 100, 0);
CASE(steps_of_two_thirds, 50, HRPINN_ENTRY_STEP, 24000, 1, 50, 0);
CASE(rare_and_costly_rows, 50, HRPINN_ENTRY_OUTPUT, 12000, 1, 20000, 700);
CASE(largest_step, 50, HRPINN_ENTRY_STEP, HRPINN_MAX_COST, 1, 3, 0);
CASE(largest_step_in_1_ms, 1000, HRPINN_ENTRY_STEP, HRPINN_MAX_COST, 1, 3, 0);

FIXTURE_SETUP(sections)
{
	self->old_us = set_parameter("section_us", variant->us);
}

FIXTURE_TEARDOWN_PARENT(sections)
{
	set_parameter("section_us", self->old_us);
}

TEST_F(sections, are_bounded)
{
	struct hrpinn_header *image = image_costing(variant->entry, variant->cost);
	struct hrpinn *program = hrpinn_open_image(image, image->size, HRPINN_BACKEND_KERNEL);
	uint64_t bound_ns = variant->us * 1000, step_ns;
	struct hrpinn_result result;

	ASSERT_NE(NULL, program);
	result = run(program, variant->count, variant->steps, variant->every);
	step_ns = run(program, 1, 1, !!variant->every).max_section_ns;
	TH_LOG("cost %u, one step %lu ns; %lu sections, mean %lu ns, longest %lu ns",
	       hrpinn_info(program)->cost, step_ns, result.sections,
	       result.busy_ns / result.sections, result.max_section_ns);

	EXPECT_LT(1, result.sections);
	if (variant->cost == HRPINN_MAX_COST) {
		EXPECT_LT(HRPINN_MAX_COST - 100, hrpinn_info(program)->cost);
		EXPECT_EQ(variant->steps, result.sections);
	}
	/* A step that others follow also pays for one more look at the clock. */
	if (getenv("HRPINN_ICOUNT"))
		EXPECT_LE(result.max_section_ns, MAX(bound_ns, step_ns + 2 * TICK_NS));
}

/* Each trajectory leaves the table at another point of a section. */
TEST(sections_are_bounded_where_patches_end)
{
	struct hrpinn_header *image = image_with_patches("step 1 ms\n" DRIFTING);
	struct hrpinn *program = hrpinn_open_image(image, image->size, HRPINN_BACKEND_KERNEL);
	unsigned int old_us = set_parameter("section_us", 50);
	const double state[2] = { 0.5, 0 };
	const struct hrpinn_batch batch = {
		.state = state,
		.count = 8,
		.steps = 1000,
		.flags = HRPINN_MASK_IRQS,
	};
	struct hrpinn_result result;

	EXPECT_EQ(0, hrpinn_batch(program, &batch, &result));
	set_parameter("section_us", old_us);
	TH_LOG("%lu sections, mean %lu ns, longest %lu ns", result.sections,
	       result.busy_ns / result.sections, result.max_section_ns);
	EXPECT_EQ(8000, result.steps);
	if (getenv("HRPINN_ICOUNT"))
		EXPECT_LE(result.max_section_ns, 50000);
}

TEST(a_loop_reserves_time_for_steps_without_patches)
{
	struct hrpinn_header *image = image_with_patches("step 0.1 s\nsubsteps 32\n" DRIFTING);
	struct hrpinn *program = hrpinn_open_image(image, image->size, HRPINN_BACKEND_KERNEL);
	struct hrpinn_loop_config config;
	double state[2] = { 2, 0 };
	const struct hrpinn_rollout outside = { .state = state, .steps = 1 };
	struct hrpinn_result result;
	struct hrpinn_loop *loop;

	hrpinn_loop_defaults(&config);
	loop = hrpinn_loop_create(program, &config);
	ASSERT_NE(NULL, loop);
	ASSERT_EQ(0, hrpinn_rollout(program, &outside, &result));
	TH_LOG("%llu ns reserved for a step of %lu ns", hrpinn_loop_config(loop)->budget_ns,
	       result.busy_ns);
	if (getenv("HRPINN_ICOUNT"))
		EXPECT_LE(result.busy_ns, hrpinn_loop_config(loop)->budget_ns);
}

TEST_HARNESS_MAIN
