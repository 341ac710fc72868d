// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#include "kernel.h"
#include "model/compile/compile.h"
#include "module/engine/engine.h"

#define PMU "/sys/bus/event_source/devices/hrpinn"

void give_up(const char *file, int line, const char *what)
{
	fprintf(stderr, "# %s:%d: %s failed: %m (%s)\n", file, line, what, hrpinn_error());
	_exit(1);
}

static struct net *residual_for(const struct plant *plant, struct net_shape shape)
{
	struct rng rng = rng_seed(1, 0);

	shape.width[0] = plant->features;
	shape.width[shape.depth] = plant->residuals;
	return plant->residuals ? net_create(&shape, &rng) : NULL;
}

static struct hrpinn_header *image_with(const char *description, struct net_shape shape)
{
	char *text __autofree = xasprintf("version 1\n%s", description);
	struct plant *plant = plant_parse(text, "test");
	struct hrpinn_header *image;
	struct program program;
	struct model *model;

	MUST(plant);
	model = model_create(plant, residual_for(plant, shape));
	MUST(model);
	for (int i = 0; model->net && i < model->net->in; i++) {
		model->in[i].low = -1;
		model->in[i].high = 1;
	}
	MUST(!compile(model, NULL, &program));
	image = xmemdup(program.image, program.image->size);
	program_release(&program);
	model_free(model);
	return image;
}

struct hrpinn_header *image_of(const char *plant)
{
	return image_with(plant, (struct net_shape){ ARCH_MLP, 2, .width = { 0, 4 } });
}

struct hrpinn_header *image_with_patches(const char *plant)
{
	struct hrpinn_header *image = image_with(
		plant, (struct net_shape){ ARCH_MLP, 3, { 0, 24, 24 }, .activation = ACT_TANH });

	MUST(hrpinn_ops(image)->code == HRPINN_OP_PATCHES);
	return image;
}

struct hrpinn_header *image_of_size(size_t size)
{
	struct hrpinn_header *small __autofree = image_of(COUNTER);
	struct hrpinn_header *image = xcalloc(size, 1);

	memcpy(image, small, small->size);
	image->size = size;
	return image;
}

struct hrpinn *handle_of(const char *plant, enum hrpinn_backend backend)
{
	struct hrpinn_header *image __autofree = image_of(plant);
	struct hrpinn *program = hrpinn_open_image(image, image->size, backend);

	MUST(program);
	return program;
}

int unbound_fd(void)
{
	int fd = open(HRPINN_DEVICE, O_RDWR);

	MUST(fd >= 0);
	return fd;
}

int bound_fd(const char *plant)
{
	struct hrpinn_header *image __autofree = image_of(plant);
	int fd = unbound_fd();

	MUST(!load_image(fd, image));
	return fd;
}

int load_image(int fd, const struct hrpinn_header *image)
{
	struct hrpinn_ioc_load load = { .image = ADDRESS(image), .size = image->size };

	return ioctl(fd, HRPINN_IOC_LOAD, &load);
}

int name_ioctl(int fd, unsigned long command, const char *name, uint32_t flags)
{
	struct hrpinn_ioc_name request = { .flags = flags };

	memcpy(request.name, name, MIN(strlen(name), sizeof(request.name)));
	return ioctl(fd, command, &request);
}

struct hrpinn_ioc_info info_of(int fd)
{
	struct hrpinn_ioc_info info;

	MUST(!ioctl(fd, HRPINN_IOC_INFO, &info));
	return info;
}

void become(uid_t user)
{
	MUST(!seteuid(0) && !seteuid(user));
}

void pin_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(!sched_setaffinity(0, sizeof(set), &set));
}

uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

int write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	ssize_t written = fd < 0 ? -1 : write(fd, text, strlen(text));

	if (fd >= 0)
		close(fd);
	return written < 0 ? -1 : 0;
}

uint64_t read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	unsigned long long value;

	MUST(file && fscanf(file, "%llu", &value) == 1);
	fclose(file);
	return value;
}

unsigned int set_parameter(const char *name, unsigned int value)
{
	char *path __autofree = xasprintf("/sys/module/hrpinn/parameters/%s", name);
	char *text __autofree = xasprintf("%u", value);
	unsigned int old = read_number(path);

	MUST(!write_text(path, text));
	return old;
}

struct perf_event_attr pmu_event(const char *name)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .type = read_number(PMU "/type") };
	char *path __autofree = xasprintf(PMU "/events/%s", name);
	FILE *file = fopen(path, "r");

	MUST(file && fscanf(file, "event=%llu", &attr.config) == 1);
	fclose(file);
	return attr;
}

int open_event(struct perf_event_attr *attr, pid_t task, int cpu)
{
	return syscall(SYS_perf_event_open, attr, task, cpu, -1, 0);
}

uint64_t event_count(int fd)
{
	uint64_t count;

	MUST(read(fd, &count, sizeof(count)) == sizeof(count));
	return count;
}

float *random_floats(size_t count)
{
	struct rng rng = rng_seed(2, count);
	float *values = NEW(float, count);

	for (size_t i = 0; i < count; i++)
		values[i] = rng_uniform(&rng, -1, 1);
	return values;
}
