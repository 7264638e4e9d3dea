"""Whole machines with systemd on a network of their own: x86 containers, and emulated ARM boards.

    server --- 192.0.2.0/24 --- router, with NAT --- 203.0.113.0/24 --- board, laptop

The router is a set of namespaces with the host's files. All else runs inside it, and is gone once
this process has closed the router's standard input, or has died. As a program, this says whether
the host can run a site.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The seconds that any one command or wait may take. An emulated boot on a busy host needs many.
PATIENCE = int(os.environ.get("NHKEX_PATIENCE", "180"))
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
ADDRESSES = {"server": "192.0.2.1", "board": "203.0.113.7", "laptop": "203.0.113.9"}
HOSTS = "127.0.0.1 localhost\n{server} server.example\n{board} new-board\n".format(**ADDRESSES)
EMULATORS = {
    "arm64": "qemu-system-aarch64 -M virt -cpu cortex-a53",
    "armhf": "qemu-system-arm -M virt -cpu cortex-a7",
}
PROGRAMS = "mmdebstrap systemd-nspawn qemu-system-aarch64 qemu-system-arm nft ip ssh"

# When PID 1 ends, the kernel kills all that is left. Only the control groups need removing.
ROUTER = """
mount -t tmpfs -o mode=755 run /run
umount --lazy /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup
group=$(mktemp -d /sys/fs/cgroup/nhkex.XXXXXX)
trap 'find $group -type d -delete' EXIT
ln -s $group /run/cgroup
ip link set lo up
for network in 192.0.2 203.0.113; do
    ip link add $network up type bridge
    ip address add $network.254/24 dev $network
    echo 100 >/proc/sys/net/ipv4/neigh/$network/retrans_time_ms
done
echo 1 >/proc/sys/net/ipv4/ip_forward
nft 'add table nat; add chain nat out { type nat hook postrouting priority srcnat; }
    add rule nat out oifname "192.0.2" iifname "203.0.113" masquerade
    add chain nat in { type filter hook forward priority 0; }
    add rule nat in iifname "192.0.2" oifname "203.0.113" ct state new reject'
sh -c 'exec unshare --pid --fork --mount-proc sh -c "echo $$; cat; exit"'
"""

# The status 133 asks for a reboot. /dev/shm is kept over it, for a log that any unit can write.
CONTAINER = """
mkdir upper work root shm /run/cgroup/{name} && chmod 1777 shm
echo $$ >/run/cgroup/{name}/cgroup.procs
mount -t overlay -o lowerdir={image}/root,upperdir=upper,workdir=work overlay root
ip netns add {name}
ip link add {name} up master {network} type veth peer eth0 netns {name}
until systemd-nspawn --boot --directory root --register=no --keep-unit --console=pipe \
    --network-namespace-path /run/netns/{name} --capability=CAP_NET_ADMIN --resolv-conf=off \
    --link-journal=no --bind $PWD/shm:/dev/shm {settings}; do [ $? = 133 ]; done
"""

# A reboot starts qemu anew, since a boot after a reset can take a minute longer.
BOARD = """
cp --sparse=always {image}/disk disk
ip tuntap add {name} mode tap && ip link set {name} up master {network}
while {emulator} -accel tcg -m 512 -nodefaults -display none -serial stdio -no-reboot \
    -kernel {image}/kernel -initrd {image}/initrd \
    -append 'console=ttyAMA0 quiet mitigations=off cryptomgr.notests {settings}' \
    -drive file=disk,format=raw,if=none,id=disk -netdev tap,id=net,ifname={name},script=no \
    -device virtio-blk-device,drive=disk -device virtio-net-device,netdev=net; do :; done
