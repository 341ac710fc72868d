// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Synthetic boards and meters, whose true power is known, against the report's estimates. */
#include <math.h>

#include "energy/estimate.h"
#include "energy/meter.h"
#include "energy/schedule.h"
#include "tests/unit/support/scratch.h"

#define RECORDINGS 200
#define MAX_LOADS 16
#define BOOTED 1000 /* when the recording starts, by the board's clock */
#define PAPER_VOLTS 5.11

enum sampling {
	SAMPLING_POINT,
	SAMPLING_MEAN,
	SAMPLING_FILTERED,
	SAMPLING_COUNTER,
	SAMPLINGS
};

struct world {
	struct rng rng;
	struct schedule schedule;
	enum window_kind kind;
	double idle, warming, sway, sway_period; /* W, W/s, W and s */
	double added[MAX_LOADS], marker;

	enum sampling sampling;
	double rate, noise, step; /* Hz, W and W; for a counter the step is in J */
	double lead, drift; /* how long the meter runs before the recording, and its clock's gain */
	double jump_at, jump; /* of its clock */

	struct recording recording;
	double *level; /* above idle, for each window */
	struct alignment alignment;
	struct estimates estimates;
};

static double uniform(struct world *world, double low, double high)
{
	return rng_uniform(&world->rng, low, high);
}

/* HRPINN_SEED tries other worlds than those of the usual run. */
static struct world world_of(int index)
{
	struct world world = { .rng = rng_seed(atoi(getenv("HRPINN_SEED") ?: "0"), index) };

	world.schedule = (struct schedule){ 2, 3, 10, 10, true };
	world.kind = WINDOW_FLAT_OUT;
	world.idle = uniform(&world, 1, 4);
	world.warming = uniform(&world, -1e-4, 3e-4);
	world.sway = uniform(&world, 0, 0.005);
	world.sway_period = uniform(&world, 150, 600);
	for (int i = 0; i < MAX_LOADS; i++)
		world.added[i] = uniform(&world, 0.27, 0.54);
	world.marker = uniform(&world, 0.2, 0.5);
	world.sampling = index % SAMPLING_COUNTER;
	world.rate = 10;
	world.noise = uniform(&world, 0.002, 0.01);
	world.step = 0.001;
	world.lead = uniform(&world, 0, 60);
	world.drift = uniform(&world, -200e-6, 200e-6);
	return world;
}

static void world_release(struct world *world)
{
	estimates_release(&world->estimates);
	recording_release(&world->recording);
	free(world->level);
}

/* Goes through the recording's file, as a user's does. */
static void record(struct world *world, const struct slot *slots, size_t count, double pause)
{
	struct recording start = { .about = json_pack("{sb}", "synthetic", true) };
	FILE *file = tmpfile();
	double time = BOOTED;

	world->level = NEW(double, count);
	assert_int_equal(recording_write_start(file, "r", &start), 0);
	for (size_t i = 0; i < count; i++) {
		int load = slots[i].load;
		char name[] = { load < 0 ? 0 : 'a' + load, 0 };
		struct window window = { .kind = load == SLOT_IDLE ? WINDOW_IDLE : WINDOW_MARKER,
					 .name = name,
					 .start = time,
					 .end = time + slots[i].length,
					 .steps = 1000000 };

		if (load >= 0)
			window.kind = world->kind;
		if (load != SLOT_IDLE)
			world->level[i] = load < 0 ? world->marker : world->added[load];
		assert_int_equal(recording_write_window(file, "r", &window), 0);
		time = window.end + uniform(world, 1e-4, pause);
	}
	rewind(file);
	assert_int_equal(recording_read(&world->recording, file, "r"), 0);
	estimates_init(&world->estimates, &world->recording);
	json_decref(start.about);
	fclose(file);
}

static void record_schedule(struct world *world)
{
	struct slot *slots __autofree = schedule_make(&world->schedule, &world->rng);

	record(world, slots, schedule_count(&world->schedule), 0.01);
}

