// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
/*
 * A PCI bus with a Tesla T4 on it, for guests whose firmware has the OEM string "lab-gpu". QEMU cannot give a device
 * NVIDIA's ids. This one has a configuration space and no more, which is enough for sysfs, udev and drivers' probes.
 */
#include <linux/dmi.h>
#include <linux/module.h>
#include <linux/pci.h>

static const u32 config[64] = {
	[PCI_VENDOR_ID / 4] = 0x1eb810de,
	[PCI_CLASS_REVISION / 4] = 0x030200a1,
	[PCI_SUBSYSTEM_VENDOR_ID / 4] = 0x12a210de,
};

static int read_config(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 *value)
{
	if (devfn || where >= sizeof(config))
		return PCIBIOS_DEVICE_NOT_FOUND;
	*value = 0;
	memcpy(value, (const u8 *)config + where, size);
	return PCIBIOS_SUCCESSFUL;
}

static int write_config(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 value)
{
	return PCIBIOS_SUCCESSFUL;
}

static struct pci_ops operations = { .read = read_config, .write = write_config };
static struct pci_sysdata domain = { .domain = 1, .node = NUMA_NO_NODE };
static struct resource numbers = { .start = 0, .end = 0, .flags = IORESOURCE_BUS };

static int __init plug_in(void)
{
	LIST_HEAD(resources);
	struct pci_bus *bus;

	if (!dmi_find_device(DMI_DEV_TYPE_OEM_STRING, "lab-gpu", NULL))
		return 0;
	pci_add_resource(&resources, &numbers);
	bus = pci_scan_root_bus(NULL, 0, &operations, &domain, &resources);
	if (!bus)
		return -ENOMEM;
	pci_bus_add_devices(bus);
	return 0;
}

module_init(plug_in);
MODULE_DESCRIPTION("The lab's GPU");
MODULE_LICENSE("GPL");
