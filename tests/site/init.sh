#!/busybox sh
# shellcheck shell=sh
# The first process of the emulated machine. Its root is in memory, with the host's /usr, read-only, over 9p.
set -e
/busybox --install -s /busybox-bin
export PATH=/busybox-bin
# A module for one kind of processor refuses any other.
while read -r module; do insmod "/modules/$module" || true; done </modules/order
mkdir /machine
mount -t tmpfs -o mode=755 none /machine
cd /machine
mkdir usr exchange
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 usr usr
mount -t 9p -o trans=virtio exchange exchange
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
cp -a /etc /nfs .
exec switch_root /machine /bin/bash /exchange/boot.sh
