"""The node's side of the pod connection. It needs only sh, coreutils and systemd.

Each script greets with `ready BOOT_ID`. Arguments end up in the API server's audit log, so commands and data come on
stdin. A runtime may drop the last output of a program that exits, so each waits for the word `thanks` first.
"""

from __future__ import annotations

_PRELUDE = r"""
PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 077
cd /root 2>/dev/null || cd /
farewell() { echo "$*"; read -r answer; [ "$answer" = thanks ]; }
refuse() { farewell "refused $(echo "$*" | tr '\n' ' ')"; exit; }
echo "ready $(cat /proc/sys/kernel/random/boot_id)"
"""

# A command is a systemd service, not a child of the pod, so it outlives the stream, the pod and the runtime. This
# script starts it unless it has been started, and waits. The blank lines keep load balancers from closing the stream.
# Arguments: the job's name, and the lengths of the command and of its input.
RUN = rf"""{_PRELUDE}
job=/run/$1
read -r _
if [ -d "$job" ]; then
    echo found
else
    find /run -maxdepth 1 -name 'gpuready-job-*' -mtime +0 -exec rm -rf {{}} +
    new=$(mktemp -d "$job.XXXXXX" 2>&1) || refuse "$new"
    trap 'rm -rf "$new"' EXIT
    echo send
    head -c "$2" >"$new/command"
    head -c "$3" >"$new/in"
    [ "$(cat "$new/command" "$new/in" | wc -c)" = $(($2 + $3)) ] || refuse "the command's input does not fit in /run"
    cat >"$new/run" <<'END'
job=${{0%/*}}
export HOME=/root USER=root LOGNAME=root
cd 2>/dev/null
umask 022
# Under Debian's SELinux policy a service cannot build an initramfs, as root can after a login.
as="runcon -t unconfined_t"
{{ grep -q ^SELINUXTYPE=default /etc/selinux/config && $as true; }} 2>/dev/null || as=
$as sh "$job/command" <"$job/in" >"$job/out" 2>"$job/err"
status=$?
rm -f "$job/command" "$job/in"
echo $status >"$job/ending" && mv "$job/ending" "$job/status"
exit 0
END
    mv -T "$new" "$job" || exit
    said=$(systemd-run --unit="$1" --description='A command of Ansible' --property=KillMode=process \
        /bin/sh "$job/run" 2>&1 </dev/null) || {{ rm -rf "$job"; refuse "$said"; }}
fi
turns=0
until [ -e "$job/status" ]; do
    turns=$((turns + 1))
    if [ $turns -lt 50 ]; then sleep 0.02; else sleep 0.2; fi
    [ $((turns % 25)) = 0 ] || continue
    echo || exit
    # Without an answer, systemd may only be busy.
    case $(systemctl is-active "$1.service" 2>/dev/null) in inactive | failed | unknown)
        [ -e "$job/status" ] || {{ rm -rf "$job"; refuse "the command was killed"; }}
    esac
done
out=$(wc -c <"$job/out") err=$(wc -c <"$job/err")
echo "ended $(cat "$job/status") $out $err"
head -c "$out" "$job/out"
head -c "$err" "$job/err"
farewell sent && rm -rf "$job"
"""

# Arguments: the path, the length and the SHA-256. The file appears whole or not at all.
PUT = rf"""{_PRELUDE}
[ ! -d "$1" ] || refuse "it is a folder"
new=$(mktemp -- "$(dirname -- "$1")/.gpuready-XXXXXX" 2>&1) || refuse "$new"
trap 'rm -f -- "$new"' EXIT
trap exit HUP PIPE TERM
echo send
said=$(head -c "$2" | {{ cat 2>&1 >"$new" || cat >/dev/null; }})
[ "$(sha256sum <"$new")" = "$3  -" ] || refuse "${{said:-it has arrived damaged}}"
said=$(mv -fT -- "$new" "$1" 2>&1) || refuse "$said"
farewell stored
"""

# Argument: the path.
FETCH = rf"""{_PRELUDE}
[ -f "$1" ] || refuse "there is no such file"
size=$(wc -c <"$1")
echo "size $size"
head -c "$size" <"$1"
farewell "sha256 $(sha256sum <"$1")"
"""
