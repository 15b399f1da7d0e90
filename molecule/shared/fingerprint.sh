# What a run could change on a node, as text. It needs no Python. features.d is left out, since pods write there.
cat /proc/sys/kernel/random/boot_id
if [ -e /etc/debian_version ]; then dpkg-query --show; else rpm -qa 2>/dev/null; fi | sort
if [ -e /run/ostree-booted ]; then rpm-ostree status --json | grep -o '"checksum" *: *"[0-9a-f]*"'; fi
find /etc /usr/local/ /var/lib/gpuready* /var/cache/yum /var/lib/yum /run/gpuready /var/tmp/gpuready* \
    \( -name __pycache__ -o -name features.d \) -prune -o \( -type f -exec cksum {} + \) -o -print 2>/dev/null | sort
systemctl show --property=MainPID containerd kubelet zincati
