// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What each kind of port carries, and which ports are refused. ports_safe.c has how loops end. */
#include <fcntl.h>
#include <linux/gpio.h>
#include <sched.h>

#include "support/harness.h"
#include "support/rig.h"

#define ECHO "step 1 s\ninput a, b\noutput x = a\noutput y = b\n"
#define ENABLE "output x gpio " RIG_CHIP "line=4 safe=0\n"
#define CAN "can interface=vcan0 "

static void __attribute__((constructor)) load(void)
{
	rig_load();
}

static struct hrpinn_loop *try_ports(const char *plant, const char *ports)
{
	struct hrpinn_loop_config config = quick_config();

	config.period_ns *= 2;
	return try_loop_with(plant, &config, (struct hrpinn_loop_options){}, ports);
}

static struct hrpinn_loop *running(const char *ports)
{
	struct hrpinn_loop *loop = try_ports(ECHO, ports);

	MUST(loop && !hrpinn_loop_start(loop, 0));
	return loop;
}

/* The values of a period that began after this call. */
static const double *fresh_values(struct hrpinn_loop *loop)
{
	uint64_t now_ns = monotonic_ns();
	const struct hrpinn_loop_row *row;

	do {
		row = next_row(loop, NULL);
		MUST(row);
	} while (row->wake_ns <= now_ns);
	return hrpinn_loop_values(loop);
}

static void command(struct hrpinn_loop *loop, double a, double b)
{
	MUST(hrpinn_loop_write_double(loop, (double[]){ a, b }, NULL) > 0);
	fresh_values(loop);
}

TEST(gpio_in_the_interrupt_needs_no_process)
{
	struct hrpinn_loop *loop;

	use_context(HRPINN_CONTEXT_INTERRUPT);
	loop = running("input a gpio " RIG_CHIP "line=3 scale=-1 offset=1\n" ENABLE);
	for (int level = 0; level < 2; level++) {
		rig_set("switch", level);
		EXPECT_EQ(!level, fresh_values(loop)[0]);
		EXPECT_EQ(!level, rig_get("enable"));
	}
}

TEST(an_encoder_counts_both_ways_for_two_ports)
{
	struct hrpinn_loop *loop;
	double speed;

	use_context(HRPINN_CONTEXT_INTERRUPT);
	loop = running("input a encoder " RIG_CHIP "a=0 b=1 scale=1/4 offset=5412345.1\n"
		       "input b encoder " RIG_CHIP "a=0 b=1 read=speed\n");
	rig_set("turn", 37);
	EXPECT_TRUE(fresh_values(loop)[0] == 5412345.1 + 37 / 4.0);
	rig_set("turn", -50);
	EXPECT_TRUE(fresh_values(loop)[0] == 5412345.1 - 13 / 4.0);
	/* At rest, the speed falls as one count over the time since the last edge. */
	usleep(100000);
	speed = fresh_values(loop)[1];
	EXPECT_TRUE(speed < 0 && speed >= -10);
}

TEST(a_pwm_is_scaled_and_clamped)
{
	struct hrpinn_loop *loop;

	if (!rig_has_pwm())
		SKIP(return, "no device tree");
	use_context(HRPINN_CONTEXT_INTERRUPT);
	loop = try_ports(ECHO, "output x pwm name=motor scale=24 offset=-12 min=-6 max=9 safe=0\n");
	ASSERT_NE(NULL, loop);
	EXPECT_EQ(500000, rig_get("duty"));
	ASSERT_EQ(0, hrpinn_loop_start(loop, 0));
	command(loop, 3, 0);
	EXPECT_EQ(625000, rig_get("duty"));
	command(loop, 1e38, 0);
	EXPECT_EQ(875000, rig_get("duty"));
	command(loop, -7, 0);
	EXPECT_EQ(250000, rig_get("duty"));
	hrpinn_loop_close(loop);
	EXPECT_EQ(500000, rig_get("duty"));
}

TEST(chips_behind_a_bus_take_the_thread)
{
	const char *ports = rig_has_pwm() ? ENABLE "output x pwm name=motor safe=0\n" : ENABLE;
	struct hrpinn_loop *loop;

	MUST(!write_text("/sys/module/hrpinn_rig/parameters/sleeps", "1"));
	MUST(!rig_bind(false) && !rig_bind(true));
	loop = running(ports);
	EXPECT_EQ(HRPINN_CONTEXT_THREAD, hrpinn_loop_status(loop)->context);
	command(loop, 1, 0);
	EXPECT_EQ(1, rig_get("enable"));
	EXPECT_TRUE(!rig_has_pwm() || rig_get("duty") == 1000000);
	hrpinn_loop_close(loop);
	use_context(HRPINN_CONTEXT_INTERRUPT);
	EXPECT_TRUE(!try_ports(ECHO, ports) && errno == EOPNOTSUPP);
	MUST(!write_text("/sys/module/hrpinn_rig/parameters/sleeps", "0"));
	MUST(!rig_bind(false) && !rig_bind(true));
}

