// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A loop's periods under a clock that the test sets, so that every overrun is exact. */
#include <math.h>

#include "runtime/handle.h"
#include "runtime/loop.h"
#include "model/compile/compile.h"
#include "tests/unit/support/scratch.h"

/* A step of 2^-3 s keeps the sums exact. */
#define PERIOD 125000000ULL
#define HEAD "version 1\nstep 0.125 s\nintegrator euler\n"
#define SUMMER HEAD "state x\ninput u\nx' = 8 * u\n"

static struct {
	struct hrpinn *program;
	struct hrpinn_stepper stepper;
	struct hrpinn_loop loop;
	struct hrpinn_period period;
} rig;

static struct hrpinn_loop *const loop = &rig.loop;
static struct hrpinn_loop_config *const config = &rig.loop.config;

static struct hrpinn *program_of(struct model *model)
{
	struct program program;
	struct hrpinn *handle;

	if (!model || compile(model, NULL, &program))
		fail_msg("%s", hrpinn_error());
	handle = hrpinn_open_image(program.image, program.image->size, HRPINN_BACKEND_USER);
	assert_non_null(handle);
	program_release(&program);
	model_free(model);
	return handle;
}

static struct model *model_of(const char *text, struct net *net)
{
	struct plant *plant = plant_parse(text, "test");

	return plant ? model_create(plant, net) : NULL;
}

static int reset(void **state __attribute__((unused)))
{
	hrpinn_close(rig.program);
	free(loop->shared);
	free(loop->row);
	memset(&rig, 0, sizeof(rig));
	return 0;
}

/* Period n is due at n * PERIOD. */
static void start_model(struct model *model)
{
	const char *cause;

	rig.program = program_of(model);
	if (hrpinn_period_configure(config, &loop->options, rig.program->header, &loop->layout,
				    &cause))
		fail_msg("%s", cause);
	loop->shared = calloc(1, loop->layout.size);
	loop->row = calloc(1, loop->layout.row_size);
	loop->inputs = rig.program->info.inputs;
	loop->values = rig.program->info.states + rig.program->info.outputs +
		       config->observer.measurements;
	hrpinn_period_rings(config, &loop->layout, loop->shared, &loop->samples, &loop->rows);
	rig.stepper = (struct hrpinn_stepper){ .program = rig.program->header,
					       .machine = rig.program->machine };
	hrpinn_period_init(&rig.period, config, &loop->options, &loop->layout, loop->shared,
			   &rig.stepper);
	hrpinn_period_start(&rig.period, PERIOD, 0);
}

static void start(const char *text)
{
	start_model(model_of(text, NULL));
}

static bool serve(uint64_t delay_ns, uint64_t step_ns)
{
	uint64_t wake_ns = rig.period.deadline_ns + delay_ns;

	if (hrpinn_period_begin(&rig.period, wake_ns)) {
		hrpinn_period_step(&rig.period);
		if (hrpinn_period_finish(&rig.period, wake_ns + step_ns))
			return true;
	}
	hrpinn_period_end(&rig.period, HRPINN_END_STOPPED);
	return false;
}

static const struct hrpinn_loop_row *row_after(uint64_t delay_ns, uint64_t step_ns)
{
	const struct hrpinn_loop_row *row;

	serve(delay_ns, step_ns);
	assert_int_equal(hrpinn_loop_read(loop, &row, NULL), 0);
	return row;
}

static const struct hrpinn_loop_row *row_for(float input, const float *measurement)
{
	assert_true(hrpinn_loop_write(loop, &input, measurement) > 0);
	return row_after(10, 20);
}

static void expect_end(int error)
{
	const struct hrpinn_loop_row *row;

	assert_int_equal(hrpinn_loop_read(loop, &row, NULL), -error);
}

