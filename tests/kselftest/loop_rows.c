// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a running loop publishes, in every context. tests/unit/period.c has the policies. */
#include <pthread.h>

#include "support/harness.h"
#include "support/periodic.h"

#define SWAPS 500

/* Every value of a row follows from n and m, so a torn one shows. */
#define TALLY(rate)                                                        \
	"step 1 s\nintegrator euler\nstate n, m\nn' = 1\nm' = " #rate "\n" \
	"output a = n + m\noutput b = n - m\noutput c = 2 * n\noutput d = m * " #rate "\n"

static bool is_whole(const struct hrpinn_loop_row *row)
{
	const float *value = row->values;
	float n = row->sequence, m = value[1];

	return row->period == row->sequence && row->model_ns == row->sequence * 1000000000 &&
	       value[0] == n && value[2] == n + m && value[3] == n - m && value[4] == 2 * n &&
	       value[5] == (row->swaps % 2 ? 3 * m : m);
}

FIXTURE(loop)
{
	struct hrpinn_loop_config config;
	struct hrpinn_loop *loop;
};

FIXTURE_VARIANT(loop)
{
	enum hrpinn_backend backend;
	enum hrpinn_loop_context context;
};

FIXTURE_VARIANT_ADD(loop, interrupt){ HRPINN_BACKEND_KERNEL, HRPINN_CONTEXT_INTERRUPT };
FIXTURE_VARIANT_ADD(loop, thread){ HRPINN_BACKEND_KERNEL, HRPINN_CONTEXT_THREAD };
FIXTURE_VARIANT_ADD(loop, user){ HRPINN_BACKEND_USER, HRPINN_CONTEXT_ANY };

FIXTURE_SETUP(loop)
{
	self->config = quick_config();
	use_context(variant->context);
}

FIXTURE_TEARDOWN(loop)
{
}

TEST_F(loop, equals_a_rollout_bit_for_bit)
{
	enum {
		STEPS = 200
	};
	struct hrpinn *program = handle_of(LEARNED, HRPINN_BACKEND_KERNEL);
	float *inputs = random_floats(STEPS + 1), rows[STEPS][3];
	double state[2] = { 0.9, 0.3 };
	const struct hrpinn_rollout rollout = { state, STEPS, inputs, STEPS + 1, *rows, 1, 0 };
	uint64_t start_ns = monotonic_ns() - 50 * self->config.period_ns;
	const struct hrpinn_loop_shared *status;

	memcpy(self->config.state, state, sizeof(state));
	self->config.inputs[0] = inputs[0];
	self->config.cycles = STEPS;
	self->config.sample_slots = 256;
	self->config.flags |= HRPINN_LOOP_TIMED_SAMPLES;
	self->loop = try_loop(LEARNED, variant->backend, &self->config);
	ASSERT_NE(NULL, self->loop);
	ASSERT_EQ(1, hrpinn_loop_layout(self->loop)->delayed);
	for (int k = 1; k <= STEPS; k++)
		ASSERT_EQ(0, hrpinn_loop_write_for(self->loop, k, &inputs[k], NULL));
	ASSERT_EQ(0, hrpinn_loop_start(self->loop, start_ns));
	EXPECT_EQ(0, hrpinn_rollout(program, &rollout, NULL));

	for (uint64_t k = 0; k < STEPS; k++) {
		const struct hrpinn_loop_row *row = next_row(self->loop, NULL);

		ASSERT_NE(NULL, row);
		EXPECT_SAME(rows[k], row->values, sizeof(rows[k]));
		ASSERT_EQ(k + 1, row->sample);
		ASSERT_EQ(start_ns + k * self->config.period_ns, row->deadline_ns);
		ASSERT_GE(row->wake_ns, row->deadline_ns);
	}
	EXPECT_EQ(-ENODATA, read_to_end(self->loop));
	status = hrpinn_loop_status(self->loop);
	EXPECT_SAME(state, status->state, sizeof(state));
	EXPECT_GE(status->stats.backlog, 40);
	EXPECT_GT(status->stats.out_of_range, 0);
}

