// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
#include "stand-in.h"

static int __init load(void)
{
	return strcmp(nvidia_modeset_version, VERSION) ? -EINVAL : 0;
}

static void __exit unload(void)
{
}

module_init(load);
module_exit(unload);
