/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds what keeps the module from working on this machine, or from being timed well. */
#ifndef HRPINN_DOCTOR_H
#define HRPINN_DOCTOR_H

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

/* module.c: @file is the module that the user means to load, or NULL for the installed one. */
struct diagnosis diagnose_module(const char *file);
struct diagnosis diagnose_headers(void);
struct diagnosis diagnose_device(void);

/* system.c */
struct diagnosis diagnose_governor(void);
struct diagnosis diagnose_preemption(void);
struct diagnosis diagnose_counters(void);
struct diagnosis diagnose_btf(void);

#endif /* HRPINN_DOCTOR_H */
