#!/bin/sh
# Usage: build.sh SUITE KERNEL_PACKAGE OWNER [PACKAGE...]
#
# Runs as root, in a directory that holds the initramfs's "init". Leaves there
# root.img, vmlinuz, initramfs and a static busybox, all belonging to OWNER.
set -eu
suite=$1 kernel=$2 owner=$3
shift 3
export PATH="$PATH:/usr/sbin:/sbin"
trap 'rm -rf --one-file-system root kernel early; chown -R "$owner" .' EXIT
trap 'exit 1' INT TERM

# The kernel is unpacked rather than installed, which would pull in a boot
# loader's worth of tools. Its package only points at the real one.
mmdebstrap --variant=apt --architectures=amd64 \
	--include="systemd systemd-sysv dbus kmod busybox-static procps iproute2 irqbalance $*" \
	--dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-exclude=/usr/share/man/*' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	--customize-hook="chroot \"\$1\" sh -c 'cd /tmp && apt-get download \$(apt-cache depends $kernel | sed -n \"s/.*Depends: linux-image/linux-image/p\")'" \
	--customize-hook='dpkg-deb -x "$1"/tmp/linux-image-*.deb kernel' \
	"$suite" root

cp kernel/boot/vmlinuz-* vmlinuz
cp root/usr/bin/busybox busybox 2>/dev/null || cp root/bin/busybox busybox
mv "$(find kernel -type d -path '*/lib/modules' -prune)" root/usr/lib/
release=$(ls root/usr/lib/modules)
chroot root depmod "$release"

mkdir -p early/modules early/dev early/proc early/root
cp busybox early/
install -m 755 init early/
chroot root modprobe --set-version "$release" --show-depends --all virtio_pci virtio_blk virtio_net ext4 veth |
	awk '$1 == "insmod" && !seen[$2]++ { printf "%02d %s\n", n++, $2 }' |
	while read -r order module; do
		case $module in
		*.xz) ./busybox xzcat "root$module" ;;
		*) cat "root$module" ;;
		esac >"early/modules/$order.ko"
	done
(cd early && find . | ./busybox cpio -o -H newc) >initramfs

mke2fs -q -t ext4 -O ^has_journal,^metadata_csum -d root root.img 8G
