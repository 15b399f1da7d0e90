// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
/* Its major is whichever is free, as the real one's is. */
#include <linux/fs.h>
#include <linux/module.h>

#include "stand-in.h"

static const struct file_operations device = { .owner = THIS_MODULE };
static int major;

static int __init load(void)
{
	if (strcmp(nvidia_version, VERSION))
		return -EINVAL;
	major = register_chrdev(0, "nvidia-uvm", &device);
	return min(major, 0);
}

static void __exit unload(void)
{
	unregister_chrdev(major, "nvidia-uvm");
}

module_init(load);
module_exit(unload);
