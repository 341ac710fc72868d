// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens and describes handles on both backends. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "module/engine/verify.h"
#include "runtime/simd.h"
#include "runtime/error.h"
#include "runtime/handle.h"

void hrpinn_describe(struct hrpinn_info *info, const struct hrpinn_ioc_info *from)
{
	const struct hrpinn_header *header = &from->header;
	float error;

	memcpy(&error, &header->error, sizeof(error));
	*info = (struct hrpinn_info){
		.id = from->id,
		.owner = from->owner,
		.states = header->states,
		.inputs = header->inputs,
		.outputs = header->outputs,
		.parameters = header->parameters,
		.size = header->size,
		/* A bare network does its work in the outputs. */
		.cost = from->cost[header->step ? HRPINN_ENTRY_STEP : HRPINN_ENTRY_OUTPUT],
		.interpolates = header->flags & HRPINN_PROGRAM_INTERPOLATES,
		.feedthrough = header->flags & HRPINN_PROGRAM_FEEDTHROUGH,
		.error = error,
		.native = from->native,
		.tunables = header->tunables,
		.hidden = header->hidden,
		.history = header->history,
		.outputs_first = header->flags & HRPINN_PROGRAM_OUTPUTS_FIRST,
	};
	for (int entry = 0; entry < HRPINN_ENTRIES; entry++)
		info->ops += header->ops[entry];
	memcpy(&info->step, &header->step, sizeof(info->step));
	memcpy(info->name, from->name, sizeof(info->name) - 1);
	memcpy(info->summary, header->summary, sizeof(info->summary) - 1);
}

static void adopt(struct hrpinn *program, const struct hrpinn_ioc_info *info)
{
	memcpy(program->cost, info->cost, sizeof(program->cost));
	hrpinn_describe(&program->info, info);
}

void *hrpinn_allocate(size_t size)
{
	void *memory;
	int error = posix_memalign(&memory, HRPINN_PROGRAM_ALIGN, size ? size : 1);

	if (!error)
		return memory;
	hrpinn_error_set(error, "allocating %zu bytes: %m", size);
	return NULL;
}

static int refuse(int error, const char *cause, int op)
{
	if (op < 0)
		return fail(error, "program refused: %s", cause);
	return fail(error, "program refused: op %d: %s", op, cause);
}

static int check_image(const void *image, size_t size, struct hrpinn_verdict *verdict)
{
	if (hrpinn_verify(image, size, verdict))
		return 0;
	return refuse(verdict->too_large ? E2BIG : ENOEXEC, verdict->cause, verdict->op);
}

static int check_size(size_t size)
{
	if (size <= HRPINN_MAX_PROGRAM_SIZE)
		return 0;
	return fail(E2BIG, "program refused: found %zu bytes, expected at most %d", size,
		    HRPINN_MAX_PROGRAM_SIZE);
}

static int check_cpu(void)
{
#ifdef __x86_64__
	__builtin_cpu_init();
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
		return fail(ENOTSUP,
			    "this CPU lacks AVX2 or FMA, which the engine needs on x86-64");
#endif
	return 0;
}

static int bind_machines(struct hrpinn *program)
{
	const struct hrpinn_header *header = program->header;
	size_t size = hrpinn_machine_size(header);
	size_t more = hrpinn_simd_pays(header) ? hrpinn_bind_size(header, &hrpinn_kind_simd) : 0;

	program->memory = hrpinn_allocate(size + more);
	if (!program->memory)
		return -ENOMEM;
	program->machine = hrpinn_machine_init(program->memory, header);
	if (more)
		program->simd =
			hrpinn_bind((char *)program->memory + size, header, &hrpinn_kind_simd);
	return 0;
}

/* Verifies the @size bytes at program->header, and gives them a machine. */
static int start_engine(struct hrpinn *program, size_t size)
{
	struct hrpinn_ioc_info info = { .owner = geteuid() };
	struct hrpinn_verdict verdict;
	int ret = check_cpu();

	if (!ret)
		ret = check_image(program->header, size, &verdict);
	if (!ret)
		ret = bind_machines(program);
	if (ret)
		return ret;

	info.header = *program->header;
	memcpy(info.cost, verdict.cost, sizeof(info.cost));
	adopt(program, &info);
	return 0;
}

/* Fetches the bound program's description, and its image up to the data or @whole. */
static int read_back(struct hrpinn *program, bool whole)
{
	const struct hrpinn_header *header;
	struct hrpinn_ioc_info info;
	struct hrpinn_ioc_read read;

	if (ioctl(program->fd, HRPINN_IOC_INFO, &info))
		return fail(errno, "describing the program: %m");
	adopt(program, &info);

	header = &info.header;
	read.size = whole ? header->size : hrpinn_ops_end(header);
	program->header = hrpinn_allocate(read.size);
	if (!program->header)
		return -ENOMEM;
	read.image = (uintptr_t)program->header;
	if (ioctl(program->fd, HRPINN_IOC_READ, &read))
		return fail(errno, "reading the program: %m");
	return 0;
}

