#!/bin/sh
# Install or upgrade a station on 64-bit Raspberry Pi OS or Debian, 12 or later. It is safe to run again.
#
#     sudo deploy/install.sh [FOLDER]
#
# FOLDER is one of the station folders that `panthoot provision` wrote. Without it, the settings that are there are
# kept, or the example is put in place. DESTDIR installs under another root, and leaves users and services alone.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
root=${DESTDIR:-}
folder=${1:-}
settings=$root/etc/panthoot
program=$root/opt/panthoot

fail() {
    echo "error: $1" >&2
    exit 1
}

[ -n "$root" ] || [ "$(id -u)" -eq 0 ] || fail "run this with sudo"
[ -z "$folder" ] || [ -f "$folder/station.yaml" ] || fail "$folder holds no station.yaml"
[ "$(getconf LONG_BIT)" -eq 64 ] || fail "onnxruntime needs a 64-bit system; flash the 64-bit Raspberry Pi OS"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "Python 3.11 or later is needed"

if [ -z "$root" ]; then
    "$here/../scripts/apt-install" python3-venv libportaudio2 alsa-utils
    id panthoot >/dev/null 2>&1 ||
        useradd --system --user-group --groups audio --home-dir /var/lib/panthoot --shell /usr/sbin/nologin panthoot
fi

umask 022
[ -x "$program/bin/pip" ] || python3 -m venv "$program"
"$program/bin/pip" install --quiet "$here/.."
"$here/../scripts/slim-install" "$program/bin/python"

install -d -m 750 "$settings"
if [ -n "$folder" ]; then
    if [ -f "$settings/station.yaml" ] && ! cmp -s "$folder/station.yaml" "$settings/station.yaml"; then
        cp --backup=numbered -p "$settings/station.yaml" "$settings/station.yaml.old"
    fi
    install -m 640 "$folder"/* "$settings"
elif [ ! -f "$settings/station.yaml" ]; then
    install -m 640 "$here/station.example.yaml" "$settings/station.yaml"
fi
install -D -m 644 "$here/panthoot.service" "$root/etc/systemd/system/panthoot.service"

if [ -z "$root" ]; then
    chown -R root:panthoot "$settings"
    install -d -m 700 -o panthoot -g panthoot /var/lib/panthoot
    ln -sf /opt/panthoot/bin/panthoot /usr/local/bin/panthoot
    systemctl daemon-reload
    systemctl enable panthoot.service
    # The check needs the microphone for itself.
    systemctl stop panthoot.service
    runuser -u panthoot -- /opt/panthoot/bin/panthoot doctor --config "$settings/station.yaml" \
        --state-dir /var/lib/panthoot || echo "Mend what failed before you leave, and run this again." >&2
    systemctl start panthoot.service
    echo "The station is running. Follow it with: journalctl -u panthoot -f"
fi
