// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rig's PWM chip and IIO device. */
#include <linux/iio/iio.h>
#include <linux/module.h>
#include <linux/pwm.h>

#include "compat.h"
#include "rig.h"

#define MILLION 1000000
#define DAC_BITS 12

static int apply(struct pwm_chip *chip, struct pwm_device *pwm, const struct pwm_state *state)
{
	u32 duty = state->enabled ? state->duty_cycle * MILLION / state->period : 0;

	might_sleep_if(!chip->atomic);
	if (READ_ONCE(rig_broken))
		return -EIO;
	rig_write(RIG_DUTY, duty);
	rig_drive(RIG_VOLTS * READ_ONCE(rig_outputs[RIG_DUTY]) / MILLION);
	return 0;
}

static const struct pwm_ops pwm_operations = { .apply = apply };

#define CHANNEL(number, is_output)                      \
	{ .type = IIO_VOLTAGE,                          \
	  .indexed = 1,                                 \
	  .channel = number,                            \
	  .output = is_output,                          \
	  .info_mask_separate = BIT(IIO_CHAN_INFO_RAW), \
	  .scan_type.realbits = DAC_BITS }

static const struct iio_chan_spec channels[] = { CHANNEL(0, 0), CHANNEL(1, 0), CHANNEL(0, 1) };

static int read_raw(struct iio_dev *iio, const struct iio_chan_spec *channel, int *value,
		    int *fraction, long what)
{
	might_sleep();
	if (channel->output)
		*value = READ_ONCE(rig_outputs[RIG_DAC]);
	else
		*value = channel->channel ? READ_ONCE(rig_analog) :
					    rig_speed() >> (RIG_FRACTION - 4);
	return READ_ONCE(rig_broken) ? -EIO : IIO_VAL_INT;
}

static int write_raw(struct iio_dev *iio, const struct iio_chan_spec *channel, int value,
		     int fraction, long what)
{
	might_sleep();
	if (!channel->output || value < 0 || value >= BIT(DAC_BITS))
		return -EINVAL;
	rig_write(RIG_DAC, value);
	rig_drive(RIG_VOLTS * READ_ONCE(rig_outputs[RIG_DAC]) >> DAC_BITS);
	return 0;
}

static const struct iio_info iio_operations = { .read_raw = read_raw, .write_raw = write_raw };

int rig_converters_probe(struct device *dev)
{
	struct pwm_chip *chip = devm_pwmchip_alloc(dev, 1, 0);
	struct iio_dev *iio = devm_iio_device_alloc(dev, 0);

	if (IS_ERR(chip) || !iio)
		return -ENOMEM;
	chip->ops = &pwm_operations;
	chip->atomic = !rig_sleeps;
	iio->name = RIG_NAME;
	iio->info = &iio_operations;
	iio->modes = INDIO_DIRECT_MODE;
	iio->channels = channels;
	iio->num_channels = ARRAY_SIZE(channels);
	return devm_pwmchip_add(dev, chip) ?: devm_iio_device_register(dev, iio);
}

HRPINN_IMPORT_NS(PWM);