TEST(takes_the_newest_sample_and_holds_it)
{
	const struct hrpinn_loop_row *row;

	config->inputs[0] = 100;
	start(SUMMER);
	row = row_after(10, 20);
	assert_true(row->values[0] == 100 && row->sample == 0 && row->flags == HRPINN_ROW_STALE);
	hrpinn_loop_write(loop, &(float){ 50 }, NULL);
	row = row_for(2, NULL);
	assert_true(row->values[0] == 102 && row->sample == 2 && !row->flags);
	assert_true(row->deadline_ns == 2 * PERIOD && row->model_ns == 2 * PERIOD);
	assert_true(row->wake_ns == 2 * PERIOD + 10 && row->publish_ns == 2 * PERIOD + 30);
	row = row_after(10, 20);
	assert_true(row->values[0] == 104 && row->sample == 2 && row->flags == HRPINN_ROW_STALE);
	assert_int_equal(loop->shared->stats.stale, 2);
}

TEST(stale_inputs_can_stop_it)
{
	config->stale = HRPINN_STALE_STOP;
	config->stale_limit = 2;
	start(SUMMER);
	assert_true(serve(0, 0) && serve(0, 0));
	row_for(1, NULL);
	assert_true(serve(0, 0) && serve(0, 0));
	assert_false(serve(0, 0));
	assert_int_equal(loop->shared->end, HRPINN_END_STALE);
	assert_int_equal(loop->shared->rows_written, 5);
}

TEST(catches_up_and_tells_the_causes_apart)
{
	const struct hrpinn_loop_stats *stats;

	config->catch_up_limit = 3;
	start(SUMMER);
	stats = &loop->shared->stats;
	assert_true(row_after(3 * PERIOD, 20)->flags & HRPINN_ROW_LATE);
	assert_true(row_after(2 * PERIOD + 20, 20)->flags & HRPINN_ROW_LATE);
	assert_true(row_after(PERIOD + 40, 20)->flags & HRPINN_ROW_LATE);
	assert_false(row_after(60, 20)->flags & HRPINN_ROW_LATE);
	assert_true(stats->late_wakeups == 1 && stats->backlog == 2 && stats->slow_steps == 0);
	assert_int_equal(row_after(5, PERIOD)->period, 5);
	assert_true(stats->late_wakeups == 1 && stats->slow_steps == 1 && stats->skipped == 0);
	assert_true(stats->wakeup.min_ns == 5 && stats->wakeup.max_ns == 3 * PERIOD);
	assert_true(stats->step.buckets[5] == 4 && stats->step.total_ns == PERIOD + 80);

	assert_false(serve(4 * PERIOD, 20));
	expect_end(ETIME);
}

TEST(skipping_shows_in_every_later_row)
{
	const struct hrpinn_loop_row *row;

	config->overrun = HRPINN_OVERRUN_SKIP;
	start(SUMMER);
	row = row_after(5 * PERIOD / 2, 20);
	assert_true(row->sequence == 1 && row->period == 3 && row->model_ns == PERIOD);
	assert_true(row_after(0, 3 * PERIOD / 2)->flags & HRPINN_ROW_LATE);
	row = row_after(0, 20);
	assert_true(row->sequence == 3 && row->period == 6 && row->deadline_ns == 6 * PERIOD);
	assert_int_equal(loop->shared->stats.skipped, 3);
}

TEST(an_overrun_can_stop_it)
{
	config->overrun = HRPINN_OVERRUN_STOP;
	start(SUMMER);
	assert_false(row_after(PERIOD - 21, 20)->flags & HRPINN_ROW_LATE);
	expect_end(EAGAIN);
	assert_true(row_after(PERIOD - 20, 20)->flags & HRPINN_ROW_LATE);
	expect_end(ETIME);
}

TEST(a_slow_reader_learns_what_it_lost)
{
	const struct hrpinn_loop_row *row;
	uint64_t lost;

	config->row_slots = 4;
	config->cycles = 20;
	start(SUMMER);
	for (int i = 0; i < 10; i++)
		serve(0, 0);
	assert_int_equal(hrpinn_loop_read(loop, &row, &lost), 0);
	assert_true(row->sequence == 7 && lost == 6);
	/* Row 12 is being written over row 8. */
	serve(0, 0);
	hrpinn_ring_claim(&rig.period.rows, 12);
	assert_int_equal(hrpinn_loop_read(loop, &row, &lost), 0);
	assert_true(row->sequence == 9 && lost == 1);
	while (serve(0, 0))
		;
	assert_int_equal(hrpinn_loop_read_newest(loop, &row, &lost), 0);
	assert_true(row->sequence == 20 && lost == 10);
	expect_end(ENODATA);
}

