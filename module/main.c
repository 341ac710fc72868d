// SPDX-License-Identifier: GPL-2.0 OR MIT
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "device.h"
#include "fpu.h"
#include "loop.h"
#include "pmu.h"
#include "registry.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static int __init hrpinn_init(void)
{
	int ret;

	if (!hrpinn_fpu_present()) {
		pr_err("the CPU or the kernel lacks " HRPINN_FPU_NEEDS "\n");
		return -ENODEV;
	}

	ret = hrpinn_pmu_register();
	if (ret)
		return ret;
	ret = hrpinn_loop_register();
	if (ret)
		goto err_pmu;
	ret = hrpinn_device_register();
	if (ret)
		goto err_loop;
	return 0;

err_loop:
	hrpinn_loop_unregister();
err_pmu:
	hrpinn_pmu_unregister();
	return ret;
}
module_init(hrpinn_init);

/* Descriptors, perf events and drivers pin the module, so only names are left to drop. */
static void __exit hrpinn_exit(void)
{
	hrpinn_device_unregister();
	hrpinn_loop_unregister();
	hrpinn_registry_clear();
	hrpinn_programs_exit();
	hrpinn_pmu_unregister();
}
module_exit(hrpinn_exit);

MODULE_DESCRIPTION("Steps hybrid physics and neural plant models without preemption");
MODULE_LICENSE("Dual MIT/GPL");
