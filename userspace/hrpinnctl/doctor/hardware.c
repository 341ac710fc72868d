// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which kinds of port, and which power sensor, this machine can offer. It touches none of them. */
#include <linux/capability.h>

#include "energy/sensor.h"
#include "hrpinnctl/doctor/doctor.h"
#include "support/host/host.h"

#define IF_WANTED "only for a loop with such a port: "
#define ADD_CHIP(module)                                                              \
	"wire an INA226 to I2C, then as root: modprobe " module "; echo ina226 0x40 " \
	">/sys/bus/i2c/devices/i2c-0/new_device (with its own bus and address)"

struct diagnosis diagnose_ports(void)
{
	if (!user_is_capable(CAP_SYS_RAWIO))
		return AILING(HEALTH_NOTE, "run such a loop as root, or with CAP_SYS_RAWIO",
			      "this user may not tie a loop to sensors and actuators");
	return HEALTHY("this user may tie a loop to sensors and actuators");
}

struct diagnosis diagnose_gpio(void)
{
	if (!machine_has(host_path("/sys/bus/gpio/devices/gpiochip*")))
		return AILING(HEALTH_NOTE,
			      IF_WANTED
			      "boot a kernel with CONFIG_GPIOLIB and the pin controller's driver",
			      "no GPIO chip, for lines, triggers and encoders");
	return HEALTHY("a chip is here, for lines, triggers and encoders");
}

struct diagnosis diagnose_pwm(void)
{
	if (!machine_has(host_path("/sys/class/pwm/pwmchip*")))
		return AILING(HEALTH_NOTE,
			      IF_WANTED
			      "Debian 13 has no driver for the VisionFive 2's own, so boot "
			      "StarFive's or Armbian's kernel",
			      "no PWM chip");
	if (!machine_file_has("hrpinn,ports", "/sys/firmware/devicetree/base/*/compatible"))
		return AILING(HEALTH_NOTE,
			      IF_WANTED
			      "have U-Boot apply an overlay with a node \"hrpinn,ports\" that "
			      "lists it in pwms and pwm-names",
			      "there is a PWM chip, but the device tree gives none to hrpinn");
	return HEALTHY("a chip is here, and the device tree has a node for hrpinn");
}

static struct diagnosis lacks_module(const char *module, const char *option)
{
	char *cure __autofree = xasprintf(IF_WANTED
					  "build and install the modules against a kernel with %s",
					  option);

	return AILING(HEALTH_NOTE, cure, "%s.ko is neither loaded nor installed", module);
}

struct diagnosis diagnose_iio(void)
{
	if (!machine_has_module("hrpinn_iio"))
		return lacks_module("hrpinn_iio", "CONFIG_IIO");
	if (!machine_has(host_path("/sys/bus/iio/devices/iio:device*")))
		return AILING(
			HEALTH_NOTE,
			IF_WANTED
			"the VisionFive 2 has no converter of its own; wire an ADS1015 to "
			"I2C, and as root: echo ads1015 0x48 >/sys/bus/i2c/devices/i2c-0/new_device",
			"no IIO device");
	return HEALTHY("a device and hrpinn_iio are here");
}

struct diagnosis diagnose_can(void)
{
	if (!machine_has_module("hrpinn_can"))
		return lacks_module("hrpinn_can", "CONFIG_CAN_DEV");
	if (!machine_file_has("280\n", "/sys/class/net/*/type")) /* ARPHRD_CAN */
		return AILING(HEALTH_NOTE,
			      IF_WANTED
			      "Debian 13 has no driver for the VisionFive 2's own controller, so "
			      "plug in a gs_usb or PEAK adapter, and as root: ip link set can0 up "
			      "type can bitrate 500000",
			      "no CAN interface");
	return HEALTHY("an interface and hrpinn_can are here");
}

struct diagnosis diagnose_power(void)
{
	char *sensor __autofree = sensor_any();

	if (sensor)
		return HEALTHY("\"energy record --sensor\" can read %s",
			       *sensor ? sensor : "a sensor");
	if (machine_has_module("ina2xx"))
		return AILING(HEALTH_NOTE, "use a logging meter; or " ADD_CHIP("ina2xx"),
			      "no power sensor, but the kernel has hwmon's INA driver");
	if (machine_has_module("ina2xx-adc") || machine_has_module("ina2xx_adc"))
		return AILING(HEALTH_NOTE, "use a logging meter; or " ADD_CHIP("ina2xx-adc"),
			      "no power sensor, but the kernel has IIO's INA driver");
	return AILING(
		HEALTH_NOTE,
		"use a logging meter; or boot a kernel with CONFIG_INA2XX_ADC, as Debian's is, or "
		"with CONFIG_SENSORS_INA2XX",
		"no power sensor, and no driver for an INA chip");
}
