// SPDX-License-Identifier: GPL-2.0 OR MIT
/* libhrpinn's calls for Jacobians. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "support/base.h"
#include "model/hrpinn_control.h"
#include "runtime/hrpinn_jacobian.h"

static const char text[] = "step 1 s\nstate a, b\ninput u\n"
			   "next a = a * b\nnext b = 3 * b + u^2\noutput y = 5 * a - u\n";

static void *compiled(bool with_jacobians, size_t *size)
{
	struct hrpinn_model *model = hrpinn_model_parse(text, strlen(text), NULL);
	struct hrpinn_model *derived = hrpinn_model_with_jacobians(model);
	void *image = hrpinn_model_compile(with_jacobians ? derived : model, NULL, size);

	hrpinn_model_free(derived);
	hrpinn_model_free(model);
	return image;
}

static void a_step_gives_the_matrices_from_before_it(void **unused)
{
	size_t size;
	void *image __autofree = compiled(true, &size);
	struct hrpinn *program = hrpinn_open_image(image, size, HRPINN_BACKEND_USER);
	struct hrpinn_jacobian *jacobian = hrpinn_jacobian_open(program);
	double x[] = { 2, 7 }, u = 4, y, a[4] = { 9, 9, 9, 9 }, b[2] = { 9, 9 }, d;

	(void)unused;
	assert_int_equal(hrpinn_jacobian_sparsity(jacobian)->entries, 6);
	assert_int_equal(hrpinn_jacobian_step(jacobian, x, &u, &y,
					      &(struct hrpinn_matrices){ a, b, NULL, &d }),
			 0);
	assert_true(x[0] == 14 && x[1] == 37 && y == 6);
	assert_true(a[0] == 7 && a[1] == 2 && a[2] == 0 && a[3] == 3);
	assert_true(b[0] == 0 && b[1] == 8 && d == -1);
	hrpinn_jacobian_close(jacobian);
	hrpinn_close(program);
}

static void assert_refused(const void *image, size_t size, const char *message)
{
	struct hrpinn *program = hrpinn_open_image(image, size, HRPINN_BACKEND_USER);

	assert_non_null(program);
	assert_null(hrpinn_jacobian_open(program));
	assert_non_null(strstr(hrpinn_error(), message));
	hrpinn_close(program);
}

static void a_plain_program_is_refused(void **unused)
{
	size_t size;
	void *image __autofree = compiled(false, &size);

	(void)unused;
	assert_refused(image, size, "--jacobians");
}

static void an_entry_outside_its_matrix_is_refused(void **unused)
{
	size_t size;
	void *image __autofree = compiled(true, &size);
	char *name = memmem(image, size, "B[1,0]", 6);

	(void)unused;
	name[4] = '1';
	assert_refused(image, size, "B[1,1]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_step_gives_the_matrices_from_before_it),
		cmocka_unit_test(a_plain_program_is_refused),
		cmocka_unit_test(an_entry_outside_its_matrix_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
