// SPDX-License-Identifier: GPL-2.0 OR MIT
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/panic_notifier.h>
#include <linux/platform_device.h>
#include <linux/reboot.h>
#include <linux/seq_file.h>

#include "compat.h"
#include "rig.h"

static char *model;
module_param(model, charp, 0444);
MODULE_PARM_DESC(model, "The kept program that plays the plant");

bool rig_sleeps;
module_param_named(sleeps, rig_sleeps, bool, 0644);
MODULE_PARM_DESC(sleeps, "From the next probe on, the GPIO and PWM chips act as if behind a bus");

bool rig_broken;
u32 rig_analog, rig_outputs[RIG_OUTPUTS];

static struct rig_log log;
static struct platform_device *own_device;
static struct dentry *folder;
static struct hrtimer ready_timer;
static u64 ready_ns;
static bool bound;

/* Hardware whose driver has let go of it takes no writes. */
void rig_write(enum rig_output output, u32 value)
{
	u64 ns = ktime_get_ns(), n;

	if (!READ_ONCE(bound))
		return;
	n = atomic64_fetch_inc((atomic64_t *)&log.writes);
	log.entry[n % RIG_LOG_LENGTH] = (struct rig_write){ ns, output, value };
	WRITE_ONCE(rig_outputs[output], value);
}

static enum hrtimer_restart pulse(struct hrtimer *timer)
{
	rig_set_level(RIG_LINE_READY, true, true);
	rig_set_level(RIG_LINE_READY, false, true);
	hrtimer_forward_now(timer, ready_ns);
	return HRTIMER_RESTART;
}

static int set_ready(void *unused, u64 ns)
{
	hrtimer_cancel(&ready_timer);
	ready_ns = ns;
	if (ns)
		hrtimer_start(&ready_timer, ns, HRTIMER_MODE_REL_HARD);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(ready_file, NULL, set_ready, "%llu\n");

static int set_switch(void *unused, u64 level)
{
	rig_set_level(RIG_LINE_SWITCH, level, true);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(switch_file, NULL, set_switch, "%llu\n");

/* With @unseen, only the last edge raises an interrupt, as when the CPU is too slow. */
static int turn(void *unseen, u64 counts)
{
	u64 left;

	for (left = abs((s64)counts); left; left--)
		rig_turn((s64)counts > 0, !unseen || left == 1);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE_SIGNED(turn_file, NULL, turn, "%lld\n");

static int motor_show(struct seq_file *file, void *unused)
{
	u32 duty = READ_ONCE(rig_outputs[RIG_DUTY]) / 1000;

	seq_printf(file, "duty %u.%03u, speed %lld\n", duty / 1000, duty % 1000,
		   (rig_speed() + BIT(RIG_FRACTION - 1)) / (s64)BIT(RIG_FRACTION));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(motor);

static void create_files(void)
{
	static struct debugfs_blob_wrapper blob = { &log, sizeof(log) };

	folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("motor", 0444, folder, NULL, &motor_fops);
	debugfs_create_blob("log", 0444, folder, &blob);
	debugfs_create_u64("writes", 0444, folder, &log.writes);
	debugfs_create_u32("enable", 0444, folder, &rig_outputs[RIG_ENABLE]);
	debugfs_create_u32("duty", 0444, folder, &rig_outputs[RIG_DUTY]);
	debugfs_create_u32("dac", 0444, folder, &rig_outputs[RIG_DAC]);
	debugfs_create_u32("analog", 0644, folder, &rig_analog);
	debugfs_create_bool("broken", 0644, folder, &rig_broken);
	debugfs_create_file_unsafe("ready_ns", 0200, folder, NULL, &ready_file);
	debugfs_create_file_unsafe("switch", 0200, folder, NULL, &switch_file);
	debugfs_create_file_unsafe("turn", 0200, folder, NULL, &turn_file);
	debugfs_create_file_unsafe("slip", 0200, folder, folder, &turn_file);
}

/* Nothing can be asked of a guest that goes down, so the rig has the last word on the console. */
static int say_last(struct notifier_block *block, unsigned long event, void *unused)
{
	u64 n = log.writes, driven_ns = 0;

	while (n && !driven_ns && log.writes - n < RIG_LOG_LENGTH)
		if (log.entry[--n % RIG_LOG_LENGTH].value)
			driven_ns = log.entry[n % RIG_LOG_LENGTH].ns;
	if (driven_ns)
		pr_emerg(
			"going down with enable %u and duty %u, last written %llu ns after a command\n",
			rig_outputs[RIG_ENABLE], rig_outputs[RIG_DUTY],
			log.entry[(log.writes - 1) % RIG_LOG_LENGTH].ns - driven_ns);
	return NOTIFY_OK;
}

static struct notifier_block on_reboot = { .notifier_call = say_last };
static struct notifier_block on_panic = { .notifier_call = say_last };

static void let_go(void *unused)
{
	WRITE_ONCE(bound, false);
}

static int probe(struct platform_device *device)
{
	struct device *dev = &device->dev;
	int ret = rig_gpio_probe(dev) ?: rig_converters_probe(dev);

	ret = ret ?: rig_plant_probe(dev);
	WRITE_ONCE(bound, !ret);
	return ret ?: devm_add_action_or_reset(dev, let_go, NULL);
}

static const struct of_device_id matches[] = { { .compatible = "hrpinn,rig" }, {} };

static struct platform_driver driver = {
	.probe = probe,
	.driver = { .name = RIG_NAME, .of_match_table = matches },
};

/* Without a device tree the rig makes its own device, whose PWM nobody can find. */
static int add_device(void)
{
	struct device_node *node = of_find_matching_node(NULL, matches);

	of_node_put(node);
	if (!node)
		own_device =
			platform_device_register_simple(RIG_NAME, PLATFORM_DEVID_NONE, NULL, 0);
	return PTR_ERR_OR_ZERO(own_device);
}

static int __init rig_init(void)
{
	int ret = rig_gpio_init();

	if (ret)
		return ret;
	ret = rig_plant_init(model);
	if (ret)
		goto err_gpio;
	ret = platform_driver_register(&driver);
	if (ret)
		goto err_plant;
	ret = add_device();
	if (ret)
		goto err_driver;
	hrtimer_setup(&ready_timer, pulse, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	create_files();
	register_reboot_notifier(&on_reboot);
	atomic_notifier_chain_register(&panic_notifier_list, &on_panic);
	return 0;

err_driver:
	platform_driver_unregister(&driver);
err_plant:
	rig_plant_exit();
err_gpio:
	rig_gpio_exit();
	return ret;
}
module_init(rig_init);

static void __exit rig_exit(void)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, &on_panic);
	unregister_reboot_notifier(&on_reboot);
	debugfs_remove(folder);
	hrtimer_cancel(&ready_timer);
	platform_device_unregister(own_device);
	platform_driver_unregister(&driver);
	rig_plant_exit();
	rig_gpio_exit();
}
module_exit(rig_exit);

MODULE_DESCRIPTION("A simulated plant behind a GPIO chip, a PWM chip and an IIO device");
MODULE_LICENSE("Dual MIT/GPL");