TEST(half_a_sample_is_not_taken)
{
	struct hrpinn_loop_sample *slot;

	start(SUMMER);
	row_for(1, NULL);
	slot = hrpinn_ring_claim(&loop->samples, 2);
	slot->values[0] = NAN;
	loop->shared->samples_written = 2;
	assert_true(row_after(0, 0)->values[0] == 2);
	assert_int_equal(loop->row->flags, HRPINN_ROW_STALE);
}

TEST(timed_samples_serve_their_own_period)
{
	config->flags = HRPINN_LOOP_TIMED_SAMPLES;
	config->sample_slots = 2;
	start(SUMMER);
	assert_int_equal(hrpinn_loop_write_for(loop, 2, &(float){ 5 }, NULL), 0);
	assert_int_equal(hrpinn_loop_write_for(loop, 3, &(float){ 7 }, NULL), -EAGAIN);
	assert_true(row_after(0, 0)->values[0] == 0);
	assert_int_equal(hrpinn_loop_write_for(loop, 1, &(float){ 7 }, NULL), -ETIME);
	assert_true(row_after(0, 0)->values[0] == 5);
}

TEST(a_sample_that_is_not_finite_is_a_fault)
{
	start(SUMMER);
	row_for(3, NULL);
	hrpinn_loop_write(loop, &(float){ INFINITY }, NULL);
	assert_false(serve(0, 0));
	expect_end(EDOM);
	assert_true(loop->shared->state[0] == 3);
}

TEST(so_is_a_state)
{
	start(SUMMER);
	for (int i = 0; i < 8; i++)
		row_for(4e37f, NULL);
	assert_false(serve(0, 0));
	expect_end(ERANGE);
	assert_true(isfinite((float)loop->shared->state[0]));
}

TEST(interpolated_inputs_run_a_sample_late)
{
	config->inputs[0] = 2;
	start("version 1\nstep 0.125 s\nintegrator heun\ninputs interpolated\n"
	      "state x\ninput u\nx' = 8 * u\n");
	assert_true(loop->layout.delayed);
	assert_true(row_for(4, NULL)->values[0] == 3);
	assert_true(row_for(10, NULL)->values[0] == 10);
}

static void observe(unsigned int column, double gain)
{
	config->observer.measurements = 1;
	config->observer.column[0] = column;
	config->observer.gain[0][0] = gain;
	config->observer.scale[0] = 2;
}

TEST(corrects_and_then_steps)
{
	const struct hrpinn_loop_row *row;

	config->state[0] = 1;
	observe(1, 0.25);
	start(SUMMER "output y = 2 * x\n");
	row = row_for(10, &(float){ 6 });
	assert_true(row->values[0] == 12 && row->values[1] == 24 && row->values[2] == 4);
	assert_true(row->level == 2 && row->flags == HRPINN_ROW_CORRECTED);
	row = row_for(0, NULL);
	assert_true(row->values[0] == 12 && row->values[2] == 0 && !row->flags);
	assert_true(row_for(0, &(float){ 16 })->values[0] == 10);
	/* A measurement is used once. */
	assert_true(row_after(0, 0)->values[0] == 10);
}

TEST(an_output_that_feeds_through_meets_its_own_input)
{
	observe(1, 0);
	start(SUMMER "output y = x + 100 * u\n");
	assert_false(row_for(1, &(float){ 100.5 })->flags & HRPINN_ROW_CORRECTED);
	assert_true(row_for(2, &(float){ 201.25 })->values[2] == 0.5);
	assert_true(row_for(3, &(float){ 0 })->values[2] == 0.25);
}