struct audit {
	struct hrpinn_loop *loop;
	uint64_t rows, wrong, swaps;
};

static void *audit_rows(void *data)
{
	const struct hrpinn_loop_row *row;
	struct audit *audit = data;
	float m = 0;

	while ((row = next_row(audit->loop, NULL))) {
		m += row->swaps % 2 ? 3 : 1;
		audit->wrong += !is_whole(row) || row->sequence != ++audit->rows ||
				row->values[1] != m;
		audit->swaps = row->swaps;
	}
	return NULL;
}

TEST_F(loop, swaps_keep_the_state_and_every_period)
{
	struct hrpinn *programs[] = { handle_of(TALLY(1), variant->backend),
				      handle_of(TALLY(3), variant->backend) };
	struct audit audit = {};
	pthread_t reader;

	self->config.row_slots = 16384;
	audit.loop = started_loop(TALLY(1), variant->backend, &self->config);
	ASSERT_EQ(0, pthread_create(&reader, NULL, audit_rows, &audit));
	for (int swap = 1; swap <= SWAPS; swap++)
		ASSERT_EQ(0, hrpinn_loop_swap(audit.loop, programs[swap % 2], 0));
	EXPECT_EQ(0, hrpinn_loop_stop(audit.loop));
	pthread_join(reader, NULL);
	EXPECT_EQ(SWAPS, audit.swaps);
	EXPECT_EQ(0, audit.wrong);
	EXPECT_EQ(hrpinn_loop_status(audit.loop)->rows_written, audit.rows);
}

#define GAINS(high)                                                                       \
	"step 1 s\nparameter a = 1 in [0, " #high "] tunable, b = -1 tunable, c = " #high \
	" tunable\n"                                                                      \
	"output sum = a + b\noutput first = a\noutput third = c\n"

TEST_F(loop, parameters_change_together_within_their_bounds)
{
	static const char *const names[] = { "a", "b" };
	const struct hrpinn_loop_row *row;

	self->config.row_slots = 16384;
	self->loop = try_loop(GAINS(50), variant->backend, &self->config);
	ASSERT_NE(NULL, self->loop);
	ASSERT_EQ(0, hrpinn_loop_set(self->loop, names, (double[]){ 2, -2 }, 2));
	ASSERT_EQ(0, hrpinn_loop_start(self->loop, 0));
	EXPECT_EQ(2, next_row(self->loop, NULL)->values[1]);
	for (int a = 3; a <= 20; a++)
		ASSERT_EQ(0, hrpinn_loop_set(self->loop, names, (double[]){ a, -a }, 2));
	EXPECT_EQ(-EDOM, hrpinn_loop_set(self->loop, names, (double[]){ 51, 0 }, 2));
	/* What was set outlasts a swap, if it can; what was not comes with the new program. */
	EXPECT_EQ(-EDOM, hrpinn_loop_swap(self->loop, handle_of(GAINS(10), variant->backend), 0));
	EXPECT_EQ(0, hrpinn_loop_swap(self->loop, handle_of(GAINS(30), variant->backend), 0));
	EXPECT_EQ(0, hrpinn_loop_stop(self->loop));
	while ((row = next_row(self->loop, NULL)) && !row->swaps)
		ASSERT_TRUE(row->values[0] == 0 && row->values[2] == 50);
	EXPECT_TRUE(row && row->values[0] == 0 && row->values[1] == 20 && row->values[2] == 30);
}

