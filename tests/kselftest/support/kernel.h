/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Programs and descriptors for tests. A helper that fails ends the process. */
#ifndef HRPINN_TESTS_KERNEL_H
#define HRPINN_TESTS_KERNEL_H

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/base.h"
#include "runtime/hrpinn.h"
#include "uapi/hrpinn.h"

#define ADDRESS(pointer) ((uintptr_t)(pointer))
/* Aligned, and never mapped. */
#define BAD_ADDRESS 64

/* Adds 1 to its one state. */
#define COUNTER "step 1 s\nintegrator euler\nstate n\nn' = 1\n"
/* Multiplies its one state by 1 + gain. From 1, with a gain of 1, step 128 overflows. */
#define GROWTH "step 1 s\nintegrator euler\nstate x\ninput gain\nx' = gain * x\n"
#define GROWTH_STEPS 127
/* Two states, one input and one output, with floats rounded in every step. */
#define SPRING                                    \
	"step 10 ms\nstate x, v\ninput u\n"       \
	"x' = v\nv' = u - 3 * sin(x) - 0.1 * v\n" \
	"output power = u * v + x\n"
/* The same shape, with a network that was trained on [-1, 1]. */
#define LEARNED                                               \
	"step 10 ms\nintegrator euler\nstate x, v\ninput u\n" \
	"residual r = network(x, v)\n"                        \
	"x' = v\nv' = u - 3 * x - v + r\noutput power = u * v + x\n"
/* Its first state crosses that range at a steady rate. It lacks a step. */
#define DRIFTING "integrator euler\nstate x, v\nresidual r = network(x, v)\nx' = 1\nv' = r - v\n"

#define MUST(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
void give_up(const char *file, int line, const char *what) __attribute__((noreturn));

/* Compiles a description, less its version line. A residual gets a small seeded MLP. */
struct hrpinn_header *image_of(const char *plant);
/* The same with a smooth network, which patches stand in for. */
struct hrpinn_header *image_with_patches(const char *plant);
/* COUNTER's image, padded to @size bytes. */
struct hrpinn_header *image_of_size(size_t size);
struct hrpinn *handle_of(const char *plant, enum hrpinn_backend backend);

int unbound_fd(void);
int bound_fd(const char *plant);
/* These give ioctl()'s result. */
int load_image(int fd, const struct hrpinn_header *image);
int name_ioctl(int fd, unsigned long command, const char *name, uint32_t flags);
struct hrpinn_ioc_info info_of(int fd);

/* Changes the effective user, and with it the capabilities; become(0) undoes that. */
void become(uid_t user);
void pin_to_cpu(int cpu);
uint64_t monotonic_ns(void);

/* Gives 0, or -1 and errno. */
int write_text(const char *path, const char *text);
uint64_t read_number(const char *path);
/* Sets a parameter of the module and gives its old value. */
unsigned int set_parameter(const char *name, unsigned int value);

/* The event of the PMU that perf calls hrpinn/@name/. */
struct perf_event_attr pmu_event(const char *name);
/* Gives perf_event_open()'s result. */
int open_event(struct perf_event_attr *attr, pid_t task, int cpu);
uint64_t event_count(int fd);

/* Seeded values in [-1, 1]. */
float *random_floats(size_t count);

#endif /* HRPINN_TESTS_KERNEL_H */
