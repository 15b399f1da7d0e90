// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
#include "stand-in.h"

static const char *needed __used = nvidia_modeset_version;