/* Before the recording the board is busy with something heavier. A command's power varies. */
static double true_power(const struct world *world, double time)
{
	double power = world->idle + world->warming * (time - BOOTED) +
		       world->sway * sin(2 * M_PI * time / world->sway_period);

	if (time < BOOTED - 5)
		return power + 2 * (sin(time / 3) + sin(time / 1.3) > 0);
	for (size_t i = 1; i < world->recording.windows; i += 2) {
		const struct window *window = &world->recording.window[i];
		double phase = (time - window->start) / window_length(window);

		if (phase >= 0 && phase < 1)
			return power +
			       world->level[i] * (window->kind == WINDOW_COMMAND ? 1.5 - phase : 1);
	}
	return power;
}

static double true_energy(const struct world *world, double from, double to, int parts)
{
	double sum = 0;

	for (int i = 0; i < parts; i++)
		sum += true_power(world, from + (to - from) * (i + 0.5) / parts);
	return sum * (to - from) / parts;
}

static FILE *write_log(struct world *world)
{
	double end = world->recording.window[world->recording.windows - 1].end + 5;
	double step = 1 / world->rate, start = BOOTED - world->lead, filtered = world->idle;
	int parts = world->rate < 20 ? 20 : 1;
	FILE *file = tmpfile();
	double counted = 0;

	fprintf(file, "time (s),%s\n",
		world->sampling == SAMPLING_COUNTER ? "energy (J)" : "P (W)");
	for (double time = start; time < end; time += step) {
		double noise = world->noise * rng_normal(&world->rng);
		double value = true_energy(world, time - step, time, parts) / step;
		double stamp = (time - start) * (1 + world->drift) + uniform(world, 0, step / 20);

		filtered += (value - filtered) * (1 - exp(-step / 0.2));
		counted += (value + noise) * step;
		if (world->sampling == SAMPLING_POINT)
			value = true_power(world, time);
		else if (world->sampling == SAMPLING_FILTERED)
			value = filtered;
		value = world->sampling == SAMPLING_COUNTER ? counted : value + noise;
		fprintf(file, "%.4f,%.4f\n", stamp + (time > world->jump_at ? world->jump : 0),
			world->step * round(value / world->step));
	}
	rewind(file);
	return file;
}

static int analyse(struct world *world, FILE *file)
{
	struct trace trace = {};
	struct meter_log log;
	int ret =
		meter_read(&log, rows_open_stream(file, "log"), &(struct meter_options){}, &trace);

	assert_int_equal(ret, 0);
	ret = align_find(&world->alignment, &world->recording, &trace) ?:
		      estimates_from_trace(&world->estimates, &world->recording, &trace,
					   &world->alignment);
	trace_release(&trace);
	return ret;
}

struct tally {
	int loads, covered, clocks, clocks_covered;
	double worst, width[RECORDINGS * MAX_LOADS]; /* as shares of the truth */
};

static void count_loads(struct tally *tally, const struct world *world)
{
	assert_int_equal(world->estimates.count, world->schedule.loads);
	for (int i = 0; i < world->schedule.loads; i++) {
		const struct estimate *load = &world->estimates.load[i];
		double error = fabs(load->added - world->added[i]);

		assert_int_equal(load->windows, world->schedule.rounds);
		tally->covered += error <= estimate_doubt(load);
		tally->worst = fmax(tally->worst, error / world->added[i]);
		tally->width[tally->loads++] = estimate_doubt(load) / world->added[i];
	}
}

static void run_world(struct tally *tally, struct world *world)
{
	const struct alignment *found = &world->alignment;
	double late;

	record_schedule(world);
	if (analyse(world, write_log(world)))
		fail_msg("world %d, %g Hz: %s", tally->clocks, world->rate, hrpinn_error());
	count_loads(tally, world);
	/* A meter that averages or filters shows each edge late, which looks like an offset. */
	late = alignment_apply(found, BOOTED) - world->lead;
	if (fabs(late) > 0.25 + 1.5 / world->rate + 2 * alignment_error(found, BOOTED))
		fail_msg("world %d, %g Hz: the offset is %g s out", tally->clocks, world->rate,
			 late);
	tally->clocks++;
	tally->clocks_covered += fabs(found->drift - world->drift) < NORMAL_95 * found->drift_error;
	world_release(world);
}

