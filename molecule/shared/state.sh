# What an uninstall must bring back as it was, as text.
if [ -e /etc/debian_version ]; then
    dpkg-query --show
elif [ -d /usr/share/flatcar ]; then
    ls /usr/lib/extension-release.d 2>/dev/null
else
    rpm -qa
fi | sort
sed 's/ostree=[^ ]*//' /proc/cmdline
grubby --info=ALL 2>/dev/null || true
podman images --quiet 2>/dev/null || true
# Debian's packages and Flatcar's extensions leave a system user, and have ldconfig run.
rewritten=
[ ! -e /etc/debian_version ] && [ ! -d /usr/share/flatcar ] ||
    rewritten='/etc/\(ld.so.cache\|\(passwd\|group\|g?shadow\)-?\)'
find /etc /usr/local/ -regex "$rewritten" -o \( -type f -exec cksum {} + \) -o -printf '%p %m %l\n' | sort
find /var/lib -maxdepth 1 -name 'gpuready*'
