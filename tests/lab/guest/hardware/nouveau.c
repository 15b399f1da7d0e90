// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
/* Stand-in for nouveau: takes NVIDIA's display devices. Only a VGA card has a console, which keeps the module in use. */
#include <linux/module.h>
#include <linux/pci.h>

static int modeset = -1;
module_param(modeset, int, 0400);

static const struct pci_device_id cards[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID), .class = PCI_BASE_CLASS_DISPLAY << 16, .class_mask = 0xff << 16 },
	{}
};
MODULE_DEVICE_TABLE(pci, cards);

static int probe(struct pci_dev *card, const struct pci_device_id *id)
{
	if (card->class >> 8 == PCI_CLASS_DISPLAY_VGA)
		__module_get(THIS_MODULE);
	return 0;
}

static struct pci_driver driver = { .name = "nouveau", .id_table = cards, .probe = probe };

static int __init load(void)
{
	return modeset ? pci_register_driver(&driver) : 0;
}

static void __exit unload(void)
{
	if (modeset)
		pci_unregister_driver(&driver);
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("The lab's stand-in for nouveau");
MODULE_LICENSE("GPL");
