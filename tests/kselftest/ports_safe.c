// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Whatever ends a loop leaves its actuator safe. The controller here drives the line "enable" in
 * every period, so the rig's log counts the periods that still drove it after the cause.
 * Each test also prints how long it took, which means something under scripts/vm --icount.
 * A timeout is the cause once it has run out.
 */
#include <inttypes.h>
#include <sys/mman.h>

#include "support/harness.h"
#include "support/rig.h"

#define DRIVER "step 1 s\ninput u, v\nstate x\nnext x = x + 1\noutput on = 1 / (1 - u)\n"
#define ENABLE "output on gpio " RIG_CHIP "line=4 safe=0\n"
#define SWITCH "input v gpio " RIG_CHIP "line=3 "
#define READY "trigger gpio " RIG_CHIP "line=2 "
#define MOST_PERIODS 2

static void __attribute__((constructor)) load(void)
{
	rig_load();
}

FIXTURE(safe)
{
	struct hrpinn_loop_config config;
	struct hrpinn_loop_options options;
	struct hrpinn_loop *loop;
	uint64_t staged_ns, cause_ns;
};

FIXTURE_VARIANT(safe)
{
	enum hrpinn_loop_context context;
};

FIXTURE_VARIANT_ADD(safe, interrupt){ HRPINN_CONTEXT_INTERRUPT };
FIXTURE_VARIANT_ADD(safe, thread){ HRPINN_CONTEXT_THREAD };

FIXTURE_SETUP(safe)
{
	use_context(variant->context);
	self->config = quick_config();
	self->config.period_ns *= 2;
	self->config.overrun = HRPINN_OVERRUN_SKIP;
	rig_set("broken", 0);
	rig_set("switch", 0);
}

FIXTURE_TEARDOWN(safe)
{
	rig_set("ready_ns", 0);
}

static void drive(FIXTURE_DATA(safe) * self, const char *ports)
{
	char *text __autofree = xasprintf(ENABLE "%s\n", ports);

	self->loop = try_loop_with(DRIVER, &self->config, self->options, text);
	MUST(self->loop && !rig_get("enable"));
	MUST(!hrpinn_loop_start(self->loop, 0) && next_row(self->loop, NULL));
}

/* The cause came no later than @self->cause_ns, or 0 if only the loop can tell when. */
static void expect_safe(struct __test_metadata *_metadata, FIXTURE_DATA(safe) * self, int error)
{
	const struct rig_log *log;
	uint64_t n, safe_ns = 0, driven_ns = 0, periods = 0;
	uint64_t since_ns = self->staged_ns ?: self->cause_ns;

	if (self->loop)
		EXPECT_EQ(-error, read_to_end(self->loop))
	TH_LOG("%s", hrpinn_error());
	log = rig_log();
	for (n = log->writes; n-- && log->writes - n < RIG_LOG_LENGTH;) {
		const struct rig_write *write = &log->entry[n % RIG_LOG_LENGTH];

		if (write->output != RIG_ENABLE)
			continue;
		if (!write->value && driven_ns)
			break;
		if (!write->value)
			safe_ns = write->ns;
		else if (!driven_ns)
			driven_ns = write->ns;
		periods += write->value && self->cause_ns && write->ns > self->cause_ns;
	}
	EXPECT_TRUE(safe_ns && driven_ns);
	EXPECT_LE(periods, MOST_PERIODS);
	TH_LOG("safe %.2f periods after the last command, %.2f after the cause",
	       (double)(safe_ns - driven_ns) / self->config.period_ns,
	       since_ns ? ((double)safe_ns - since_ns) / self->config.period_ns : NAN);
}

#define EXPECT_SAFE(error) expect_safe(_metadata, self, error)
/* Periods count from after the staging, since a busy host may hold the test up before it. */
#define CAUSE(action) (self->staged_ns = monotonic_ns(), (action), self->cause_ns = monotonic_ns())

TEST_F(safe, after_the_last_row)
{
	self->config.cycles = 3;
	drive(self, "");
	EXPECT_SAFE(ENODATA);
}

TEST_F(safe, after_a_stop)
{
	drive(self, "");
	CAUSE(hrpinn_loop_stop(self->loop));
	EXPECT_EQ(0, rig_get("enable"));
	EXPECT_SAFE(ENODATA);
}

TEST_F(safe, in_place_of_a_command_that_is_not_finite)
{
	drive(self, "");
	CAUSE(hrpinn_loop_write_double(self->loop, (double[]){ 1, 0 }, NULL));
	EXPECT_SAFE(ERANGE);
	/* It stays so, though the cause is gone. */
	hrpinn_loop_write_double(self->loop, (double[]){ 0, 0 }, NULL);
	usleep(3 * self->config.period_ns / 1000);
	EXPECT_EQ(0, rig_get("enable"));
}

TEST_F(safe, after_a_sensor_fails)
{
	drive(self, SWITCH);
	CAUSE(rig_set("broken", 1));
	EXPECT_SAFE(EIO);
	EXPECT_NE(NULL, strstr(hrpinn_error(), ":2: v: the port failed"));
}

TEST_F(safe, after_more_bad_readings_than_are_tolerated)
{
	drive(self, SWITCH "max=0.5 tolerate=1");
	CAUSE(rig_set("switch", 1));
	EXPECT_SAFE(EDOM);
}

