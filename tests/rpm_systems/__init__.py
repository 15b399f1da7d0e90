"""The collection's RPM code, run in a chroot against whichever rpm, yum or dnf that root has."""
