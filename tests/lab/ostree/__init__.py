"""A guest that passes for Fedora CoreOS, with the real rpm-ostree from $GPUREADY_REAL_PROGRAMS.

Its files are those of a namespace node of its platform, on Debian 13. They are committed and deployed by the real
ostree, and booted from the entries that ostree writes. The GPU, its modules and SELinux stay emulated.
"""
