// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The two plants that a .khrp file can name, embedded from models/. */
#include <string.h>

#include "support/base.h"
#include "model/plant/plant.h"

#define EMBED(name) #name "_text: .incbin \"models/" #name ".plant\"\n.byte 0\n"

__asm__(".pushsection .rodata\n" EMBED(duffing) EMBED(vdp) ".popsection");
extern const char duffing_text[] __attribute__((visibility("hidden")));
extern const char vdp_text[] __attribute__((visibility("hidden")));

struct plant *plant_builtin(const char *name)
{
	if (!strcmp(name, "duffing"))
		return plant_parse(duffing_text, name);
	if (!strcmp(name, "vdp"))
		return plant_parse(vdp_text, name);
	hrpinn_error_set(ENOENT, "no plant '%s' is built in; expected duffing or vdp", name);
	return NULL;
}