static void expect_coverage(const char *title, const struct tally *tally)
{
	print_message(
		"# synthetic, %s: %d of %d covered, median half-width %.2f%%, worst error %.2f%%\n",
		title, tally->covered, tally->loads, 100 * median(tally->width, tally->loads),
		100 * tally->worst);
	assert_true(tally->covered >= 0.9 * tally->loads);
	assert_true(tally->clocks_covered >= 0.9 * tally->clocks);
}

TEST(intervals_cover_the_truth)
{
	static const double steps[] = { 0.0001, 0.001, 0.005, 0.02 };
	struct tally tally = {};

	for (int i = 0; i < RECORDINGS; i++) {
		struct world world = world_of(i);

		world.schedule.rounds = 1 + (int)(rng_next(&world.rng) % 3);
		world.rate = pow(10, 2. * i / (RECORDINGS - 1));
		world.noise = uniform(&world, 0.002, 0.05);
		world.step = steps[i % ARRAY_SIZE(steps)];
		run_world(&tally, &world);
	}
	expect_coverage("1 to 100 Hz", &tally);
	assert_true(median(tally.width, tally.loads) < 0.06);
}

TEST(ten_hertz_is_within_one_percent)
{
	struct tally tally = {};

	for (int i = 0; i < RECORDINGS; i++) {
		struct world world = world_of(RECORDINGS + i);

		run_world(&tally, &world);
	}
	expect_coverage("10 Hz", &tally);
	assert_true(tally.worst < 0.01);
}

TEST(commands_whose_power_varies)
{
	struct tally tally = {};

	for (int i = 0; i < 30; i++) {
		struct world world = world_of(i);

		world.kind = WINDOW_COMMAND;
		run_world(&tally, &world);
	}
	expect_coverage("commands", &tally);
	assert_true(tally.worst < 0.03);
}

TEST(counters_fine_and_coarse)
{
	struct tally tally = {};

	for (int i = 0; i < 30; i++) {
		struct world world = world_of(i);

		world.sampling = SAMPLING_COUNTER;
		world.step = i % 2 ? 3.6 : 0.001;
		world.schedule.window = i % 2 ? 60 : 10;
		world.schedule.idle = world.schedule.window;
		world.rate = 4;
		record_schedule(&world);
		assert_int_equal(analyse(&world, write_log(&world)), 0);
		count_loads(&tally, &world);
		world_release(&world);
	}
	expect_coverage("counters", &tally);
	assert_true(tally.worst < 0.06);
}

TEST(drift_is_found_in_a_long_recording)
{
	struct world world = world_of(0);

	world.schedule.rounds = 120;
	world.rate = 5;
	world.drift = 180e-6;
	record_schedule(&world);
	assert_int_equal(analyse(&world, write_log(&world)), 0);
	assert_float_equal(1e6 * world.alignment.drift, 180, 8);
	assert_float_equal(world.estimates.load[1].added / world.added[1], 1, 0.002);
	world_release(&world);
}

TEST(a_faint_load_gets_only_a_bound)
{
	for (int i = 0; i < 20; i++) {
		struct world world = world_of(i);
		const struct estimate *load;

		world.added[0] = 0.008;
		world.added[1] = i % 2 ? world.added[1] : 0;
		world.step = 0.02;
		world.noise = 0.01;
		record_schedule(&world);
		assert_int_equal(analyse(&world, write_log(&world)), 0);
		load = world.estimates.load;
		assert_false(estimate_is_resolved(load));
		assert_in_range(1000 * estimate_ceiling(load), 8, 50);
		assert_int_equal(estimate_is_resolved(load + 1), i % 2);
		world_release(&world);
	}
}

