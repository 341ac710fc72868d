// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Rows at their own times against the samples that they must give. */
#include <math.h>

#include "tests/unit/support/scratch.h"
#include "train/data.h"
#include "train/hrpinn_recording.h"

#define LAG "step 1 s\nstate x, y\nstate a wraps\ninput u\nx' = u - x\ny' = x\na' = u\n"

static struct hrpinn_dataset *dataset;

static const struct dataset *read_tables(const char *plant, const struct hrpinn_recording *tables,
					 size_t count,
					 const struct hrpinn_recording_options *options)
{
	struct hrpinn_model *model = hrpinn_model_parse(plant, strlen(plant), "plant");

	assert_non_null(model);
	hrpinn_dataset_free(dataset);
	dataset = hrpinn_dataset_read(model, tables, count, options, NULL);
	hrpinn_model_free(model);
	return dataset ? &dataset->data : NULL;
}

static const struct dataset *try_text(const char *text)
{
	put_file("in.csv", text);
	return read_tables(LAG, &(struct hrpinn_recording){ .path = "in.csv" }, 1, NULL);
}

static const struct take *read_text(const char *text, size_t trajectories)
{
	const struct dataset *data = try_text(text);

	if (!data)
		fail_msg("%s\n%s", text, hrpinn_error());
	assert_int_equal(data->trajectories, trajectories);
	return data->trajectory;
}

static void expect_all(const double *found, const double *expected, size_t count)
{
	assert_non_null(found);
	for (size_t i = 0; i < count; i++) {
		if (isnan(expected[i]) ? !isnan(found[i]) : !(fabs(found[i] - expected[i]) < 1e-6))
			fail_msg("element %zu is %g, not %g", i, found[i], expected[i]);
	}
}

#define expect(found, ...) \
	expect_all(found, (double[]){ __VA_ARGS__ }, ARRAY_SIZE(((double[]){ __VA_ARGS__ })))