TEST(an_angle_is_corrected_the_short_way)
{
	const struct hrpinn_loop_row *row;

	config->state[0] = 3.1;
	observe(0, 0.75);
	start(HEAD "state x wraps\ninput u\nx' = u\n");
	row = row_for(0, &(float){ -3.1f });
	assert_float_equal(row->values[1], 2 * M_PI - 6.2, 1e-6);
	assert_float_equal(row->values[0], 3.1 + 0.75 * (2 * M_PI - 6.2) - 2 * M_PI, 1e-6);
}

TEST(the_alarm_needs_persistence)
{
	static const float measured[] = { 7, -7, 6, 7, 7, -7, 7, 0, 7 };
	static const bool alarm[] = { 0, 0, 0, 0, 0, 1, 1, 0, 0 };

	observe(0, 0);
	config->observer.threshold = 3;
	config->observer.persistence = 3;
	start(SUMMER);
	for (size_t i = 0; i < ARRAY_SIZE(measured); i++)
		assert_int_equal(!!(row_for(0, &measured[i])->flags & HRPINN_ROW_ALARM), alarm[i]);
	assert_true(loop->shared->stats.alarms == 2 && loop->shared->stats.first_alarm == 6);
}

TEST(rows_say_when_the_network_is_out_of_range)
{
	const struct net_shape shape = { .depth = 2, .width = { 1, 2, 1 } };
	struct rng rng = rng_seed(1, 0);
	struct model *model = model_of(HEAD "state x\ninput u\nresidual r = network(x)\n"
					    "x' = 8 * u + r / 1000\n",
				       net_create(&shape, &rng));

	model->in[0].low = -1.5;
	model->in[0].high = 1.5;
	start_model(model);
	assert_false(row_for(1, NULL)->flags || row_for(1, NULL)->flags);
	assert_int_equal(row_for(-2, NULL)->flags, HRPINN_ROW_OUT_OF_RANGE);
	assert_false(row_for(0, NULL)->flags);
}

#define EXPECT_REFUSED(error, ...)                                                            \
	assert_int_equal(hrpinn_period_configure(&(struct hrpinn_loop_config){ __VA_ARGS__ }, \
						 &loop->options, rig.program->header,         \
						 &loop->layout, &cause),                      \
			 -(error))

TEST(outputs_first_gives_the_row_of_the_samples_own_time)
{
	const struct hrpinn_loop_row *row;

	config->state[0] = 1;
	loop->options.flags = HRPINN_OPTION_OUTPUTS_FIRST;
	start(SUMMER "output y = x + 100 * u\n");
	assert_false(loop->layout.delayed);
	row = row_for(2, NULL);
	assert_true(row->values[0] == 1 && row->values[1] == 201);
	row = row_for(5, NULL);
	assert_true(row->values[0] == 3 && row->values[1] == 503);
}

TEST(outputs_first_corrects_before_it_commands)
{
	const struct hrpinn_loop_row *row;

	observe(0, 0.5);
	loop->options.flags = HRPINN_OPTION_OUTPUTS_FIRST;
	start(SUMMER "output y = 2 * x\n");
	row = row_for(1, &(float){ 8 });
	assert_true(row->values[0] == 4 && row->values[1] == 8 && row->values[2] == 8);
	assert_true(row_for(0, NULL)->values[0] == 5);
}

TEST(outputs_first_ends_an_interpolating_step_at_the_sample)
{
	loop->options.flags = HRPINN_OPTION_OUTPUTS_FIRST;
	start("version 1\nstep 0.125 s\nintegrator heun\ninputs interpolated\n"
	      "state x\ninput u\nx' = 8 * u\n");
	assert_true(row_for(2, NULL)->values[0] == 0);
	assert_true(row_for(4, NULL)->values[0] == 3);
	assert_true(row_for(10, NULL)->values[0] == 10);
}

TEST(a_map_coordinate_is_carried_exactly)
{
	const double measured = 5412345.3125;

	config->state[0] = 5412345.125;
	observe(0, 1);
	loop->options.flags = HRPINN_OPTION_DOUBLES;
	start(SUMMER);
	assert_int_equal(hrpinn_loop_write_double(loop, &(double){ 0 }, &measured), 1);
	assert_true(row_after(0, 0)->values[0] == (float)measured);
	assert_true(hrpinn_loop_values(loop)[0] == measured &&
		    hrpinn_loop_values(loop)[1] == 0.1875);
}

