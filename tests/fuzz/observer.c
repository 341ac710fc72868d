// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Observer files, which are then stepped if accepted, and ports files. */
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/hrpinn_loop.h"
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
	static const double values[3 * HRPINN_LOOP_MAX_MEASUREMENTS] = { 1, 2, 3, 4 };
	static const struct hrpinn_loop_observer of_y = { .measurements = 1, .column = { 2 } };
	static struct hrpinn_port_spec ports[HRPINN_MAX_PORTS];
	static struct hrpinn *program;
	const struct hrpinn_loop_recording recording = { values, values, values, 3 };
	double innovations[ARRAY_SIZE(values)];
	struct hrpinn_loop_observer observer;
	int fd = memfd_create("observer", 0);
	char *path __autofree = xasprintf("/proc/self/fd/%d", fd);
	uint64_t count;

	program = program ?: open_program();
	if (write(fd, data, size) != (ssize_t)size)
		abort();
	if (!hrpinn_loop_read_observer(program, path, &observer))
		hrpinn_loop_replay(program, &observer, &recording, innovations, &count);
	hrpinn_loop_read_ports(program, &of_y, path, ports);
	close(fd);
	return 0;
}
