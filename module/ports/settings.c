// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a kind of port reads its address with, and how it refuses one. */
#include <linux/bitops.h>
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>

#include "ports.h"

/* The first refusal is kept, so a kind may read all of its settings before it looks at any. */
int hrpinn_port_refuse(struct hrpinn_port *port, int error, const char *format, ...)
{
	struct hrpinn_binding *binding = hrpinn_binding_of(port);
	struct hrpinn_ports *ports = binding->ports;
	va_list arguments;

	if (ports->culprit)
		return error;
	ports->culprit = hrpinn_port_place(binding);
	va_start(arguments, format);
	vsnprintf(ports->cause, sizeof(ports->cause), format, arguments);
	va_end(arguments);
	return error;
}
EXPORT_SYMBOL_GPL(hrpinn_port_refuse);

const char *hrpinn_port_text(struct hrpinn_port *port, const char *key, const char *otherwise)
{
	struct hrpinn_binding *binding = hrpinn_binding_of(port);
	int i;

	for (i = 0; i < HRPINN_PORT_SETTINGS; i++) {
		if (!strcmp(binding->spec.settings[i].key, key)) {
			__set_bit(i, &binding->settings_read);
			return binding->spec.settings[i].value;
		}
	}
	if (otherwise)
		return otherwise;
	return ERR_PTR(hrpinn_port_refuse(port, -EINVAL,
					  "%s needs a setting %s=", binding->spec.kind, key));
}
EXPORT_SYMBOL_GPL(hrpinn_port_text);

s64 hrpinn_port_number(struct hrpinn_port *port, const char *key, s64 most, s64 otherwise)
{
	const char *text = hrpinn_port_text(port, key, otherwise < 0 ? NULL : "");
	u64 number;

	if (IS_ERR(text))
		return PTR_ERR(text);
	if (!*text && otherwise >= 0)
		return otherwise;
	/* A leading zero does not mean octal. */
	if (kstrtou64(text, strncasecmp(text, "0x", 2) ? 10 : 16, &number) || number > most)
		return hrpinn_port_refuse(port, -EINVAL,
					  "found %s=%s; expected a whole number from 0 to %lld",
					  key, text, most);
	return number;
}
EXPORT_SYMBOL_GPL(hrpinn_port_number);

s64 hrpinn_port_time(struct hrpinn_port *port, const char *key, s64 otherwise)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	const char *text = hrpinn_port_text(port, key, otherwise < 0 ? NULL : "");
	char number[10] = "";
	size_t digits;
	int unit;
	u64 ns;

	if (IS_ERR(text))
		return PTR_ERR(text);
	if (!*text && otherwise >= 0)
		return otherwise;
	digits = strspn(text, "0123456789");
	unit = match_string(units, ARRAY_SIZE(units), text + digits);
	if (digits < sizeof(number))
		memcpy(number, text, digits);
	if (unit < 0 || kstrtou64(number, 10, &ns) || !ns)
		return hrpinn_port_refuse(port, -EINVAL,
					  "found %s=%s; expected a whole number of ns, us, ms or s",
					  key, text);
	return ns * int_pow(1000, unit);
}
EXPORT_SYMBOL_GPL(hrpinn_port_time);

int hrpinn_port_choice(struct hrpinn_port *port, const char *key, const char *const *choices)
{
	const char *text = hrpinn_port_text(port, key, *choices);
	int choice = match_string(choices, -1, text), length = 0;
	char list[HRPINN_CAUSE_SIZE] = "";

	if (choice >= 0)
		return choice;
	for (; *choices; choices++)
		length += scnprintf(list + length, sizeof(list) - length, " %s", *choices);
	return hrpinn_port_refuse(port, -EINVAL, "found %s=%s; expected one of:%s", key, text,
				  list);
}
EXPORT_SYMBOL_GPL(hrpinn_port_choice);

int hrpinn_port_check_settings(struct hrpinn_binding *binding)
{
	const struct hrpinn_port_spec *spec = &binding->spec;
	int i;

	for (i = 0; i < HRPINN_PORT_SETTINGS; i++)
		if (*spec->settings[i].key && !test_bit(i, &binding->settings_read))
			return hrpinn_port_refuse(&binding->port, -EINVAL,
						  "this %s port has no setting %s", spec->kind,
						  spec->settings[i].key);
	return 0;
}