TEST(a_loop_of_floats_refuses_doubles)
{
	start(SUMMER);
	assert_int_equal(hrpinn_loop_write_double(loop, &(double){ 0 }, NULL), -EINVAL);
	assert_null(hrpinn_loop_values(loop));
}

TEST(a_heartbeat_that_stands_still_ends_it)
{
	loop->options.heartbeat_ns = 2 * PERIOD;
	start(SUMMER);
	assert_true(serve(0, 0) && serve(0, 0));
	hrpinn_loop_beat(loop);
	assert_true(serve(0, 0) && serve(0, 0));
	assert_false(serve(0, 0));
	assert_int_equal(loop->shared->end, HRPINN_END_HEARTBEAT);
}

TEST(an_alarm_can_end_it_with_its_row)
{
	observe(0, 0);
	config->observer.threshold = 3;
	config->observer.persistence = 2;
	loop->options.flags = HRPINN_OPTION_STOP_ON_ALARM;
	start(SUMMER);
	row_for(0, &(float){ 7 });
	expect_end(EAGAIN);
	assert_true(row_for(0, &(float){ 7 })->flags & HRPINN_ROW_ALARM);
	expect_end(EBADE);
}

TEST(missed_edges_are_skipped_periods)
{
	const struct hrpinn_loop_row *row;

	start(SUMMER);
	hrpinn_period_trigger(&rig.period, 7 * PERIOD + 3, 0);
	row = row_after(10, 20);
	assert_true(row->period == 1 && row->deadline_ns == 7 * PERIOD + 3);
	hrpinn_period_trigger(&rig.period, 10 * PERIOD, 2);
	row = row_after(10, 20);
	assert_true(row->period == 4 && row->sequence == 2 && row->deadline_ns == 10 * PERIOD);
}

TEST(a_period_that_begins_early_is_not_late)
{
	start(SUMMER);
	assert_false(row_after(-500, 20)->flags & HRPINN_ROW_LATE);
	assert_int_equal(loop->shared->stats.wakeup.max_ns, 0);
}

TEST(a_swap_with_outputs_first_carries_states_by_name)
{
	struct hrpinn *other = program_of(model_of(
		HEAD "state c, b\ninput u\nc' = 8\nb' = 0\noutput y = b + 100 * c\n", NULL));
	struct hrpinn_stepper stepper = { .program = other->header, .machine = other->machine };
	struct hrpinn_change change = { .stepper = &stepper };
	const struct hrpinn_loop_row *row;
	const char *cause;

	config->state[0] = 3;
	config->state[1] = 7;
	loop->options.flags = HRPINN_OPTION_OUTPUTS_FIRST;
	start(HEAD "state a, b\ninput u\na' = 0\nb' = 0\noutput y = a + b\n");
	assert_int_equal(hrpinn_period_prepare_swap(&rig.period, rig.program->header, &stepper, 0,
						    &cause),
			 0);
	rig.period.offer = &change;
	row = row_for(0, NULL);
	assert_true(change.done && isnan(row->values[0]) && row->values[1] == 7 &&
		    row->values[2] == 7);
	assert_true(row_for(0, NULL)->values[2] == 107);
	hrpinn_close(other);
}

