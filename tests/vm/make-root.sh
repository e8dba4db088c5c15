#!/bin/sh
# Makes a small Debian system for run.sh in FOLDER: root.img, vmlinuz and initrd.img. It is kept
# for as long as it has every PACKAGE. Needs root.
#
# Usage: make-root.sh FOLDER [PACKAGE...]
set -eu

folder=$1
shift
suite=${VM_SUITE:-bookworm}
packages="linux-image-amd64 systemd-sysv udev dbus procps man-db python3-pytest libdebuginfod1 rpm"
packages="$packages clickhouse-server libcurl4 tzdata $*"

is_cached() {
    [ -f "$folder/root.img" ] || return
    for package in $packages; do
        grep -qxF "$suite $package" "$folder/packages" || return
    done
}

apt_sources() {
    if [ -n "${VM_MIRROR-}" ]; then
        echo "deb $VM_MIRROR $suite main"
    else
        # shellcheck disable=SC2016 # these are apt's own variables
        apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
            grep -E " $suite(-security|-updates)? " | sort -u
    fi
}

! is_cached || exit 0
if ! sources=$(apt_sources) || [ -z "$sources" ]; then
    echo "make-root: apt knows no source of Debian $suite (set VM_MIRROR to a mirror's URL)" >&2
    exit 1
fi

tree=$folder/tree
rm -rf --one-file-system "$tree" "$folder/root.img"
mkdir -p "$folder"

# An initrd with just these modules is made, and unpacked under emulation, far sooner.
# shellcheck disable=SC2016 # mmdebstrap gives its hooks the tree as $1
echo "$sources" | mmdebstrap --variant=apt --include="$packages" \
    --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"' \
    --essential-hook='echo MODULES=list >"$1/etc/initramfs-tools/conf.d/vm"' \
    --essential-hook='printf "%s\n" virtio_pci virtio_blk ext4 >"$1/usr/share/initramfs-tools/modules.d/vm"' \
    "$suite" "$tree" -

cp -L "$tree/vmlinuz" "$tree/initrd.img" "$folder"
dpkg-query --admindir "$tree/var/lib/dpkg" -W -f "$suite \${Package}\n" >"$folder/packages"
mke2fs -q -t ext4 -d "$tree" "$folder/root.tmp" 2G
mv "$folder/root.tmp" "$folder/root.img"
rm -rf --one-file-system "$tree"
