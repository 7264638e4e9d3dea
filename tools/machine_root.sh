#!/bin/sh
# machine_root.sh ARCHITECTURE KEY OUT: builds Debian for the machines of machine_site.py.
#
# For amd64 that is the folder OUT/root. For arm64 and armhf it is OUT/kernel, initrd and disk.
# Root can log in with the ssh key KEY, and so can each machine at every other.
set -eu
umask 022
PATH=$PATH:/usr/sbin
architecture=$1 key=$2 out=$3 root=$3/root
packages="systemd openssh-server iproute2 iputils-ping netcat-openbsd busybox-static curl
          wireguard-tools libsodium23 libgcrypt20 libuv1"

# unpack VARIANT PACKAGES OPTION..., from the sources and through the proxy that apt has here.
unpack() {
    variant=$1 wanted="$packages $2"
    shift 2
    suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
    apt-config dump | grep -E '^Acquire::(https?::|Check-)' >"$out/apt.conf" || :
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' 'Origin: Debian' |
        grep -E " $suite(-updates|-security)? " | sort -u >"$out/sources.list"
    [ -s "$out/sources.list" ] ||
        { echo "apt knows no source of Debian $suite; run apt-get update" >&2 && exit 1; }
    # What mmdebstrap mounts ends with its namespace, even if it is killed.
    unshare --mount mmdebstrap --variant="$variant" --architectures="$architecture" \
        --include="$wanted" --aptopt="$out/apt.conf" --aptopt='Acquire::Retries "3"' \
        --dpkgopt=force-unsafe-io "$@" "$suite" "$root" "$out/sources.list" >"$out/log" 2>&1 ||
        { tail -n 20 "$out/log" >&2 && exit 1; }
}

# put FILE <TEXT
put() {
    install -D -m 644 /dev/stdin "$root/$1"
}

# Packages for ARM are only unpacked, since their scripts cannot run here. This does their part.
configure_by_hand() {
    cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
    cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
    echo 'sshd:*:100:65534::/run/sshd:/usr/sbin/nologin' >>"$root/etc/passwd"
    ln -s mawk "$root/usr/bin/awk"
    ln -s nc.openbsd "$root/bin/nc"
    mkdir -p "$root/var/lib/dpkg/info" "$root/var/lib/dpkg/updates"
    for deb in "$root"/var/cache/apt/archives/*.deb; do
        dpkg-deb --field "$deb" && printf 'Status: install ok installed\n\n' && rm "$deb"
    done >"$root/var/lib/dpkg/status"
}

# ADDRESS and GATEWAY come from the kernel's command line.
configure_for_a_site() {
    put etc/systemd/system/site-network.service <<'END'
[Unit]
Wants=network.target
Before=network.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip link set eth0 up
ExecStart=ip address replace ${ADDRESS}/24 dev eth0
ExecStart=ip route replace default via ${GATEWAY}
END
    put etc/ssh/sshd_config <<'END'
HostKey /root/.ssh/id_ed25519
KexAlgorithms curve25519-sha256
END
    put etc/ssh/ssh_config <<'END'
Include /etc/ssh/ssh_config.d/*.conf
StrictHostKeyChecking accept-new
BatchMode yes
LogLevel ERROR
END
    install -D -m 600 "$key" "$root/root/.ssh/id_ed25519"
    put root/.ssh/authorized_keys <"$key.pub"
    : >"$root/etc/machine-id"
    : >"$root/etc/resolv.conf"

    # Only these two start. The others would only cost time, and most of all udev.
    units=$root/etc/systemd/system
    rm -rf "$units"/*.wants
    mkdir "$units/multi-user.target.wants"
    ln -s ../site-network.service /lib/systemd/system/ssh.service "$units/multi-user.target.wants"
    for unit in getty.target timers.target ldconfig.service modprobe@.service \
        systemd-journal-catalog-update.service systemd-udevd.service systemd-udev-trigger.service \
        systemd-udevd-control.socket systemd-udevd-kernel.socket; do
        ln -s /dev/null "$units/$unit"
    done
}

# Debian's kernels have the drivers for qemu's disk and network as modules.
make_initrd() {
    version=$(ls "$root/lib/modules") initrd=$out/initrd.d
    depmod --basedir "$root" "$version"
    mkdir -p "$initrd/dev" "$initrd/new"
    cp "$root/bin/busybox" "$initrd"
    {
        echo '#!/busybox sh'
        modprobe --dirname "$root" --set-version "$version" --config /dev/null --show-depends \
            --all virtio_mmio virtio_blk virtio_net crc32c_generic ext4 |
            awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
            cp "$module" "$initrd" && echo "/busybox insmod /${module##*/}"
        done
        echo '/busybox mount -t devtmpfs dev /dev && /busybox mount -t ext4 /dev/vda /new'
        echo 'exec /busybox switch_root /new /lib/systemd/systemd'
    } >"$initrd/init"
    chmod +x "$initrd/init"
    (cd "$initrd" && find . | cpio --quiet -o -H newc) >"$out/initrd"
    rm -r "$initrd"
}

rm -rf "$out" && mkdir -p "$out"
case $architecture in
amd64)
    unpack apt "libargtable2-0 procps sudo nftables wireguard-go mosquitto
                prometheus-node-exporter"
    configure_for_a_site
    exit
    ;;
arm64) kernel=linux-image-cloud-arm64 ;;
armhf) kernel=linux-image-armmp ;;
esac
unpack extract "?essential mawk kmod libatomic1 $kernel" --skip=essential/unlink \
    --skip=cleanup/apt/cache
configure_by_hand
configure_for_a_site
make_initrd
mv "$root"/boot/vmlinuz-* "$out/kernel"
mke2fs -q -t ext4 -d "$root" "$out/disk" 1G >/dev/null
rm -r "$root"
