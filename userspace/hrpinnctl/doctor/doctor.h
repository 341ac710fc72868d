/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds what keeps the module from working on this machine, or from being timed well. */
#ifndef HRPINN_DOCTOR_H
#define HRPINN_DOCTOR_H

#include <jansson.h>

#include "support/base.h"

enum health {
	HEALTH_OK,
	HEALTH_NOTE, /* models run, but some feature or figure suffers */
	HEALTH_PROBLEM, /* the kernel backend cannot work */
};

/* The caller frees @finding and @cure. */
struct diagnosis {
	enum health health;
	char *finding;
	char *cure; /* NULL if all is well */
};

#define HEALTHY(...) ((struct diagnosis){ HEALTH_OK, xasprintf(__VA_ARGS__), NULL })
#define AILING(health, cure, ...) \
	((struct diagnosis){ health, xasprintf(__VA_ARGS__), xstrdup(cure) })

void diagnosis_release(struct diagnosis *diagnosis);
/* doctor.c: every diagnosis, by name, as "doctor --json" prints them. */
json_t *doctor_report(const char *module);

/* machine.c: the first two take a pattern from host_path(), and free it. */
char *first_match(char *pattern);
bool machine_has(char *pattern);
/* Whether a file that the pattern @path matches holds @text. */
bool machine_file_has(const char *text, const char *path);
/* Loaded, built in or installed for the running kernel. */
bool machine_has_module(const char *name);
const char *kernel_release(void);
bool user_is_capable(int capability);

/* module.c: @file is the module that the user means to load, or NULL for the installed one. */
struct diagnosis diagnose_module(const char *file);
struct diagnosis diagnose_headers(void);
struct diagnosis diagnose_device(void);
struct diagnosis diagnose_native(void);

/* system.c */
struct diagnosis diagnose_governor(void);
struct diagnosis diagnose_preemption(void);
struct diagnosis diagnose_counters(void);
struct diagnosis diagnose_interrupt(void);
struct diagnosis diagnose_tracing(void);
struct diagnosis diagnose_btf(void);

/* hardware.c */
struct diagnosis diagnose_ports(void);
struct diagnosis diagnose_gpio(void);
struct diagnosis diagnose_pwm(void);
struct diagnosis diagnose_iio(void);
struct diagnosis diagnose_can(void);
struct diagnosis diagnose_power(void);

#endif /* HRPINN_DOCTOR_H */
