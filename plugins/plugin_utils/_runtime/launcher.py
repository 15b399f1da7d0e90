"""The script that a runtime calls in place of NVIDIA's runtime or hook.

When the toolkit is broken, ordinary containers still start, and one that was allocated a GPU fails with the reason.
"""

from __future__ import annotations

import re
import shlex

from ...module_utils._paths import TOOLKIT_CONFIG
from ...module_utils._runtime import toolkit

REFUSAL = "gpuready.k8s cannot give this container its GPU"

_HEAD = """\
#!/bin/sh
# Written by gpuready.k8s, which overwrites changes. Running pods call this file: do not remove it.
# Only a container that asks for a GPU reaches NVIDIA's toolkit, and only if that works and is set up safely.
"""

_GUARDS = r"""
# The argument is a pattern for a whole setting, with its table and without spaces or quotes.
config_has() {
    LC_ALL=C awk -v wanted="^($1)\$" '
        { sub(/#.*/, ""); gsub(/[^!-~]|["\047]/, "") }
        /^\[/ { table = substr($0, 2, length($0) - 2) "."; next }
        (table $0) ~ wanted { found = 1 }
        END { exit !found }
    ' "$toolkit_config"
}

spec_has() {
    grep -q -E -e "$1" -- "$spec"
}

# The device plugin's strategy volume-mounts mounts a marker for each GPU that it allocates.
has_marker() {
    spec_has '"destination":[[:space:]]*"/var/run/nvidia-container-devices/'
}

# Its strategy envvar names them by UUID. CDI makes that variable void.
names_uuid() {
    spec_has '(^|[^\\])"NVIDIA_VISIBLE_DEVICES=(GPU|MIG)-' && ! spec_has '"NVIDIA_VISIBLE_DEVICES=void"'
}

was_allocated_a_gpu() {
    has_marker || names_uuid
}

is_privileged() {
    spec_has '"CAP_SYS_ADMIN"'
}

# Arguments: the toolkit's mode, and the programs that it takes. On failure, $reason says why.
toolkit_serves() {
    mode=$1
    shift
    # With the toolkit's defaults, any pod could take every GPU by setting a variable.
    reason="$toolkit_config lacks accept-nvidia-visible-devices-envvar-when-unprivileged = false"
    config_has accept-nvidia-visible-devices-envvar-when-unprivileged=false || return
    reason="$toolkit_config lacks the mode $mode"
    config_has "nvidia-container-runtime([.]mode=$mode|=[{](.*,)?mode=${mode}[,}].*)" || return
    if has_marker; then
        reason="$toolkit_config lacks accept-nvidia-visible-devices-as-volume-mounts = true"
        config_has accept-nvidia-visible-devices-as-volume-mounts=true || return
    elif names_uuid; then
        reason="NVIDIA_VISIBLE_DEVICES counts only with SYS_ADMIN; change the device plugin's DEVICE_LIST_STRATEGY"
        is_privileged || return
    fi
    for program; do
        reason="$program --version fails or hangs"
        # A shell runs an empty file as a script that succeeds.
        [ -s "$program" ] && timeout -s KILL 10 "$program" --version || return
    done
}

# containerd takes the reason from the log, and CRI-O from standard error.
refuse() {
    message="$refusal: $reason"
    printf '%s\n' "$message" >&2
    [ -z "$log" ] || printf '{"level":"error","msg":"%s"}\n' "$message" >>"$log"
    exit 1
}

# Either would make the toolkit read another config than the one checked here.
unset NVIDIA_CTK_CONFIG_FILE_PATH XDG_CONFIG_HOME
log=''
"""

_HOOK = r"""
state=$(cat)
bundle=$(printf '%s\n' "$state" | sed -n 's/.*[{,][[:space:]]*"bundle":[[:space:]]*"\([^"]*\)".*/\1/p')
spec=${bundle:-.}/config.json

# The device plugin gets its own GPUs by variable, which takes SYS_ADMIN.
asks_for_a_gpu() {
    was_allocated_a_gpu || { spec_has NVIDIA_VISIBLE_DEVICES && is_privileged; }
}

if { asks_for_a_gpu && toolkit_serves legacy "$nvidia_hook" "$nvidia_cli"; } >/dev/null 2>&1; then
    printf '%s\n' "$state" | "$nvidia_hook" prestart
elif was_allocated_a_gpu 2>/dev/null; then
    refuse
fi
"""

_RUNTIME = r"""
creates_gpu_container() {
    action='' bundle=.
    while [ $# -gt 0 ]; do
        case $1 in
            --bundle | -bundle | -b) bundle=${2-}; [ $# -gt 1 ] && shift ;;
            --bundle=* | -bundle=* | -b=*) bundle=${1#*=} ;;
            --log) log=${2-}; [ $# -gt 1 ] && shift ;;
            --log=*) log=${1#*=} ;;
            --root | --log-format | --criu | --rootless) [ $# -gt 1 ] && shift ;;
            -*) ;;
            *) action=${action:-$1}; [ "$action" = create ] || return 1 ;;
        esac
        shift
    done
    spec=$bundle/config.json
    [ "$action" = create ] && spec_has 'NVIDIA_VISIBLE_DEVICES|nvidia-container-devices'
}

# The standard streams are the container's own.
if creates_gpu_container "$@" </dev/null >/dev/null 2>&1; then
    if toolkit_serves jit-cdi "$nvidia_runtime" </dev/null >/dev/null 2>&1; then
        exec "$nvidia_runtime" "$@"
    elif was_allocated_a_gpu; then
        refuse
    fi
fi
exec "$low_level_runtime" "$@"
"""


def _script(body: str, **values: str) -> str:
    values |= {"toolkit_config": TOOLKIT_CONFIG, "refusal": REFUSAL}
    return _HEAD + "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items()) + _GUARDS + body


def render(low_level_runtime: str) -> str:
    return _script(_RUNTIME, low_level_runtime=low_level_runtime, nvidia_runtime=toolkit.RUNTIME)


def render_hook() -> str:
    return _script(_HOOK, nvidia_hook=toolkit.HOOK, nvidia_cli=toolkit.CLI)


def low_level_runtime_of(script: str | None) -> str | None:
    match = re.search(r"^low_level_runtime=(.+)$", script or "", re.MULTILINE)
    try:
        return shlex.split(match[1])[0] if match else None
    except (ValueError, IndexError):
        return None