TEST_F(loop, many_signals_and_a_delay_equal_a_rollout)
{
	enum {
		STATES = 64,
		INPUTS = 32,
		STEPS = 20
	};
	struct hrpinn *program = handle_of("step 1 s\nintegrator euler\nstate x[32], y[32]\n"
					   "input u[32]\nx' = u - x / 3\ny' = x + delay(u[0], 5)\n",
					   variant->backend);
	static double inputs[STEPS][INPUTS], rows[STEPS][STATES], state[STATES];
	const struct hrpinn_rollout_double rollout = { state, STEPS, *inputs, STEPS, *rows, 1, 0 };
	const struct hrpinn_loop_options options = { .context = variant->context };

	state[STATES - 1] = 5412345.1;
	self->config.cycles = STEPS;
	self->config.sample_slots = 32;
	self->config.flags |= HRPINN_LOOP_TIMED_SAMPLES;
	self->loop = hrpinn_loop_open(program, &self->config, &options, state, NULL, NULL);
	ASSERT_NE(NULL, self->loop);
	for (int k = 0; k < STEPS; k++) {
		for (int i = 0; i < INPUTS; i++)
			inputs[k][i] = sin(k * INPUTS + i);
		ASSERT_EQ(0, hrpinn_loop_write_double_for(self->loop, k + 1, inputs[k], NULL));
	}
	ASSERT_EQ(0, hrpinn_rollout_double(program, &rollout, NULL));
	ASSERT_EQ(0, hrpinn_loop_start(self->loop, 0));
	for (int k = 0; k < STEPS; k++) {
		ASSERT_NE(NULL, next_row(self->loop, NULL));
		EXPECT_SAME(rows[k], hrpinn_loop_values(self->loop), sizeof(rows[k]));
	}
}

TEST_F(loop, a_refused_swap_changes_nothing)
{
	struct hrpinn *same = handle_of(TALLY(3), variant->backend);
	const struct hrpinn_loop_row *row;

	self->loop = try_loop(TALLY(1), variant->backend, &self->config);
	ASSERT_NE(NULL, self->loop);
	EXPECT_EQ(-EAGAIN, hrpinn_loop_swap(self->loop, same, 0));
	ASSERT_EQ(0, hrpinn_loop_start(self->loop, 0));
	EXPECT_EQ(-EALREADY, hrpinn_loop_start(self->loop, 0));
	EXPECT_EQ(-EINVAL, hrpinn_loop_swap(self->loop, handle_of(SPRING, variant->backend), 0));
	EXPECT_NE(NULL, strstr(hrpinn_error(), "numbers of states"));
	row = next_row(self->loop, NULL);
	EXPECT_TRUE(row && is_whole(row) && !row->swaps);
	EXPECT_EQ(0, hrpinn_loop_stop(self->loop));
	EXPECT_EQ(-ESHUTDOWN, hrpinn_loop_swap(self->loop, same, 0));
	EXPECT_EQ(-ESHUTDOWN, hrpinn_loop_start(self->loop, 0));
}

/* The loop has a backlog, so it writes as fast as it can over the slot that is being read. */
TEST_F(loop, a_lapped_reader_gets_whole_rows_and_an_exact_count)
{
	uint64_t counted = 0, all_lost = 0, lost;
	const struct hrpinn_loop_row *row;

	self->config.row_slots = 2;
	self->config.cycles = 3000;
	self->loop = try_loop(TALLY(1), variant->backend, &self->config);
	ASSERT_NE(NULL, self->loop);
	pin_to_cpu(0);
	ASSERT_EQ(0, hrpinn_loop_start(
			     self->loop,
			     MAX((int64_t)(monotonic_ns() - 3000 * self->config.period_ns), 1)));
	while (__atomic_load_n(&hrpinn_loop_status(self->loop)->rows_written, __ATOMIC_ACQUIRE) < 5)
		;
	while ((row = next_row(self->loop, &lost))) {
		ASSERT_TRUE(is_whole(row));
		counted += lost + 1;
		all_lost += lost;
		ASSERT_EQ(counted, row->sequence);
	}
	EXPECT_EQ(3000, counted);
	EXPECT_GE(all_lost, 3);
}

TEST_F(loop, echoes_samples_and_latches_a_bad_one)
{
	const struct hrpinn_loop_row *row;

	self->loop = started_loop(GROWTH, variant->backend, &self->config);
	ASSERT_EQ(1, hrpinn_loop_write(self->loop, &(float){ 0.5 }, NULL));
	while ((row = next_row(self->loop, NULL)) && !row->sample)
		EXPECT_EQ(HRPINN_ROW_STALE, row->flags & HRPINN_ROW_STALE);
	EXPECT_TRUE(row && row->sample == 1 && !(row->flags & HRPINN_ROW_STALE));
	hrpinn_loop_write(self->loop, &(float){ NAN }, NULL);
	EXPECT_EQ(-EDOM, read_to_end(self->loop));
	hrpinn_loop_write(self->loop, &(float){ 0 }, NULL);
	EXPECT_EQ(-EDOM, hrpinn_loop_stop(self->loop));
}

