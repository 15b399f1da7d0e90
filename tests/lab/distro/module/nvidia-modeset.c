// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
#include <linux/export.h>

#include "stand-in.h"

static const char *needed __used = nvidia_version;

const char nvidia_modeset_version[] = VERSION;
EXPORT_SYMBOL(nvidia_modeset_version);
