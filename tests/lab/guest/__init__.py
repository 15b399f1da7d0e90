"""Nodes that are QEMU guests: Debian 13 with a kernel, a boot loader and an SELinux policy of its own."""