TEST(refuses_bad_configurations)
{
	const char *cause;

	start(SUMMER);
	EXPECT_REFUSED(EINVAL, .period_ns = PERIOD + 1);
	EXPECT_REFUSED(0, .period_ns = 50000, .flags = HRPINN_LOOP_ANY_PERIOD);
	EXPECT_REFUSED(EINVAL, .period_ns = 49999, .flags = HRPINN_LOOP_ANY_PERIOD);
	EXPECT_REFUSED(EINVAL, .period_ns = 60000000001, .flags = HRPINN_LOOP_ANY_PERIOD);
	EXPECT_REFUSED(EINVAL, .budget_ns = PERIOD + 1);
	EXPECT_REFUSED(EINVAL, .flags = 4);
	EXPECT_REFUSED(EINVAL, .padding = 1);
	EXPECT_REFUSED(EINVAL, .overrun = 3);
	EXPECT_REFUSED(EINVAL, .stale = 2);
	EXPECT_REFUSED(EINVAL, .catch_up_limit = HRPINN_LOOP_MAX_CATCH_UP + 1);
	EXPECT_REFUSED(EINVAL, .row_slots = 3);
	EXPECT_REFUSED(EINVAL, .sample_slots = 2 * HRPINN_LOOP_MAX_SLOTS);
	EXPECT_REFUSED(EINVAL, .state[1] = 1);
	EXPECT_REFUSED(EDOM, .state[0] = 1e39);
	EXPECT_REFUSED(EDOM, .inputs[0] = NAN);
	EXPECT_REFUSED(EINVAL, .observer.measurements = 33);
	EXPECT_REFUSED(EINVAL, .observer = { .measurements = 1, .column[0] = 1 });
	EXPECT_REFUSED(EINVAL, .observer = { .measurements = 1, .persistence = 1 });
	EXPECT_REFUSED(EINVAL, .observer = { .measurements = 1, .gain[1][0] = 1 });
	EXPECT_REFUSED(EDOM, .observer = { .measurements = 1, .gain[0][0] = INFINITY });
	EXPECT_REFUSED(EDOM, .observer = { .measurements = 1, .threshold = -1 });
}

static int check_swap(const char *text, uint32_t flags)
{
	struct hrpinn *other = program_of(model_of(text, NULL));
	const char *cause;
	int ret = hrpinn_period_prepare_swap(&rig.period, rig.program->header,
					     &(struct hrpinn_stepper){ .program = other->header },
					     flags, &cause);

	hrpinn_close(other);
	return ret;
}

TEST(refuses_bad_swaps)
{
	static const char slower[] = "version 1\nstep 1 s\nstate x\ninput u\nx' = u\n";

	start(SUMMER);
	assert_int_equal(check_swap(HEAD "state x\ninput u\nx' = -x\n", 0), 0);
	assert_int_equal(check_swap(HEAD "state y\ninput u\ny' = u\n", 0), -EINVAL);
	assert_int_equal(check_swap(SUMMER "output y = x\n", 0), -EINVAL);
	assert_int_equal(check_swap(slower, 0), -EINVAL);
	assert_int_equal(check_swap(slower, HRPINN_LOOP_ANY_PERIOD), 0);
}

#define CASE(name) cmocka_unit_test_teardown(name, reset)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(takes_the_newest_sample_and_holds_it),
		CASE(stale_inputs_can_stop_it),
		CASE(catches_up_and_tells_the_causes_apart),
		CASE(skipping_shows_in_every_later_row),
		CASE(an_overrun_can_stop_it),
		CASE(a_slow_reader_learns_what_it_lost),
		CASE(half_a_sample_is_not_taken),
		CASE(timed_samples_serve_their_own_period),
		CASE(a_sample_that_is_not_finite_is_a_fault),
		CASE(so_is_a_state),
		CASE(interpolated_inputs_run_a_sample_late),
		CASE(corrects_and_then_steps),
		CASE(an_output_that_feeds_through_meets_its_own_input),
		CASE(an_angle_is_corrected_the_short_way),
		CASE(the_alarm_needs_persistence),
		CASE(rows_say_when_the_network_is_out_of_range),
		CASE(outputs_first_gives_the_row_of_the_samples_own_time),
		CASE(outputs_first_corrects_before_it_commands),
		CASE(outputs_first_ends_an_interpolating_step_at_the_sample),
		CASE(a_map_coordinate_is_carried_exactly),
		CASE(a_loop_of_floats_refuses_doubles),
		CASE(a_heartbeat_that_stands_still_ends_it),
		CASE(an_alarm_can_end_it_with_its_row),
		CASE(missed_edges_are_skipped_periods),
		CASE(a_period_that_begins_early_is_not_late),
		CASE(a_swap_with_outputs_first_carries_states_by_name),
		CASE(refuses_bad_configurations),
		CASE(refuses_bad_swaps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
