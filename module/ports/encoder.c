// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A quadrature encoder on two GPIO lines, counted on every edge of both. The natural units are
 * counts since the port was opened, and counts a second. The count rises while a leads b.
 *
 * Speed is measured by the M/T method: the counts since the last reading, over the time between
 * the last edge before that reading and the last edge before this one.
 */
#include <linux/ktime.h>
#include <linux/math64.h>
#include <linux/spinlock.h>

#include "line.h"
#include "ports.h"

#define SPEED_UNIT 1024
#define ONE_COUNT ((s64)NSEC_PER_SEC * SPEED_UNIT)

struct tally {
	s64 count;
	u64 edge_ns;
	u32 misses; /* both lines had changed, so two counts were lost */
};

/* One for each pair of lines, which the ports for position and speed share. */
struct encoder {
	const char *chip;
	s64 offsets[2];
	struct gpio_desc *lines[2];
	bool started;
	raw_spinlock_t lock;
	unsigned int phase;
	struct tally tally;
};

struct reader {
	struct encoder *encoder;
	bool wants_speed;
	struct tally last;
	s64 speed;
};

/* The Gray code 00, 10, 11, 01 as 0 to 3. */
static unsigned int phase_of(const struct encoder *encoder)
{
	bool a = gpiod_get_raw_value(encoder->lines[0]), b = gpiod_get_raw_value(encoder->lines[1]);

	return b << 1 | (a ^ b);
}

static irqreturn_t on_edge(int irq, void *data)
{
	struct encoder *encoder = data;
	unsigned int moved;

	raw_spin_lock(&encoder->lock);
	moved = (phase_of(encoder) - encoder->phase) % 4;
	encoder->phase += moved;
	if (moved == 2) {
		encoder->tally.misses++;
	} else if (moved) {
		encoder->tally.count += moved == 1 ? 1 : -1;
		encoder->tally.edge_ns = ktime_get_ns();
	}
	raw_spin_unlock(&encoder->lock);
	return IRQ_HANDLED;
}

/* Its address marks the encoders among the device's resources. */
static void release_encoder(struct device *dev, void *encoder)
{
}

static int same_lines(struct device *dev, void *resource, void *data)
{
	const struct encoder *encoder = resource, *wanted = data;

	return !strcmp(encoder->chip, wanted->chip) &&
	       !memcmp(encoder->offsets, wanted->offsets, sizeof(wanted->offsets));
}

static int claim_lines(struct hrpinn_port *port, struct encoder *encoder)
{
	int i, ret = 0;

	raw_spin_lock_init(&encoder->lock);
	for (i = 0; i < 2 && !ret; i++) {
		encoder->lines[i] = hrpinn_line_claim(port, i ? "b" : "a");
		ret = PTR_ERR_OR_ZERO(encoder->lines[i]) ?:
			      hrpinn_line_check_edges(port, encoder->lines[i]);
	}
	return ret;
}

static int encoder_open(struct hrpinn_port *port)
{
	static const char *const quantities[] = { "position", "speed", NULL };
	int quantity = hrpinn_port_choice(port, "read", quantities);
	struct encoder wanted = {
		.chip = hrpinn_port_text(port, "chip", NULL),
		.offsets = { hrpinn_port_number(port, "a", U16_MAX, HRPINN_PORT_REQUIRED),
			     hrpinn_port_number(port, "b", U16_MAX, HRPINN_PORT_REQUIRED) },
	};
	struct reader *reader = devm_kzalloc(port->dev, sizeof(*reader), GFP_KERNEL);
	struct encoder *encoder = devres_alloc(release_encoder, sizeof(*encoder), GFP_KERNEL);

	if (quantity < 0 || IS_ERR(wanted.chip) || wanted.offsets[0] < 0 || wanted.offsets[1] < 0 ||
	    !reader || !encoder) {
		devres_free(encoder);
		return reader && encoder ? -EINVAL : -ENOMEM;
	}
	*encoder = wanted;
	reader->encoder = devres_get(port->dev, encoder, same_lines, &wanted);
	reader->wants_speed = quantity;
	port->data = reader;
	port->unit = reader->wants_speed ? SPEED_UNIT : 1;
	return reader->encoder->lines[0] ? 0 : claim_lines(port, reader->encoder);
}

static struct tally tally_of(struct encoder *encoder)
{
	struct tally tally;
	unsigned long flags;

	raw_spin_lock_irqsave(&encoder->lock, flags);
	tally = encoder->tally;
	raw_spin_unlock_irqrestore(&encoder->lock, flags);
	return tally;
}

static int encoder_start(struct hrpinn_port *port)
{
	struct encoder *encoder = ((struct reader *)port->data)->encoder;
	unsigned long flags;
	int i, ret = 0;

	if (encoder->started)
		return 0;
	encoder->started = true;
	for (i = 0; i < 2 && !ret; i++)
		ret = hrpinn_line_watch(port, encoder->lines[i],
					IRQF_TRIGGER_RISING | IRQF_TRIGGER_FALLING, on_edge,
					encoder);
	/* The shaft may be turning, and what was counted with one line watched is void. */
	raw_spin_lock_irqsave(&encoder->lock, flags);
	encoder->phase = phase_of(encoder);
	encoder->tally = (struct tally){};
	raw_spin_unlock_irqrestore(&encoder->lock, flags);
	return ret;
}

/* Without a new edge, the shaft can be no faster than one count since the last. */
static s64 speed_of(const struct reader *reader, const struct tally *now)
{
	s64 counts = now->count - reader->last.count, most;
	u64 ns = now->edge_ns - reader->last.edge_ns;

	if (ns)
		return (counts < 0 ? -1 : 1) * (s64)mul_u64_u64_div_u64(abs(counts), ONE_COUNT, ns);
	most = div64_u64(ONE_COUNT, ktime_get_ns() - now->edge_ns + 1);
	return clamp(reader->speed, -most, most);
}

static int encoder_read(struct hrpinn_port *port, s64 *value)
{
	struct reader *reader = port->data;
	struct tally now = tally_of(reader->encoder);
	bool missed = now.misses != reader->last.misses;

	if (reader->wants_speed && !missed)
		reader->speed = speed_of(reader, &now);
	reader->last = now;
	*value = reader->wants_speed ? reader->speed : now.count;
	return missed ? -EOVERFLOW : 0;
}

struct hrpinn_port_kind hrpinn_encoder_kind = {
	.name = "encoder",
	.open = encoder_open,
	.start = encoder_start,
	.read = encoder_read,
};