"""


class MachineError(Exception):
    pass


class Shell:
    """Runs bash scripts in one place."""

    def __init__(self, name: str, prefix: list[str]) -> None:
        self.name, self.prefix = name, prefix

    def attempt(self, script: str, input: str = "") -> subprocess.CompletedProcess[str]:
        """The result of a script that may fail."""
        return subprocess.run(
            [*self.prefix, script],
            input=input,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def run(self, script: str, input: str = "") -> str:
        """The output of a script of which every line must succeed."""
        result = self.attempt(f"set -e\n{script}", input)
        if result.returncode != 0:
            raise MachineError(f"on the {self.name}: {script}\n{result.stdout}{result.stderr}")
        return result.stdout

    def wait_for(self, script: str) -> str:
        """Repeats a script until it succeeds, and returns that output."""
        deadline, pause = time.monotonic() + PATIENCE, 0.05
        while (result := self.attempt(script)).returncode != 0:
            if time.monotonic() > deadline:
                raise MachineError(f"the {self.name} never passed: {script}\n{result.stderr}")
            time.sleep(pause)
            pause = min(pause * 1.2, 1)
        return result.stdout

    def start(self, script: str, log: str = "/run/background") -> None:
        self.run(f'setsid -f bash -c "$(cat)" </dev/null >>{log} 2>&1', script)

    def write(self, path: str, text: str) -> None:
        self.run(f'mkdir -p "$(dirname {path})" && cat >{path}', text)


class Machine(Shell):
    """The router reaches each machine over one lasting ssh connection."""

    def __init__(self, router: Shell, name: str, architecture: str, images: Path) -> None:
        self.router, self.architecture = router, architecture
        address, folder = ADDRESSES[name], f"/run/{name}"
        self.console = f"{folder}.console"
        self.ssh = (
            f"ssh -F /dev/null -i {shlex.quote(str(images / 'key'))} -S {folder}.ssh "
            "-o ControlMaster=auto -o ControlPersist=yes -o BatchMode=yes -o ConnectTimeout=10 "
            "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR "
            f"root@{address}"
        )
        super().__init__(name, [*router.prefix, f'exec {self.ssh} "$0"'])
        network = address.rpartition(".")[0]
        boot = (BOARD if architecture in EMULATORS else CONTAINER).format(
            name=name,
            network=network,
            image=shlex.quote(str(images / architecture)),
            emulator=EMULATORS.get(architecture),
            settings=f"systemd.hostname={name} systemd.setenv=ADDRESS={address} "
            f"systemd.setenv=GATEWAY={network}.254",
        )
        router.start(f"set -e; mkdir {folder}; cd {folder}\n{boot}", self.console)

    def wait_for_boot(self) -> None:
        try:
            self.wait_for("true")
        except MachineError as error:
            raise MachineError(f"{error}{self.router.run(f'tail -n 30 {self.console}')}") from None
        # A unit that has failed is for the caller to judge.
        self.attempt("systemctl is-system-running --wait")

    def reboot(self) -> None:
        # With sshd stopped, the next login can only be after the boot.
        self.run("systemctl stop ssh")
        self.attempt("systemctl reboot")
        self.router.attempt(f"{self.ssh} -O exit")
        self.wait_for_boot()

    def copy(self, file: Path, path: str) -> None:
        store = shlex.quote(f"install -D -m 644 /dev/stdin {path}")
        self.router.run(f"{self.ssh} {store} <{shlex.quote(str(file.resolve()))}")

    def install(self, package: Path) -> str:
        self.copy(package, "nhkex.deb")
        return self.run("dpkg --install nhkex.deb")

    def serve_a_page(self) -> None:
        self.write("/srv/index.html", f"page of {self.name}\n")
        unit = "[Service]\nType=forking\nExecStart=busybox httpd -h /srv\n"
        self.write("/etc/systemd/system/web.service", f"{unit}[Install]\nWantedBy=default.target\n")
        self.run("systemctl enable --now web")


class Site:
    def __init__(self, router: Shell, images: Path) -> None:
        self.router, self.images = router, images.resolve()
        self.machines: dict[str, Machine] = {}

    def boot(self, **architectures: str) -> list[Machine]:
        """Boots machines side by side, as in boot(server="amd64", board="arm64")."""
        new = [Machine(self.router, *pair, self.images) for pair in architectures.items()]
        for machine in new:
            machine.wait_for_boot()
            machine.write("/etc/hosts", HOSTS)
            self.machines[machine.name] = machine
        return new


@contextmanager
def open_router() -> Iterator[Shell]:
    command = ["unshare", "--mount", "--net", "--cgroup", "sh", "-ec", ROUTER]
    pipe = subprocess.PIPE
    # In a session of its own, Ctrl-C does not cut its cleaning short.
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, env=ENVIRONMENT, start_new_session=True
    ) as process:
        assert process.stdout and process.stderr
        try:
            if not (pid := process.stdout.readline().strip().decode()):
                raise MachineError(process.stderr.readline().strip().decode())
            entry = ["--target", pid, "--mount", "--net", "--cgroup"]
            entry += [f"--pid=/proc/{pid}/ns/pid_for_children"]
            yield Shell("router", ["nsenter", *entry, "bash", "--norc", "-c"])
        finally:
            process.communicate()


def obstacle() -> str | None:
    """Why this host cannot run a site."""
    if os.geteuid() != 0:
        return "they need root"
    if (platform.freedesktop_os_release()["ID"], platform.machine()) != ("debian", "x86_64"):
        return "they need Debian on x86-64"
    for program in PROGRAMS.split():
        if not shutil.which(program, path=ENVIRONMENT["PATH"]):
            return f"{program} is missing; ./bootstrap installs it"
    probe = "ip tuntap add t mode tap; mount -t overlay -o lowerdir=/etc:/usr overlay /run"
    try:
        with open_router() as router:
            router.run(probe)
    except MachineError as error:
        return str(error).strip().splitlines()[-1]
    return None


if __name__ == "__main__" and (why := obstacle()):
    sys.exit(f"This host cannot run whole machines: {why}")
