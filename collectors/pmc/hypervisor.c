#include "collectors/pmc/hypervisor.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <string.h>

/* A file under /sys, and how it begins in a guest. */
static const struct sign {
	const char *path, *prefix;
} signs[] = {
	{ "hypervisor/type", "" },
	{ "firmware/devicetree/base/hypervisor/compatible", "" },
	/* QEMU, Firecracker and their kind, when they boot without UEFI. */
	{ "firmware/devicetree/base/compatible", "linux,dummy-virt" },
	{ "class/dmi/id/sys_vendor", "QEMU" },
	{ "class/dmi/id/sys_vendor", "VMware" },
	{ "class/dmi/id/sys_vendor", "Parallels" },
	{ "class/dmi/id/sys_vendor", "KubeVirt" },
	{ "class/dmi/id/sys_vendor", "Cloud Hypervisor" },
	{ "class/dmi/id/product_name", "KVM" },
	{ "class/dmi/id/product_name", "OpenStack" },
	{ "class/dmi/id/product_name", "VirtualBox" },
	{ "class/dmi/id/product_name", "Apple Virtualization" },
	{ "class/dmi/id/product_name", "Google Compute Engine" },
	{ "class/dmi/id/product_version", "Hyper-V" },
};

static bool begins_with(int sys_fd, const char *path, const char *prefix)
{
	char text[128];
	return file_read_head(sys_fd, path, text, sizeof text) > 0 && text_after(text, prefix);
}

/* EC2's bare metal has the same vendor as its guests, and a type such as c7g.metal. */
static bool is_ec2_guest(int sys_fd)
{
	char type[128];
	return begins_with(sys_fd, "class/dmi/id/sys_vendor", "Amazon EC2") &&
	       !(file_read_head(sys_fd, "class/dmi/id/product_name", type, sizeof type) > 0 &&
	         strstr(type, ".metal"));
}

/* SMBIOS and ACPI each have a standard mark for a guest. Only root can read them. */
static bool smbios_says_virtual(int sys_fd)
{
	enum { LENGTH_AT = 1, EXTENSION_AT = 0x13, VIRTUAL_MACHINE = 1 << 4 };
	char bios[64];
	return file_read_head(sys_fd, "firmware/dmi/entries/0-0/raw", bios, sizeof bios) > EXTENSION_AT &&
	       (unsigned char)bios[LENGTH_AT] > EXTENSION_AT && bios[EXTENSION_AT] & VIRTUAL_MACHINE;
}

static bool acpi_names_hypervisor(int sys_fd)
{
	enum { VENDOR_AT = 268, VENDOR_SIZE = 8 };
	char table[VENDOR_AT + VENDOR_SIZE + 1];
	return file_read_head(sys_fd, "firmware/acpi/tables/FACP", table, sizeof table) ==
	               VENDOR_AT + VENDOR_SIZE &&
	       table[VENDOR_AT];
}

bool hypervisor_is_present(int proc_fd, int sys_fd)
{
	char text[8192];
	if (file_read_head(proc_fd, "cpuinfo", text, sizeof text) > 0 && strstr(text, " hypervisor"))
		return true;
	for (const struct sign *sign = signs; sign < signs + ARRAY_SIZE(signs); sign++)
		if (begins_with(sys_fd, sign->path, sign->prefix))
			return true;
	return is_ec2_guest(sys_fd) || smbios_says_virtual(sys_fd) || acpi_names_hypervisor(sys_fd);
}
