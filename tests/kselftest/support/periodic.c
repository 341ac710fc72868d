// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "periodic.h"

struct hrpinn_loop_config quick_config(void)
{
	struct hrpinn_loop_config config;

	hrpinn_loop_defaults(&config);
	config.period_ns = strcmp(getenv("HRPINN_GUEST") ?: "", "debug") ? 1000000 : 5000000;
	config.flags = HRPINN_LOOP_ANY_PERIOD;
	config.catch_up_limit = HRPINN_LOOP_MAX_CATCH_UP;
	return config;
}

struct hrpinn_loop *try_loop(const char *plant, enum hrpinn_backend backend,
			     const struct hrpinn_loop_config *config)
{
	struct hrpinn *program = handle_of(plant, backend);
	struct hrpinn_loop *loop = hrpinn_loop_create(program, config);
	int error = errno;

	hrpinn_close(program);
	errno = error;
	return loop;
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
