#!/bin/bash
# Starts a cluster in the emulated machine: daemons as root, cgroup v2, and homes on the kernel's NFS.
set -ex
export PATH=/usr/sbin:/usr/bin:/nfs/sbin:/nfs/usr/sbin

mount_kernel_file_systems() {
  mkdir -p /proc /sys /dev /root /run/{munge,rpcbind,sshd} /var/{lib,log}/munge /var/lib/nfs
  mkdir -m 1777 /tmp
  ln -s /run /var/run
  mount -t proc none /proc
  mount -t sysfs none /sys
  mount -t devtmpfs none /dev
  mkdir /dev/pts /dev/shm
  mount -t devpts none /dev/pts
  mount -t tmpfs none /dev/shm
  mount -t cgroup2 none /sys/fs/cgroup
  mount -t nfsd none /proc/fs/nfsd
  ln -s /proc/self/fd /dev/fd
  local number=0 stream
  for stream in stdin stdout stderr; do ln -s "fd/$((number++))" "/dev/$stream"; done
}

name_machine_and_users() {
  hostname site
  echo '127.0.0.1 localhost site n1 n2' >/etc/hosts
  ip link set lo up
  ip link set eth0 up
  # The address that QEMU forwards its one port to.
  ip address add 10.0.2.15/24 dev eth0
  printf '%s:*:%s:%s::%s:/bin/bash\n' root 0 0 /root ci 1000 1000 /home/ci sshd 100 100 / _rpc 101 100 / \
    nobody 65534 65534 / >/etc/passwd
  printf '%s:*:%s:\n' root 0 ci 1000 services 100 nogroup 65534 >/etc/group
}

serve_nfs() {
  mkdir -p /srv/{home,small} /home /small
  mount /dev/vda /srv/home
  mount -t tmpfs -o size=32m,mode=777 none /srv/small
  install -d -o ci -g ci /srv/home/ci
  printf '/srv/%s 127.0.0.1(rw,async,no_subtree_check,fsid=%s)\n' home 1 small 2 >/etc/exports
  touch /var/lib/nfs/{etab,rmtab}
  rpcbind
  exportfs -a
  rpc.mountd
  rpc.nfsd --no-nfs-version 4 4
}

# on_own_host COMMAND...: with NFS mounts, and so caches, that no other host shares.
on_own_host() {
  unshare --mount bash "$0" mount_and_run "$@"
}

mount_and_run() {
  local name
  for name in home small; do
    mount -i -t nfs -o vers=3,proto=tcp,addr=127.0.0.1,nolock,nosharecache "127.0.0.1:/srv/$name" "/$name"
  done
  exec "$@"
}

start_slurm() {
  local group node
  mkdir -p /etc/{munge,slurm} /var/spool/{slurmctld,n1,n2} /switches
  install -m 600 <(head -c 128 /dev/urandom) /etc/munge/munge.key
  munged --force
  cp /exchange/{slurm,cgroup,gres}.conf /etc/slurm
  install /exchange/prolog.sh /switches/prolog
  mknod -m 666 /dev/gpu0 c 1 3
  mkdir /sys/fs/cgroup/system.slice
  for group in /sys/fs/cgroup{,/system.slice}; do
    # Slurm 22.05 misses the last controller that is listed, so one that it does not need comes last.
    echo +cpuset +cpu +memory +pids >"$group/cgroup.subtree_control"
  done
  slurmctld
  for node in n1 n2; do on_own_host slurmd -N "$node"; done
  until [[ $(sinfo --noheader --format=%D%t) == 2idle ]]; do sleep 1; done
}

start_sshd() {
  install -m 600 /exchange/host_key /exchange/user_key.pub /etc
  chmod 644 /etc/user_key.pub
  printf '%s\n' 'HostKey /etc/host_key' 'AuthorizedKeysFile /etc/user_key.pub' 'UsePAM no' >/etc/sshd_config
  on_own_host /usr/sbin/sshd -f /etc/sshd_config
}

(($# == 0)) || "$@"
mount_kernel_file_systems
name_machine_and_users
serve_nfs
start_slurm
start_sshd
touch /exchange/ready
set +x
# The first process reaps every orphan.
while sleep 3600; do :; done
