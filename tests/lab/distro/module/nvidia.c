// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
/* Stand-in for nvidia.ko: the real one's majors, files in /proc and refusals. It makes no device node either. */
#include <linux/dmi.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "stand-in.h"

#define FRONTEND 195
#define CONTROL 255

static struct proc_dir_entry *top, *gpus;
static int probed, capabilities_major;

const char nvidia_version[] = VERSION;
EXPORT_SYMBOL(nvidia_version);

static int open_device(struct inode *inode, struct file *file)
{
	return iminor(inode) < probed || iminor(inode) >= CONTROL - 1 ? 0 : -ENODEV;
}

static const struct file_operations device = { .owner = THIS_MODULE, .open = open_device };
static const struct file_operations capability = { .owner = THIS_MODULE };

static int show_text(struct seq_file *file, void *unused)
{
	seq_puts(file, file->private);
	return 0;
}

static void text(const char *name, struct proc_dir_entry *folder, const char *content)
{
	proc_create_single_data(name, 0444, folder, show_text, (void *)content);
}

static int show_information(struct seq_file *file, void *unused)
{
	seq_printf(file,
		   "Model: \t\t Tesla T4\nIRQ:   \t\t 11\nGPU UUID: \t GPU-%s\nBus Type: \t PCIe\nBus Location: \t %s\n"
		   "Device Minor: \t 0\nGPU Excluded:\t No\n",
		   dmi_get_system_info(DMI_PRODUCT_UUID), pci_name(file->private));
	return 0;
}

static int probe(struct pci_dev *card, const struct pci_device_id *id)
{
	proc_create_single_data("information", 0444, proc_mkdir(pci_name(card), gpus), show_information, card);
	probed++;
	return 0;
}

static const struct pci_device_id cards[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID), .class = PCI_CLASS_DISPLAY_3D << 8, .class_mask = ~0 },
	{}
};
MODULE_DEVICE_TABLE(pci, cards);

static struct pci_driver driver = { .name = "nvidia", .id_table = cards, .probe = probe };

static void show_driver(void)
{
	struct proc_dir_entry *mig;

	top = proc_mkdir("driver/nvidia", NULL);
	gpus = proc_mkdir("gpus", top);
	mig = proc_mkdir("mig", proc_mkdir("capabilities", top));
	text("version", top, "NVRM version: NVIDIA UNIX " TITLE " Tue Apr  8 12:41:17 UTC 2025\nGCC version:  gcc\n");
	text("config", mig, "DeviceFileMinor: 1\nDeviceFileMode: 256\nDeviceFileModify: 1\n");
	text("monitor", mig, "DeviceFileMinor: 2\nDeviceFileMode: 292\nDeviceFileModify: 1\n");
}

static void release(void)
{
	pci_unregister_driver(&driver);
	proc_remove(top);
}

static int __init load(void)
{
	struct pci_dev *card;
	int error;

	if (REFUSED)
		return -EINVAL;
	card = pci_get_device(PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID, NULL);
	if (!card) {
		pr_err("NVRM: No NVIDIA GPU found.\n");
		return -ENODEV;
	}
	pci_dev_put(card);
	show_driver();
	error = pci_register_driver(&driver);
	if (error) {
		proc_remove(top);
		return error;
	}
	if (!probed) {
		pr_err("NVRM: The NVIDIA probe routine was not called for 1 device(s).\n");
		pr_err("NVRM: No NVIDIA devices probed.\n");
		release();
		return -ENODEV;
	}
	__register_chrdev(FRONTEND, 0, CONTROL, BRANCH < 545 ? "nvidia-frontend" : "nvidia", &device);
	__register_chrdev(FRONTEND, CONTROL, 1, BRANCH < 545 ? "nvidia-frontend" : "nvidiactl", &device);
	capabilities_major = register_chrdev(0, "nvidia-caps", &capability);
	pr_notice("NVRM: loading NVIDIA UNIX " TITLE "\n");
	return 0;
}

static void __exit unload(void)
{
	unregister_chrdev(capabilities_major, "nvidia-caps");
	__unregister_chrdev(FRONTEND, CONTROL, 1, NULL);
	__unregister_chrdev(FRONTEND, 0, CONTROL, NULL);
	release();
}

module_init(load);
module_exit(unload);
