// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/mman.h>

#include "periodic.h"

#define SECOND_CPU "/sys/devices/system/cpu/cpu1/online"

static enum hrpinn_loop_context chosen_context;

struct hrpinn_loop_config quick_config(void)
{
	struct hrpinn_loop_config config;

	hrpinn_loop_defaults(&config);
	config.period_ns = strcmp(getenv("HRPINN_GUEST") ?: "", "debug") ? 1000000 : 5000000;
	config.flags = HRPINN_LOOP_ANY_PERIOD;
	config.catch_up_limit = HRPINN_LOOP_MAX_CATCH_UP;
	return config;
}

void use_context(enum hrpinn_loop_context context)
{
	chosen_context = context;
	set_parameter("section_us", 1000);
}

static struct hrpinn_loop *open_loop(struct hrpinn *program,
				     const struct hrpinn_loop_config *config,
				     struct hrpinn_loop_options options, const char *ports)
{
	double inputs[HRPINN_MAX_INPUTS] = { config->inputs[0] };
	int fd = memfd_create("ports", 0), error;
	char *path __autofree = xasprintf("/proc/self/fd/%d", fd);
	struct hrpinn_loop *loop;

	MUST(!ports || !write_text(path, ports));
	options.context = chosen_context;
	loop = hrpinn_loop_open(program, config, &options, config->state, inputs,
				ports ? path : NULL);
	error = errno;
	close(fd);
	hrpinn_close(program);
	errno = error;
	return loop;
}

struct hrpinn_loop *try_loop(const char *plant, enum hrpinn_backend backend,
			     const struct hrpinn_loop_config *config)
{
	struct hrpinn *program = handle_of(plant, backend);
	struct hrpinn_loop *loop;
	int error;

	if (chosen_context)
		return open_loop(program, config, (struct hrpinn_loop_options){}, NULL);
	loop = hrpinn_loop_create(program, config);
	error = errno;
	hrpinn_close(program);
	errno = error;
	return loop;
}

struct hrpinn_loop *try_loop_with(const char *plant, const struct hrpinn_loop_config *config,
				  struct hrpinn_loop_options options, const char *ports)
{
	return open_loop(handle_of(plant, HRPINN_BACKEND_KERNEL), config, options, ports);
}

struct hrpinn_loop *started_loop(const char *plant, enum hrpinn_backend backend,
				 const struct hrpinn_loop_config *config)
{
	struct hrpinn_loop *loop = try_loop(plant, backend, config);

	MUST(loop && !hrpinn_loop_start(loop, 0));
	return loop;
}

const struct hrpinn_loop_row *next_row(struct hrpinn_loop *loop, uint64_t *lost)
{
	const struct hrpinn_loop_row *row;
	int ret;

	while ((ret = hrpinn_loop_read(loop, &row, lost)) == -EAGAIN)
		MUST(!hrpinn_loop_wait(loop, -1));
	return ret ? NULL : row;
}

int read_to_end(struct hrpinn_loop *loop)
{
	const struct hrpinn_loop_row *row;

	while (next_row(loop, NULL))
		;
	return hrpinn_loop_read(loop, &row, NULL);
}

/* On a busy host, a hart may still be stopping when it is told to start. */
bool plug_second_cpu(bool online)
{
	if (access(SECOND_CPU, W_OK))
		return false;
	for (int tries = 0; write_text(SECOND_CPU, online ? "1" : "0"); tries++) {
		MUST(online && tries < 50);
		usleep(100000);
	}
	return true;
}

bool rehearse_suspend(void)
{
	if (write_text("/sys/power/pm_test", "freezer"))
		return false;
	write_text("/sys/module/suspend/parameters/pm_test_delay", "0");
	MUST(!write_text("/sys/power/state", "freeze"));
	write_text("/sys/power/pm_test", "none");
	return true;
}
