// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A running loop takes over another model and another controller without a bump. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "support/base.h"
#include "model/hrpinn_control.h"
#include "runtime/hrpinn_loop.h"

#define FADE_STEPS 20
#define PLANT(gain) "step 1 ms\nstate x\ninput u\nx' = " gain " * u - 50 * x\n"

/* A row is the first program's state, then these. */
enum {
	COMMAND,
	ESTIMATE,
	DEVIATION
};

static struct hrpinn *joined(const char *plant, const char *law)
{
	const double noise = 0.1, process_noise = 0.01, sd = 5;
	const struct hrpinn_filter_options filter = { .noise = &noise,
						      .process_noise = &process_noise,
						      .start_sd = &sd };
	const struct hrpinn_controller_options options = { &filter, .fade = FADE_STEPS * 1e-3 };
	struct hrpinn_model *model = hrpinn_model_parse(plant, strlen(plant), NULL);
	struct hrpinn_model *controller = hrpinn_model_parse(law, strlen(law), NULL);
	struct hrpinn_model *whole = hrpinn_model_with_controller(model, controller, &options);
	size_t size;
	void *image __autofree = hrpinn_model_compile(whole, NULL, &size);

	hrpinn_model_free(whole);
	hrpinn_model_free(controller);
	hrpinn_model_free(model);
	return hrpinn_open_image(image, size, HRPINN_BACKEND_USER);
}

static const struct hrpinn_loop_row *next_row(struct hrpinn_loop *loop)
{
	const struct hrpinn_loop_row *row;

	while (hrpinn_loop_read(loop, &row, NULL) == -EAGAIN)
		assert_int_equal(hrpinn_loop_wait(loop, 60000), 0);
	return row;
}

/* The new controller asks for 10 at once, which is its limit, and has a state that the old lacks. */
static void commands_fade_and_the_filter_goes_on(void **unused)
{
	struct hrpinn *old = joined(PLANT("50"), "step 1 ms\ninput x\noutput u = 3 - x / 2\n");
	struct hrpinn *new = joined(PLANT("60"), "step 1 ms\ninput x\nstate n = 10\nnext n = n\n"
						 "output u = min(100 - x, n)\n");
	double before[DEVIATION + 1], predicted = 0;
	struct hrpinn_loop_config config;
	struct hrpinn_loop *loop;
	const double *value;

	(void)unused;
	hrpinn_loop_defaults(&config);
	config.priority = 0;
	config.overrun = HRPINN_OVERRUN_SKIP;
	config.row_slots = 1 << 16;
	loop = hrpinn_loop_open(old, &config, NULL, NULL, &(double){ NAN }, NULL);
	assert_non_null(loop);
	assert_int_equal(hrpinn_loop_start(loop, 0), 0);
	for (int rows = 0; !next_row(loop)->swaps; rows++) {
		memcpy(before, hrpinn_loop_values(loop) + 1, sizeof(before));
		predicted = before[COMMAND] + (before[ESTIMATE] - before[COMMAND]) * exp(-0.05);
		if (rows == 100)
			assert_int_equal(hrpinn_loop_swap(loop, new, 0), 0);
	}

	value = hrpinn_loop_values(loop);
	assert_true(fabs(value[1 + ESTIMATE] - predicted) < 1e-6);
	assert_true(fabs(value[1 + DEVIATION] / before[DEVIATION] - 1) < 0.06);
	for (int k = 0; k < 2 * FADE_STEPS; k++, next_row(loop)) {
		double share = fmin((double)k / FADE_STEPS, 1);

		value = hrpinn_loop_values(loop) + 1;
		assert_true(fabs(value[COMMAND] - (1 - share) * before[COMMAND] - share * 10) <
			    1e-9);
	}
	hrpinn_loop_close(loop);
	hrpinn_close(new);
	hrpinn_close(old);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commands_fade_and_the_filter_goes_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
