// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Speed control at 1 kHz, with an observer that notices a failing bearing. In each
 * period this thread reads the sensor, the loop corrects its state and predicts the
 * next, and this thread writes the drive from that prediction. The simulated motor's
 * friction grows by half after one second.
 *
 *	hrpinnctl export models/servo.plant -o servo.program
 *	hrpinnctl linearize models/servo.plant --state speed=100 --measure speed \
 *		--noise 0.1 --process-noise 0.005 --threshold 3 -o servo.observer
 *	./observer servo.program servo.observer >motor.csv
 *
 * Put your own sensor and drive in place of the motor. -u runs the loop in this
 * process, and -s FACTOR in slow motion, for an emulator.
 */
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <hrpinn_loop.h>

enum {
	CURRENT,
	SPEED,
	STATES,
	INNOVATION = STATES
};

#define STEP 0.001 /* s */
#define PERIODS 1500
#define WEAR_AFTER 1000
#define MAX_VOLTAGE 12

struct motor {
	double current, speed; /* A, rad/s */
	uint64_t periods;
};

static void motor_advance(struct motor *motor, double voltage)
{
	double wear = motor->periods++ < WEAR_AFTER ? 1 : 1.5, h = STEP / 20;

	for (int i = 0; i < 20; i++) {
		double friction = wear * (0.0002 * motor->speed + 0.004 * tanh(motor->speed / 0.5));

		motor->current += h * (voltage - 1.2 * motor->current - 0.05 * motor->speed) /
				  0.004;
		motor->speed += h * (0.05 * motor->current - friction) / 0.0002;
	}
}

/* With noise of 0.1 rad/s. */
static float motor_sense(const struct motor *motor)
{
	return (float)(motor->speed + 0.2 * (drand48() + drand48() + drand48() - 1.5));
}

/* Proportional and integral, towards a speed that rises to 100 rad/s and then sways. */
static float regulate(double *integral, double t, double speed)
{
	double error = fmin(400 * t, 100) + 10 * sin(8 * t) - speed;

	*integral = fmin(fmax(*integral + 2 * STEP * error, -MAX_VOLTAGE), MAX_VOLTAGE);
	return (float)fmin(fmax(0.1 * error + *integral, -MAX_VOLTAGE), MAX_VOLTAGE);
}

/* Printing can block, so the history waits in memory for the end. */
static struct record {
	float voltage, speed, innovation, level;
	bool alarm;
} history[PERIODS];

/*
 * A sample is for one period and no other. If this thread is late for it, the loop holds
 * the old voltage, as the drive does, and takes no old measurement for a new one.
 */
static int control(struct hrpinn_loop *loop)
{
	const struct hrpinn_loop_row *row;
	float voltage = 0, next_voltage = 0, speed = 0;
	struct motor motor = { 0 };
	double integral = 0;
	int ret = hrpinn_loop_start(loop, 0);

	while (!ret) {
		ret = hrpinn_loop_wait(loop, -1);
		if (!ret)
			ret = hrpinn_loop_read(loop, &row, NULL);
		if (ret)
			break;
		if (!(row->flags & HRPINN_ROW_STALE))
			voltage = next_voltage;
		history[row->sequence - 1] = (struct record){ voltage, speed,
							      row->values[INNOVATION], row->level,
							      row->flags & HRPINN_ROW_ALARM };
		motor_advance(&motor, voltage);

		speed = motor_sense(&motor);
		next_voltage = regulate(&integral, (double)row->period * STEP, row->values[SPEED]);
		hrpinn_loop_write_for(loop, row->period + 1, &next_voltage, &speed);
	}
	return ret == -ENODATA ? 0 : ret;
}

static void report(const struct hrpinn_loop_stats *stats)
{
	puts("t,voltage,speed,innovation,level,alarm");
	for (int k = 0; k < PERIODS; k++)
		printf("%g,%.9g,%.9g,%g,%g,%d\n", k * STEP, history[k].voltage, history[k].speed,
		       history[k].innovation, history[k].level, history[k].alarm);
	fprintf(stderr, "observer: friction changed after period %d\n", WEAR_AFTER);
	if (stats->alarms)
		fprintf(stderr, "observer: alarm in period %llu\n", stats->first_alarm);
	fprintf(stderr, "observer: %llu of %d periods had no sample\n", stats->stale, PERIODS);
}

static struct hrpinn_loop *create_loop(struct hrpinn *model, const char *observer, double slowdown,
				       bool real_time)
{
	struct hrpinn_loop_config config;
	struct sched_param below;

	hrpinn_loop_defaults(&config);
	config.cycles = PERIODS;
	config.row_slots = 2048;
	config.period_ns = llrint(slowdown * STEP * 1e9);
	config.flags = HRPINN_LOOP_TIMED_SAMPLES | (slowdown != 1 ? HRPINN_LOOP_ANY_PERIOD : 0);
	below.sched_priority = (int)config.priority - 1;
	if (!real_time)
		config.priority = 0;
	else if (mlockall(MCL_CURRENT) || sched_setscheduler(0, SCHED_FIFO, &below))
		perror("observer: this thread may be late");
	if (hrpinn_loop_read_observer(model, observer, &config.observer))
		return NULL;
	return hrpinn_loop_create(model, &config);
}

static bool fits_motor(struct hrpinn *model, struct hrpinn_loop *loop)
{
	const struct hrpinn_loop_observer *observer = &hrpinn_loop_config(loop)->observer;
	const struct hrpinn_info *info = hrpinn_info(model);

	return info->states == STATES && info->inputs == 1 && !info->outputs &&
	       observer->measurements == 1 && observer->column[0] == SPEED;
}

int main(int argc, char **argv)
{
	enum hrpinn_backend backend = HRPINN_BACKEND_KERNEL;
	struct hrpinn_loop *loop = NULL;
	const char *problem = NULL;
	struct hrpinn *model;
	double slowdown = 1;
	int option;

	while ((option = getopt(argc, argv, "us:")) == 'u' || option == 's') {
		if (option == 'u')
			backend = HRPINN_BACKEND_USER;
		else
			slowdown = strtod(optarg, NULL);
	}
	if (option != -1 || optind != argc - 2 || !(slowdown >= 1 && slowdown <= 1000)) {
		fputs("usage: observer [-u] [-s FACTOR] PROGRAM OBSERVER\n", stderr);
		return 2;
	}
	model = hrpinn_open_file(argv[optind], backend);
	if (model)
		loop = create_loop(model, argv[optind + 1], slowdown,
				   backend != HRPINN_BACKEND_USER);
	if (loop && !fits_motor(model, loop))
		problem =
			"expected the states current and speed, one input, and the speed measured";
	else if (!loop || control(loop))
		problem = hrpinn_error();
	if (problem)
		fprintf(stderr, "observer: %s\n", problem);
	else
		report(&hrpinn_loop_status(loop)->stats);
	hrpinn_loop_close(loop);
	hrpinn_close(model);
	return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}
