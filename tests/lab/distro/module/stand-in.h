/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0 */
#include <linux/module.h>

/* lab/distro/module_source.py writes it. */
#include "release.h"

extern const char nvidia_version[], nvidia_modeset_version[];

MODULE_DESCRIPTION("The lab's stand-in for a module of NVIDIA's driver");
MODULE_VERSION(VERSION);
MODULE_LICENSE(TERMS);
