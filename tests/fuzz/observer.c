// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Observer files: whatever is read and accepted for a loop is then stepped. */
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/handle.h"
#include "runtime/loop.h"
#include "model/compile/compile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct hrpinn *open_program(void)
{
	static const char text[] = "version 1\nstep 1 ms\nstate x wraps, v in [-2, 2]\ninput u\n"
				   "x' = v\nv' = u - x\noutput y = x + v\n";
	struct model *model = model_create(plant_parse(text, "fuzz"), NULL);
	struct program program;
	struct hrpinn *handle;

	if (compile(model, NULL, &program))
		abort();
	handle = hrpinn_open_image(program.image, program.image->size, HRPINN_BACKEND_USER);
	program_release(&program);
	model_free(model);
	return handle;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct hrpinn *program;
	const struct hrpinn_reading reading = { { 1, 2, 3, 4 }, true };
	struct hrpinn_loop_config config = {};
	struct hrpinn_observer observer = {};
	struct hrpinn_loop_layout layout;
	int fd = memfd_create("observer", 0);
	char *path __autofree = xasprintf("/proc/self/fd/%d", fd);
	const char *cause;

	program = program ?: open_program();
	if (write(fd, data, size) != (ssize_t)size)
		abort();
	if (!hrpinn_loop_read_observer(program, path, &config.observer) &&
	    !hrpinn_period_configure(&config, program->header, &layout, &cause)) {
		hrpinn_period_init_observer(&observer, &config);
		for (int i = 0; i < 3; i++)
			hrpinn_observer_step(&observer, program->header, program->machine,
					     &reading);
	}
	close(fd);
	return 0;
}