TEST(iio_in_and_out)
{
	struct hrpinn_loop *loop;

	rig_set("analog", 1000);
	loop = running("input a iio " RIG_IIO "channel=voltage1 scale=1/100 offset=-4\n"
		       "output x iio " RIG_IIO "channel=voltage0 scale=12/4096 max=12 safe=0\n");
	EXPECT_TRUE(fresh_values(loop)[0] == 6);
	EXPECT_EQ(2048, rig_get("dac"));
	rig_set("analog", 4000);
	EXPECT_TRUE(fresh_values(loop)[0] == 36);
	EXPECT_EQ(4095, rig_get("dac"));
}

TEST(a_measurement_corrects_the_observer)
{
	struct hrpinn_loop_config config = quick_config();
	struct hrpinn_loop *loop;

	rig_set("analog", 8);
	config.observer = (struct hrpinn_loop_observer){ .measurements = 1, .gain[0][0] = 0.5 };
	loop = try_loop_with(COUNTER, &config, (struct hrpinn_loop_options){},
			     "measure n iio " RIG_IIO "channel=voltage1\n");
	ASSERT_TRUE(loop && !hrpinn_loop_start(loop, 0));
	EXPECT_EQ(HRPINN_ROW_CORRECTED, next_row(loop, NULL)->flags & ~HRPINN_ROW_LATE);
	EXPECT_TRUE(hrpinn_loop_values(loop)[0] == 5 && hrpinn_loop_values(loop)[1] == 8);
}

static struct can_frame last_frame(int fd)
{
	struct can_frame frame = {};

	while (read(fd, &frame, sizeof(frame)) > 0)
		;
	return frame;
}

/* The bytes are worked out by hand from the DBC format's numbering of bits. */
TEST(can_signals_share_a_frame)
{
	struct hrpinn_loop *loop = running(
		"output x " CAN "id=0x123 bytes=4 start=4 bits=12 format=signed scale=0.5 safe=1\n"
		"output y " CAN "id=0x123 bytes=4 start=19 bits=12 order=big safe=0\n");
	struct can_frame frame;
	int fd;

	command(loop, -1.5, 0xabc);
	fd = can_socket();
	fresh_values(loop);
	frame = last_frame(fd);
	EXPECT_TRUE(frame.can_id == 0x123 && frame.len == 4);
	EXPECT_SAME("\xd0\xff\x0a\xbc", frame.data, 4);
	hrpinn_loop_close(loop);
	EXPECT_SAME("\x20\x00\x00\x00", last_frame(fd).data, 4);
}

TEST(can_signals_are_read_from_their_own_frame)
{
	const struct can_frame wanted = { .can_id = 0x18ff0001 | CAN_EFF_FLAG,
					  .len = 6,
					  .data = "\x00\x00\xc0\xbf\xff\x38" };
	const struct can_frame other = { .can_id = 1, .len = 8 };
	struct hrpinn_loop *loop;
	const double *values;
	pid_t sender = fork();

	for (int fd = can_socket(); !sender; usleep(20000))
		MUST(write(fd, &wanted, sizeof(wanted)) > 0 &&
		     write(fd, &other, sizeof(other)) > 0);
	loop = try_ports(ECHO,
			 "input a " CAN "id=0x18ff0001 start=0 bits=32 format=float timeout=60s\n"
			 "input b " CAN
			 "id=0x18ff0001 start=39 bits=16 order=big format=signed timeout=60s\n");
	kill(sender, SIGKILL);
	ASSERT_TRUE(loop && !hrpinn_loop_start(loop, 0));
	values = fresh_values(loop);
	EXPECT_TRUE(values[0] == -1.5 && values[1] == -200);
}