static int load_in_kernel(struct hrpinn *program, const void *image, size_t size)
{
	struct hrpinn_ioc_load load = { .image = (uintptr_t)image, .size = size };

	program->fd = hrpinn_device_open();
	if (program->fd < 0)
		return program->fd;
	if (!ioctl(program->fd, HRPINN_IOC_LOAD, &load))
		return read_back(program, false);
	if (load.cause[0])
		return refuse(errno, load.cause, load.op);
	return hrpinn_device_fail("loading the program") ?: -EIO;
}

static int load_in_process(struct hrpinn *program, const void *image, size_t size)
{
	program->header = hrpinn_allocate(size);
	if (!program->header)
		return -ENOMEM;
	if (size)
		memcpy(program->header, image, size);
	return start_engine(program, size);
}

static int open_kept(struct hrpinn *program, const char *name, bool in_process)
{
	int ret;

	program->fd = hrpinn_device_open();
	if (program->fd < 0)
		return program->fd;
	ret = hrpinn_name_ioctl(program->fd, HRPINN_IOC_OPEN, name, 0);
	if (!ret)
		ret = read_back(program, in_process);
	if (ret || !in_process)
		return ret;

	close(program->fd);
	program->fd = -1;
	return start_engine(program, program->info.size);
}

static struct hrpinn *handle_create(enum hrpinn_backend backend)
{
	struct hrpinn *program;

	if (backend != HRPINN_BACKEND_KERNEL && backend != HRPINN_BACKEND_USER) {
		hrpinn_error_set(EINVAL, "found backend %d, expected 0 (kernel) or 1 (user)",
				 (int)backend);
		return NULL;
	}
	program = hrpinn_allocate(sizeof(*program));
	if (program)
		*program = (struct hrpinn){ .fd = -1 };
	return program;
}

static int make_room(struct hrpinn *program)
{
	const struct hrpinn_header *header = program->header;
	size_t width = hrpinn_row_width(header), tunables = header->tunables;

	program->row = hrpinn_allocate((width + tunables) * sizeof(double) +
				       tunables * sizeof(*program->settings));
	if (!program->row)
		return -ENOMEM;
	program->tunables = program->row + width;
	program->settings = (struct hrpinn_setting *)(program->tunables + tunables);
	memcpy(program->tunables, hrpinn_values(header) + header->hidden,
	       tunables * sizeof(double));
	return 0;
}

static struct hrpinn *handle_finish(struct hrpinn *program, int ret)
{
	if (!ret)
		ret = make_room(program);
	if (!ret)
		return program;
	hrpinn_close(program);
	errno = -ret;
	return NULL;
}

struct hrpinn *hrpinn_open_image(const void *image, size_t size, enum hrpinn_backend backend)
{
	struct hrpinn *program = check_size(size) ? NULL : handle_create(backend);

	if (!program)
		return NULL;
	if (backend == HRPINN_BACKEND_KERNEL)
		return handle_finish(program, load_in_kernel(program, image, size));
	return handle_finish(program, load_in_process(program, image, size));
}

struct hrpinn *hrpinn_open_name(const char *name, enum hrpinn_backend backend)
{
	struct hrpinn *program = handle_create(backend);

	if (!program)
		return NULL;
	return handle_finish(program, open_kept(program, name, backend == HRPINN_BACKEND_USER));
}

static struct hrpinn *open_stream(FILE *stream, enum hrpinn_backend backend)
{
	struct hrpinn *program = NULL;
	struct stat status;
	size_t size;
	void *image;

	if (fstat(fileno(stream), &status) || !S_ISREG(status.st_mode)) {
		hrpinn_error_set(EINVAL, "not a regular file");
		return NULL;
	}
	image = check_size(status.st_size) ? NULL : hrpinn_allocate(status.st_size);
	if (!image)
		return NULL;
	size = fread(image, 1, status.st_size, stream);
	if (ferror(stream))
		hrpinn_error_set(errno, "%m");
	else
		program = hrpinn_open_image(image, size, backend);
	free(image);
	return program;
}

struct hrpinn *hrpinn_open_file(const char *path, enum hrpinn_backend backend)
{
	FILE *stream = fopen(path, "rbe");
	struct hrpinn *program;
	int error;

	if (!stream) {
		hrpinn_error_set(errno, "%s: %m", path);
		return NULL;
	}
	program = open_stream(stream, backend);
	error = errno;
	fclose(stream);
	errno = error;
	return program ? program : fail_in(NULL, "%s", path);
}

void hrpinn_close(struct hrpinn *program)
{
	if (!program)
		return;
	if (program->fd >= 0)
		close(program->fd);
	if (program->library)
		dlclose(program->library);
	free(program->row);
	free(program->memory);
	free(program->header);
	free(program);
}

const struct hrpinn_info *hrpinn_info(const struct hrpinn *program)
{
	return &program->info;
}
