/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0 */
/* Under emulation, linux/module.h takes many seconds to compile. So modules without code do without it. */

/* lab/distro/module_source.py writes it. */
#include "release.h"

#define FIELD(name, value) static const char field_##name[] __used __section(".modinfo") __aligned(1) = #name "=" value

extern const char nvidia_version[], nvidia_modeset_version[];

FIELD(description, "The lab's stand-in for a module of NVIDIA's driver");
FIELD(version, VERSION);
FIELD(license, TERMS);