TEST(an_edge_starts_each_period_in_either_context_on_any_cpu)
{
	struct hrpinn_loop_config config = quick_config();

	pin_to_cpu(0);
	config.period_ns *= 2;
	for (int round = 0; round < 4; round++) {
		const struct hrpinn_loop_row *row;
		struct hrpinn_loop *loop;
		cpu_set_t all;

		use_context(round % 2 ? HRPINN_CONTEXT_THREAD : HRPINN_CONTEXT_INTERRUPT);
		memset(&all, 0xff, sizeof(all));
		sched_setaffinity(0, sizeof(all), &all);
		config.cpu = round < 2 ? 0 : -1;
		loop = try_loop_with(ECHO, &config, (struct hrpinn_loop_options){},
				     "trigger gpio " RIG_CHIP "line=3 edge=falling timeout=60s\n"
				     "input a gpio " RIG_CHIP "line=2\n");
		ASSERT_TRUE(loop && !hrpinn_loop_start(loop, 1));
		pin_to_cpu(0);
		usleep(100000);
		for (uint64_t edge = 1; edge <= 5; edge++) {
			uint64_t before_ns;

			rig_set("switch", 1);
			usleep(config.period_ns / 1000);
			before_ns = monotonic_ns();
			rig_set("switch", 0);
			row = next_row(loop, NULL);
			ASSERT_TRUE(row && row->period == edge && row->deadline_ns >= before_ns);
		}
		hrpinn_loop_close(loop);
	}
}

TEST(a_mistake_is_named_with_its_line_and_touches_nothing)
{
	static const char *const mistakes[][2] = {
		{ "input a gpio chip=nonesuch line=1", "there are: hrpinn-rig" },
		{ "input a gpio " RIG_CHIP "line=6",
		  "line=6; expected a whole number from 0 to 5" },
		{ "input a gpio " RIG_CHIP, "needs a setting line=" },
		{ "input a gpio " RIG_CHIP "line=4", "line 4 of hrpinn-rig is in use" },
		{ "input a gpio " RIG_CHIP "line=3 scael=2", "has no setting scael" },
		{ "input a spi", "offers that kind" },
		{ "output y encoder " RIG_CHIP "a=0 b=1 safe=0", "encoder cannot be an output" },
		{ "output y gpio " RIG_CHIP "line=5 safe=2", "the safe value is outside" },
		{ "output y pwm name=fan safe=0", "has fan in its pwm-names" },
		{ "output y iio " RIG_IIO "channel=voltage0 max=5000 safe=0",
		  "a limit is outside" },
		{ "input a iio " RIG_IIO "channel=voltage2", "there are: voltage0 voltage1" },
		{ "input a can interface=lo id=1 start=0 bits=8", "no CAN interface is called lo" },
		{ "input a " CAN "id=1 start=60 bits=8", "does not fit in 8 bytes" },
		{ "input a " CAN "id=1 start=0 bits=8 timeout=5", "ns, us, ms or s" },
		{ "trigger gpio " RIG_CHIP "line=2 edge=up", "one of: rising falling both" },
	};
	uint64_t writes = rig_get("writes");

	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		char *text __autofree = xasprintf(ENABLE "# fine so far\n%s\n", mistakes[i][0]);

		ASSERT_EQ(NULL, try_ports(ECHO, text));
		EXPECT_TRUE(strstr(hrpinn_error(), ":3: ") &&
			    strstr(hrpinn_error(), mistakes[i][1]))
		TH_LOG("%s", hrpinn_error());
	}
	EXPECT_EQ(writes, rig_get("writes"));
}

static int request_enable(void)
{
	struct gpio_v2_line_request request = { .offsets = { 4 }, .num_lines = 1 };
	struct gpiochip_info info = {};
	int chip = -1;

	for (int i = 0; strcmp(info.label, "hrpinn-rig") != 0; i++) {
		char *path __autofree = xasprintf("/dev/gpiochip%d", i);

		chip = open(path, O_RDWR);
		MUST(!ioctl(chip, GPIO_GET_CHIPINFO_IOCTL, &info));
	}
	return ioctl(chip, GPIO_V2_GET_LINE_IOCTL, &request) ? -errno : request.fd;
}

TEST(what_is_held_is_never_taken)
{
	const char *const actuators[] = {
		ENABLE,
		"output x iio " RIG_IIO "channel=voltage0 safe=0\n",
		"output x " CAN "id=7 start=0 bits=8 safe=0\n",
		rig_has_pwm() ? "output x pwm name=motor safe=0\n" : ENABLE,
	};
	int line = request_enable();

	ASSERT_LE(0, line);
	EXPECT_TRUE(!try_ports(ECHO, ENABLE) && errno == EBUSY);
	close(line);
	for (size_t i = 0; i < ARRAY_SIZE(actuators); i++) {
		struct hrpinn_loop *first = try_ports(ECHO, actuators[i]);

		ASSERT_NE(NULL, first);
		EXPECT_TRUE(!try_ports(ECHO, actuators[i]) && errno == EBUSY);
		EXPECT_TRUE(i || request_enable() == -EBUSY);
		hrpinn_loop_close(first);
	}
}

TEST_HARNESS_MAIN
