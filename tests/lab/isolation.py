"""What a namespace node, and any pod on it, may not do to the host's kernel."""

import ctypes
import os
import stat
import struct

# Loading a module, restarting the host, setting its clock, reading its memory or clearing its log.
DROPPED = "-sys_module,-sys_boot,-sys_time,-sys_rawio,-syslog,-mac_admin,-audit_control,-audit_read,-wake_alarm"
# These are the host's in every namespace. Each container mounts them anew, so sbin/runc gets the list too.
READ_ONLY = [
    *(f"/proc/{name}" for name in ("acpi", "asound", "bus", "dynamic_debug", "fs", "irq", "mtrr", "scsi", "sys")),
    "/proc/sysrq-trigger",
    "/sys",
]
DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0)}
_PTMX = (5, 2)
# NVIDIA's and DRM's, whose nodes the stand-ins look at and never open.
_GPU_MAJORS = (195, 226)

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _EPERM = 0x7FFF0000, 0x00050001
_X86_64, _X32 = 0xC000003E, 0x40000000
_MKNOD, _SWAPON, _SWAPOFF, _MKNODAT = 133, 167, 168, 259
_MAJOR_BITS = 0xFFF00
_PR_SET_SECCOMP, _MODE_FILTER = 22, 2


def _if(test, value, verdict):
    return [(test, 0, 1, value), (_RETURN, 0, 0, verdict)]


def _mknod(call, mode_argument, majors):
    """The part of the filter for one such call, which has the device's number after the mode."""
    mode, number = ((_LOAD, 0, 0, 16 + 8 * argument) for argument in (mode_argument, mode_argument + 1))
    harmless = [os.makedev(*numbers) for numbers in (*DEVICES.values(), _PTMX)]
    # Whatever is no device has the number 0, and so has an overlay's whiteout.
    rules = [number, *_if(_IF_EQUAL, 0, _ALLOW), mode, (_AND, 0, 0, 0o170000), *_if(_IF_EQUAL, stat.S_IFBLK, _EPERM)]
    rules += [number, *(rule for one in harmless for rule in _if(_IF_EQUAL, one, _ALLOW)), (_AND, 0, 0, _MAJOR_BITS)]
    rules += [rule for major in majors for rule in _if(_IF_EQUAL, major << 8, _ALLOW)]
    return [(_IF_EQUAL, 0, len(rules) + 1, call), *rules, (_RETURN, 0, 0, _EPERM)]


def filter_system_calls(own_majors):
    """From here on, no descendant can make a node for one of the host's devices, or change its swap.

    A device cgroup would do for the first, but differs between the two versions of cgroups.
    """
    majors = (*_GPU_MAJORS, *own_majors)
    rules = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _X86_64), (_RETURN, 0, 0, _EPERM), (_LOAD, 0, 0, 0)]
    rules += [*_if(_IF_AT_LEAST, _X32, _EPERM), *_if(_IF_EQUAL, _SWAPON, _EPERM), *_if(_IF_EQUAL, _SWAPOFF, _EPERM)]
    rules += [*_mknod(_MKNOD, 1, majors), *_mknod(_MKNODAT, 2, majors), (_RETURN, 0, 0, _ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program = struct.pack("HP", len(rules), ctypes.addressof(code))
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_MODE_FILTER), program):
        raise OSError(ctypes.get_errno(), "the kernel takes no seccomp filter")
