# Fails on the first thing that is wrong with a freshly booted node. Otherwise it prints one line of JSON.
set -eux
PATH=/usr/sbin:/usr/bin:/sbin:/bin

await() { timeout "$1" sh -c 'until systemctl --quiet is-active "$0"; do sleep 1; done' "$2"; }
started() { systemctl show --property="$1" "$2" | cut -d= -f2; }
await 180 kubelet
root=
if [ -e /etc/systemd/system/gpuready-driver.service ]; then
    root=/run/nvidia/driver
    await 1800 gpuready-devices
    [ -e /run/nvidia/validations/.driver-ctr-ready ]
    [ "$(getenforce)" = Enforcing ]
    [ "$(stat --format=%C $root/dev/nvidia-uvm | cut -d: -f3)" = container_file_t ]
else
    # kubelet starts after the GPUs are set up.
    await 180 nvidia-persistenced
    [ "$(started ActiveEnterTimestampMonotonic gpuready-devices)" -gt 0 ]
    [ "$(started ActiveEnterTimestampMonotonic gpuready-devices)" -le "$(started InactiveExitTimestampMonotonic kubelet)" ]
fi

gpus=0
for device in /sys/bus/pci/devices/*; do
    case "$(cat "$device/vendor")$(cat "$device/class")" in 0x10de0x03*) gpus=$((gpus + 1)) ;; esac
done
[ "$(find /dev -maxdepth 1 -name 'nvidia[0-9]*' | wc -l)" -eq "$gpus" ]
for node in /dev/nvidia[0-9]* /dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools /dev/nvidia-caps/nvidia-cap1; do
    [ -c "$node" ]
    [ -c "$root$node" ]
    [ "$(readlink -f "/dev/char/$(printf '%d:%d' "0x$(stat -c %t "$node")" "0x$(stat -c %T "$node")")")" = "$node" ]
done
[ "$(grep -c '^nouveau ' /proc/modules)" -eq 0 ]

version=$(cat /sys/module/nvidia/version)
# A driver container keeps its module to itself, Debian renames it, and Flatcar's is in no index.
module=nvidia
[ ! -d /usr/share/flatcar ] || module=$(ls "/lib/modules/$(uname -r)"/video/nvidia.ko*)
[ -n "$root" ] || [ -e /etc/debian_version ] || [ "$(modinfo -F version "$module")" = "$version" ]
nvidia-ctk cdi generate ${root:+"--driver-root=$root"} | grep "libcuda.so.$version" >/dev/null
[ -e /etc/gpuready-cdi-spec ] || [ ! -e /var/run/cdi/nvidia.yaml ]
[ -x "$(sed -n 's/^ *ldconfig = "@\(.*\)"/\1/p' /etc/nvidia-container-runtime/config.toml)" ]

if [ -e /run/ostree-booted ]; then
    rpm-ostree status --pending-exit-77 >/dev/null
elif [ -d /usr/share/flatcar ]; then
    grep -q "^nvidia-drivers-${version%%.*}" /etc/flatcar/enabled-sysext.conf
    [ "$(find /etc/extensions -name 'flatcar-nvidia-drivers-*' | wc -l)" -eq 1 ]
    [ ! -e /etc/ld.so.conf.d/nvidia.conf ]
elif [ -e /etc/debian_version ]; then
    [ "$(stat -c %Y "/boot/initrd.img-$(uname -r)")" -ge "$(stat -c %Y /etc/modprobe.d/gpuready-nouveau.conf)" ]
    dpkg-query --show gpuready-nvidia-driver >/dev/null 2>&1 || apt-mark showhold | grep -q 'nvidia.*dkms'
else
    lsinitrd "/boot/initramfs-$(uname -r).img" | grep -q gpuready-nouveau.conf
    if ! rpm --quiet -q gpuready-nvidia-driver; then
        [ "$(rpm -q kernel-devel)" = "kernel-devel-$(uname -r)" ]
        grep -qs "kmod-nvidia-latest-dkms-$version" /etc/yum/pluginconf.d/versionlock.list ||
            grep -Eq "^kmod-nvidia-(latest|open)-dkms-3:$version-" /etc/dnf/plugins/versionlock.list
    fi
fi

set +x
echo "{\"boot_id\": \"$(cat /proc/sys/kernel/random/boot_id)\", \"gpus\": $gpus, \"branch\": ${version%%.*}}"