/* Logs of an idle board, of one that wanders, of another recording, and with a clock that jumps. */
TEST(a_missing_pattern_is_refused)
{
	for (int i = 0; i < 120; i++) {
		struct world world = world_of(i), other = world_of(1000 + i);

		other.rate = i % 3 ? 10 : 1;
		other.schedule.window = 17;
		other.schedule.idle = 6;
		other.schedule.rounds = 4;
		if (i % 4 < 2) {
			memset(other.added, 0, sizeof(other.added));
			other.marker = 0;
			other.sway = i % 4 * 0.2;
			other.sway_period = uniform(&other, 15, 100);
		} else if (i % 4 == 3) {
			other = world;
			other.jump_at = BOOTED + 85;
			other.jump = 6;
		}
		record_schedule(&world);
		record_schedule(&other);
		if (analyse(&world, write_log(&other)) >= 0)
			fail_msg("world %d was not refused", i);
		world_release(&world);
		world_release(&other);
	}
}

static void read_counter(struct world *world, double time, double *counted, double *last)
{
	struct recording *recording = &world->recording;

	*counted += true_energy(world, *last, time, 2000);
	*last = time;
	*APPEND(recording->sample, recording->samples) =
		(struct sample){ time + uniform(world, 0, 1e-5),
				 3.6 * floor(*counted / recording->resolution), PAPER_VOLTS };
}

/* Sixteen models for 120 s each, on a board that draws 8 to 10 mAh in that time. */
static void read_by_hand(struct tally *tally, int index, double first_idle, double idle)
{
	struct world world = world_of(index);
	struct slot slots[2 * MAX_LOADS + 1];
	double counted = uniform(&world, 0, 100), last = BOOTED;

	world.schedule = (struct schedule){ .loads = MAX_LOADS, .rounds = 1 };
	world.idle = uniform(&world, 0.96, 1);
	world.warming = 0;
	for (int i = 0; i <= 2 * MAX_LOADS; i++) {
		double length = (i % (2 * MAX_LOADS) ? idle : first_idle) + uniform(&world, 0, 10);

		slots[i] = i % 2 ? (struct slot){ i / 2, 120 } : (struct slot){ SLOT_IDLE, length };
	}
	record(&world, slots, ARRAY_SIZE(slots), 0.01);
	world.recording.resolution = 3.6 * PAPER_VOLTS;
	for (size_t i = 0; i < ARRAY_SIZE(slots); i += 2) {
		read_counter(&world, world.recording.window[i].start, &counted, &last);
		read_counter(&world, world.recording.window[i].end, &counted, &last);
	}
	assert_int_equal(estimates_from_readings(&world.estimates, &world.recording), 0);
	assert_float_equal(world.estimates.load->resolution, 0.1533, 0.0001);
	/* The paper's 19% is half a count of the load's own reading, against about 0.4 W. */
	assert_float_equal(world.estimates.load->doubt.resolution / 0.4, 0.19, 0.03);
	count_loads(tally, &world);
	world_release(&world);
}

TEST(the_papers_hand_read_counter)
{
	struct tally papers = {}, ours = {};

	for (int i = 0; i < 50; i++) {
		read_by_hand(&papers, i, 60, 30);
		read_by_hand(&ours, i, 120, 120);
	}
	expect_coverage("by hand, 30 s idle", &papers);
	expect_coverage("by hand, 120 s idle", &ours);
	assert_true(median(ours.width, ours.loads) < 0.32);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intervals_cover_the_truth),
		cmocka_unit_test(ten_hertz_is_within_one_percent),
		cmocka_unit_test(commands_whose_power_varies),
		cmocka_unit_test(counters_fine_and_coarse),
		cmocka_unit_test(drift_is_found_in_a_long_recording),
		cmocka_unit_test(a_faint_load_gets_only_a_bound),
		cmocka_unit_test(a_missing_pattern_is_refused),
		cmocka_unit_test(the_papers_hand_read_counter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