TEST_F(safe, after_an_encoder_misses_an_edge)
{
	drive(self, "input v encoder " RIG_CHIP "a=0 b=1");
	CAUSE(rig_set("slip", 2));
	EXPECT_SAFE(EIO);
}

TEST_F(safe, after_another_actuator_fails)
{
	if (!rig_has_pwm())
		SKIP(return, "no device tree");
	drive(self, "output on pwm name=motor safe=0");
	rig_set("broken", 1);
	CAUSE(hrpinn_loop_write_double(self->loop, (double[]){ -0.25, 0 }, NULL));
	EXPECT_SAFE(EIO);
	EXPECT_EQ(2, hrpinn_loop_status(self->loop)->unsafe_port);
	EXPECT_NE(NULL, strstr(hrpinn_error(), "COULD NOT BE WRITTEN"));
}

TEST_F(safe, after_the_heartbeat_stops)
{
	self->options.heartbeat_ns = 20 * self->config.period_ns;
	drive(self, "");
	hrpinn_loop_beat(self->loop);
	self->cause_ns = monotonic_ns() + self->options.heartbeat_ns;
	EXPECT_SAFE(EOWNERDEAD);
}

TEST_F(safe, after_an_alarm)
{
	self->config.observer = (struct hrpinn_loop_observer){
		.measurements = 1, .persistence = 1, .threshold = 1, .column = { 1 }, .scale = { 1 }
	};
	self->options.flags = HRPINN_OPTION_STOP_ON_ALARM;
	drive(self, "measure on gpio " RIG_CHIP "line=3 scale=5 offset=1");
	CAUSE(rig_set("switch", 1));
	EXPECT_SAFE(EBADE);
}

TEST_F(safe, after_the_trigger_stops)
{
	self->options.trigger_ns = 100 * self->config.period_ns;
	rig_set("ready_ns", self->config.period_ns);
	drive(self, READY);
	rig_set("ready_ns", 0);
	self->cause_ns = monotonic_ns() + self->options.trigger_ns;
	EXPECT_SAFE(ESTALE);
}

TEST_F(safe, after_the_trigger_races)
{
	self->config.period_ns *= 10;
	self->options.trigger_ns = 1000 * self->config.period_ns;
	rig_set("ready_ns", self->config.period_ns / 10);
	drive(self, READY);
	EXPECT_SAFE(EOVERFLOW);
}

/* The owner has memory to give back, which comes before its files are closed. */
TEST_F(safe, after_its_owner_is_killed)
{
	int ready[2];
	pid_t owner;
	char byte;

	ASSERT_EQ(0, pipe(ready));
	owner = fork();
	if (!owner) {
		MUST(mmap(NULL, 16 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
			  -1, 0) != MAP_FAILED);
		drive(self, "");
		MUST(write(ready[1], "", 1) == 1);
		for (;;)
			pause();
	}
	close(ready[1]);
	ASSERT_EQ(1, read(ready[0], &byte, 1));
	CAUSE(kill(owner, SIGKILL));
	waitpid(owner, NULL, 0);
	EXPECT_SAFE(0);
}

/* The rig takes no write once its driver has let go, so the safe one came before that. */
TEST_F(safe, before_its_driver_is_unbound)
{
	drive(self, SWITCH);
	CAUSE(rig_bind(false));
	ASSERT_EQ(0, rig_bind(true));
	EXPECT_SAFE(ENXIO);
}

TEST_F(safe, before_its_cpu_is_unplugged)
{
	if (!plug_second_cpu(true))
		SKIP(return, "no CPU can be unplugged");
	self->config.cpu = 1;
	drive(self, "");
	CAUSE(plug_second_cpu(false));
	plug_second_cpu(true);
	EXPECT_SAFE(ENODEV);
}

TEST_F(safe, before_a_suspend)
{
	drive(self, "");
	self->staged_ns = monotonic_ns();
	if (!rehearse_suspend())
		SKIP(return, "this kernel cannot rehearse a suspend");
	EXPECT_SAFE(ECANCELED);
}

/* CAN is for the thread alone, so these two have no variants. */
static FIXTURE_DATA(safe) in_thread(void)
{
	FIXTURE_DATA(safe) data = { .config = quick_config() };

	data.config.overrun = HRPINN_OVERRUN_SKIP;
	return data;
}

TEST(after_a_can_sensor_falls_silent)
{
	FIXTURE_DATA(safe) data = in_thread(), *self = &data;
	const struct can_frame frame = { .can_id = 5, .len = 1 };
	pid_t sender = fork();

	for (int fd = can_socket(); !sender; usleep(10000))
		MUST(write(fd, &frame, sizeof(frame)) > 0);
	drive(self, "input v can interface=vcan0 id=5 start=0 bits=8 timeout=1s");
	kill(sender, SIGKILL);
	waitpid(sender, NULL, 0);
	self->cause_ns = monotonic_ns() + 1000000000;
	EXPECT_SAFE(ESTALE);
}

TEST(before_its_can_interface_goes_down)
{
	FIXTURE_DATA(safe) data = in_thread(), *self = &data;

	drive(self, "output on can interface=vcan0 id=5 start=0 bits=8 safe=0");
	ASSERT_EQ(0, system("ip link set vcan0 down && ip link set vcan0 up"));
	EXPECT_SAFE(ENXIO);
	EXPECT_EQ(0, hrpinn_loop_status(self->loop)->unsafe_port);
}

TEST_HARNESS_MAIN