TEST(every_spelling_of_time_is_heard)
{
	static const char *const clocks[][4] = {
		{ "seconds", "0", "2", "4" },
		{ "Test_Time", "10", "12", "14" },
		{ "Elapsed Time (s)", "0", "2", "4" },
		{ "Time Stamp", "0", "2", "4" },
		{ "rel_time", "0", "2", "4" },
		{ "Zeit [s]", "0", "2", "4" },
		{ "millis", "0", "2000", "4000" },
		{ "TimeUS", "0", "2000000", "4000000" },
		{ "t_ms", "0", "2000", "4000" },
		{ "time", "0 ms", "2000 ms", "4 s" },
		{ "%time", "1700000000000000000", "1700000002000000000", "1700000004000000000" },
		{ "Date/Time", "31.12.2024 23:59:58", "01.01.2025 00:00:00",
		  "01.01.2025 00:00:02" },
		{ "when", "2025-02-01T10:00:00Z", "2025-02-01T10:00:02Z", "2025-02-01T10:00:04Z" },
		{ "Date,Time", "2025-01-31,23:59:59", "2025-02-01,00:00:01",
		  "2025-02-01,00:00:03" },
		{ "elapsed", "0 days 23:59:58", "1 days 00:00:00", "1 days 00:00:02" },
		{ "Step_Time,Test_Time", "0,0", "2,2", "0,4" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		char *text __autofree = xasprintf("%s,u,x\n%s,1,5\n%s,2,6\n%s,3,7\n", clocks[i][0],
						  clocks[i][1], clocks[i][2], clocks[i][3]);
		const struct take *take = read_text(text, 1);

		if (take->samples != 5)
			fail_msg("%s gave %zu samples", clocks[i][0], take->samples);
		expect(take->measured, 5, NAN, 6, NAN, 7);
		expect(take->input, 1, 1, 2, 2, 3);
	}
}

TEST(a_doubtful_clock_is_named)
{
	assert_null(try_text("Sek,u,x\n0,1,5\n0.1,1,3\n0.2,1,6\n0.3,1,2\n0.4,1,7\n"));
	expect_error("column \"Sek\" rises like a clock, by 0.1 a row");
	assert_null(try_text("t,u,x\n0,1,5\n1000,1,3\n2000,1,6\n"));
	expect_error("the rows are 1000 s apart");
	assert_null(try_text("Sample Rate,100\nu,x\n1,5\n1,3\n1,6\n"));
	expect_error("0.01 s apart");
	read_text("rise_time,u,x\n3,1,5\n1,1,3\n4,1,6\n1,1,2\n5,1,7\n", 1);
	expect(read_text("Sek,u,x\n0,1,5\n1,1,3\n3,1,6\n4,1,2\n5,1,7\n", 1)->measured, 5, 3, NAN,
	       6);
}

TEST(missing_values_and_own_times)
{
	const struct take *take = read_text("t,u,x,y\n0,1,5,\n1,,NaN,8\n2,3,7,-\n4,3,6,9\n", 1);

	expect(take->input, 1, 1, 3, 3, 3);
	expect(take->measured, 5, NAN, NAN, 8, 7, NAN, NAN, NAN, 6, 9);
	assert_true(!take->late && !take->midway);
	assert_int_equal(take->line[4], 5);

	take = read_text("t,u,x\n0,1,5\n1.5,3,6\n3.75,7,7\n", 1);
	expect(take->measured, 5, 6, NAN, 7, NAN);
	expect(take->late, 0, 0.5, 0, 0.75, 0);
	expect(take->input, 1, 2, 3, 4, 7);
	expect(take->midway, 1.5, 3, 4.5, 7, 7);
	assert_null(try_text("t,u,x\n0,1,5\n1,1,fault\n2,1,5\n"));
	expect_error("line 3, column \"x\": found \"fault\"");
}

TEST(gaps_and_restarts_split_and_a_slower_rate_does_not)
{
	const struct take *take = read_text("t,u,x\n0,1,1\n1,1,2\n2,1,3\n90,1,4\n91,1,5\n", 2);

	assert_true(!take[0].resumed && take[1].resumed && take[1].time == 90);
	expect(take[1].measured, 4, 5);
	take = read_text("t,u,x\n0,1,1\n1,1,2\n2,1,3\n0,1,4\n1,1,5\n2,1,6\n", 2);
	assert_false(take[1].resumed);
	take = read_text("t,u,x\n0,1,1\n1,1,2\n2,1,3\n3,1,4\n4,1,5\n24,1,6\n44,1,7\n64,1,8\n", 1);
	assert_int_equal(take->samples, 65);
	expect(read_text("t,u,x\n2,1,3\n1,1,2\n0,1,1\n", 1)->measured, 1, 2, 3);
	expect(read_text("t,u,x\n0,1,1\n1,1,2\n3,1,4\n2,1,3\n4,1,5\n", 1)->measured, 1, 2, 3, 4, 5);
}

static const struct take *read_columns(const double *t, const double *u, const double *x,
				       size_t rows, const char *measured, size_t trajectories)
{
	const struct hrpinn_recording table = { .names = (const char *[]){ "t (s)", "u", measured },
						.columns = (const double *[]){ t, u, x },
						.column_count = 3,
						.rows = rows };
	const struct dataset *data = read_tables(LAG, &table, 1, NULL);

	if (!data)
		fail_msg("%s", hrpinn_error());
	assert_int_equal(data->trajectories, trajectories);
	return data->trajectory;
}

TEST(jitter_is_removed_and_a_lost_row_among_it_is_seen)
{
	for (int seed = 0; seed < 40; seed++) {
		struct rng rng = rng_seed(seed, 0);
		const struct take *take;
		double t[500], x[500];
		int lost = seed % 2;

		for (int k = 0; k < 500; k++) {
			x[k] = k + (lost && k >= 200);
			t[k] = x[k] * 1.0005 + rng_uniform(&rng, -0.3, 0.3);
		}
		take = read_columns(t, x, x, 500, "x", 1);
		assert_int_equal(take->samples, 500 + lost);
		assert_null(take->late);
		expect(take->measured + 199, 199, lost ? NAN : 200, 201);
	}
}

TEST(an_input_that_falls_silent_splits_the_recording)
{
	double t[100], u[100];
	const struct take *take;

	for (int k = 0; k < 100; k++) {
		t[k] = k;
		u[k] = k == 10 || (k >= 40 && k < 60) ? NAN : k;
	}
	take = read_columns(t, u, t, 100, "x", 2);
	expect(take[0].input + 9, 9, 9, 11);
	assert_true(take[0].samples == 40 && take[1].time == 60);
}

TEST(faster_rows_are_filtered)
{
	double t[200], u[200], x[200];
	const struct take *take;

	for (int k = 0; k < 200; k++) {
		t[k] = k / 20.;
		u[k] = k % 20 < 5;
		x[k] = t[k] +
		       cos(2 * M_PI * t[k]); /* thinning would turn this hum into an offset */
	}
	take = read_columns(t, u, x, 200, "x", 1);
	expect(take->measured, 0.475, 1.475, 2.475);
	expect(take->late, 0.475, 0.475);
	expect(take->input, 0.25, 0.25);
	for (int k = 0; k < 200; k++)
		x[k] = k % 2 ? 3 : -3;
	assert_float_equal(fabs(*read_columns(t, u, x, 200, "a", 1)->measured), M_PI, 1e-6);
	for (int k = 0; k < 200; k++)
		x[k] = floor(k / 20.); /* a slower sensor's value, repeated */
	take = read_columns(t, u, x, 200, "x", 1);
	expect(take->measured, 0, 1, 2);
	assert_null(take->late);
}

TEST(rows_of_one_stamp_share_its_time)
{
	const struct take *take;
	double t[20], x[20];

	for (int k = 0; k < 20; k++) {
		x[k] = k + 2;
		t[k] = 5 * floor(x[k] / 5);
	}
	take = read_columns(t, x, x, 20, "x", 1);
	assert_int_equal(take->samples, 20);
	expect_all(take->measured, x, 20);
}

TEST(files_of_one_experiment_are_joined)
{
	const struct hrpinn_recording tables[] = {
		{ .path = "u" }, { .path = "x" }, { .path = "y" }, { .path = "u" }, { .path = "x" }
	};
	const struct dataset *data;

	put_file("u", "time,u\n10:00:00,1\n10:00:02,2\n10:00:04,3\n");
	put_file("x", "time,x\n10:00:01,5\n10:00:02,6\n10:00:03,7\n");
	put_file("y", "time,y\n10:00:00,8\n10:00:04,9\n");
	data = read_tables(LAG, tables, 5, NULL);
	assert_true(data && data->trajectories == 2 && data->channels == 2);
	expect(data->trajectory[0].input, 1, 1, 2, 2, 3);
	expect(data->trajectory[0].measured, NAN, 8, 5, NAN, 6, NAN, 7, NAN, NAN, 9);
	expect(data->trajectory[1].measured, NAN, NAN, 5, NAN);
	put_file("x", "time,x\n11:00:01,5\n11:00:02,6\n");
	assert_null(read_tables(LAG, tables, 2, NULL));
	expect_error("do not overlap");
	put_file("u", "t,u\n0,1\n2000,2\n");
	put_file("x", "t,x\n0,5\n1,6\n2,7\n");
	assert_null(read_tables(LAG, tables, 2, NULL));
	expect_error("they last 2000 s and 2 s");
}

TEST(known_values_and_units_belong_to_each_file)
{
	const struct hrpinn_known_value known[] = { { "u", 6 }, { "y", 0.8 }, { "u", 12 } };
	const struct hrpinn_recording tables[] = {
		{ .path = "a", .known = known, .known_count = 2 },
		{ .path = "b", .known = known + 2, .known_count = 1 }
	};
	const struct dataset *data;

	put_file("a", "t,x\n0,1 V\n1,2 V\n");
	put_file("b", "t,x\n0,500 mV\n1,700 mV\n");
	data = read_tables(LAG, tables, 2, NULL);
	assert_true(data && data->trajectories == 2 && !data->trajectory[1].start);
	expect(data->trajectory[0].start, NAN, 0.8, NAN);
	expect(data->trajectory[0].input, 6, 6);
	expect(data->trajectory[1].input, 12, 12);
	expect(data->trajectory[1].measured, 0.5, 0.7);
}

TEST(bad_arguments_are_errors)
{
	const struct hrpinn_signal_column unknown = { .signal = "xx", .column = "x" };
	const struct hrpinn_recording_options options = { .signals = &unknown, .signal_count = 1 };
	const double t[] = { 0, 1e15, 2e15 };

	assert_null(read_tables(LAG, NULL, 0, NULL));
	assert_null(read_tables(LAG, &(struct hrpinn_recording){}, 1, NULL));
	assert_null(read_tables(LAG, &(struct hrpinn_recording){ .path = "a" }, 1, &options));
	expect_error("the nearest is \"x\"");
	assert_null(read_tables(LAG,
				&(struct hrpinn_recording){
					.names = (const char *[]){ "t [s]", "u", "x" },
					.columns = (const double *[]){ t, t, t },
					.column_count = 3,
					.rows = 3 },
				1, NULL));
	expect_error("exceed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_spelling_of_time_is_heard),
		scratch_test(a_doubtful_clock_is_named),
		scratch_test(missing_values_and_own_times),
		scratch_test(gaps_and_restarts_split_and_a_slower_rate_does_not),
		cmocka_unit_test(jitter_is_removed_and_a_lost_row_among_it_is_seen),
		cmocka_unit_test(an_input_that_falls_silent_splits_the_recording),
		cmocka_unit_test(faster_rows_are_filtered),
		cmocka_unit_test(rows_of_one_stamp_share_its_time),
		scratch_test(files_of_one_experiment_are_joined),
		scratch_test(known_values_and_units_belong_to_each_file),
		cmocka_unit_test(bad_arguments_are_errors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