TEST_F(loop, waits_for_its_start_and_can_be_stopped_meanwhile)
{
	self->loop = try_loop(COUNTER, variant->backend, &self->config);
	ASSERT_NE(NULL, self->loop);
	ASSERT_EQ(0, hrpinn_loop_start(self->loop, monotonic_ns() + 3600000000000));
	EXPECT_EQ(-ETIMEDOUT, hrpinn_loop_wait(self->loop, 20));
	EXPECT_EQ(0, hrpinn_loop_stop(self->loop));
	EXPECT_EQ(-ENODATA, read_to_end(self->loop));
	EXPECT_EQ(0, hrpinn_loop_status(self->loop)->rows_written);
}

/* Random words, and small ones, which pass for sequence numbers and flags. */
static void scribble(struct hrpinn_loop *loop, struct rng *rng)
{
	volatile uint64_t *word = (uint64_t *)hrpinn_loop_status(loop);

	for (size_t i = 0; i < hrpinn_loop_layout(loop)->size / sizeof(*word); i++)
		word[i] = rng_next(rng) % 4 ? rng_next(rng) % 2 : rng_next(rng);
}

TEST_F(loop, a_scribbler_harms_only_its_own_results)
{
	struct audit bystander = {};
	struct rng rng = rng_seed(5, 0);
	struct hrpinn_loop *driven;
	const double *state;
	uint64_t until_ns;

	self->config.period_ns *= 2;
	self->config.row_slots = 2;
	self->config.sample_slots = 2;
	self->loop = started_loop(TALLY(1), variant->backend, &self->config);
	driven = started_loop(SPRING, variant->backend, &self->config);
	ASSERT_NE(NULL, next_row(self->loop, NULL));
	self->config.cycles = 150;
	self->config.row_slots = 256;
	bystander.loop = started_loop(TALLY(1), variant->backend, &self->config);
	for (until_ns = monotonic_ns() + 150 * self->config.period_ns; monotonic_ns() < until_ns;) {
		scribble(self->loop, &rng);
		scribble(driven, &rng);
	}
	audit_rows(&bystander);
	EXPECT_TRUE(bystander.rows == 150 && !bystander.wrong);

	/* A loop that takes no samples has not even noticed. */
	hrpinn_loop_stop(self->loop);
	state = hrpinn_loop_status(self->loop)->state;
	EXPECT_TRUE(state[0] >= 150 && state[0] == state[1]);
	EXPECT_EQ(HRPINN_END_STOPPED, hrpinn_loop_status(self->loop)->end);
	hrpinn_loop_close(driven);
}

TEST_F(loop, a_writer_that_stops_halfway_only_goes_stale)
{
	const struct hrpinn_loop_layout *layout;
	struct hrpinn_loop_shared *shared;
	struct hrpinn_loop_sample *slot;
	const struct hrpinn_loop_row *row;

	self->config.state[0] = 1;
	self->config.cycles = 20;
	self->loop = try_loop(GROWTH, variant->backend, &self->config);
	ASSERT_NE(NULL, self->loop);
	layout = hrpinn_loop_layout(self->loop);
	shared = (struct hrpinn_loop_shared *)hrpinn_loop_status(self->loop);
	slot = (void *)shared + layout->samples + layout->sample_size;
	slot->values[0] = NAN;
	shared->samples_written = 1;
	ASSERT_EQ(0, hrpinn_loop_start(self->loop, 0));
	while ((row = next_row(self->loop, NULL)))
		EXPECT_TRUE(row->values[0] == 1 && !row->sample);
	EXPECT_TRUE(shared->end == HRPINN_END_DONE && shared->stats.stale == 20);
}

TEST_HARNESS_MAIN
