#!/bin/sh
# Boots the system that make-root.sh has made in FOLDER, with no network. The guest sees FOLDER/share
# as /mnt, and runs guest.sh there. This succeeds if that has made the file `passed`.
#
# Usage: boot.sh FOLDER [QEMU-ARGUMENT...]
set -eu

folder=$1
shift
share=$folder/share

mount="modprobe 9pnet_virtio && mount -t 9p -o trans=virtio,msize=262144 share /mnt"
guest="/bin/sh -c '$mount && /mnt/guest.sh'"
boot="root=/dev/vda rw console=ttyS0 panic=-1 systemd.hostname=profd-test-vm"
boot="$boot systemd.run=\"$guest\" systemd.unit=multi-user.target systemd.wants=kernel-command-line.service"
boot="$boot systemd.run_success_action=poweroff systemd.run_failure_action=poweroff"
# Under emulation, finding drivers for hardware that no test uses takes a minute.
boot="$boot systemd.mask=systemd-udev-trigger.service systemd.getty_auto=no"
boot="$boot systemd.mask=clickhouse-server.service systemd.mask=apparmor.service"

# With a thread for each CPU, QEMU 7.2 may run stale code while the kernel patches a tracepoint, and
# the guest then dies of an int3.
timeout --foreground "${VM_TIMEOUT:-1h}" qemu-system-x86_64 -accel "${VM_ACCEL:-tcg,thread=single}" \
    -cpu max -nodefaults -nic none -display none -no-reboot \
    -kernel "$folder/vmlinuz" -initrd "$folder/initrd.img" -append "$boot" \
    -drive "file=$folder/root.img,format=raw,if=virtio,snapshot=on" \
    -virtfs "local,path=$share,mount_tag=share,security_model=none" \
    -serial "file:$folder/console.log" -serial stdio "$@" </dev/null || :

[ ! -e "$share/passed" ] || exit 0
echo "boot: the tests did not pass; see $folder/console.log and $share/journal.log" >&2
exit 1
