"""Real container engines, each with its own files, mounts and cgroup, and with no network."""
import json
import os
import secrets
import shutil
import tarfile

from .basics import BUILD_DIR, run, wait_for
from .namespaces import Namespace

IMAGE = "localhost/shop:1.2"
SECRET = "hunter2-not-for-profd"
LIMITS = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
CRI_O = {"io.kubernetes.container.name": "postgres", "io.kubernetes.cri-o.ImageName": "postgres:17",
         "io.kubernetes.pod.name": "db-0", "io.kubernetes.pod.namespace": "data",
         "io.kubernetes.cri.sandbox-namespace": "the pod's own claim"}


def new_id():
    return secrets.token_hex(32)


class Host:
    """What the engines take for their machine. Only cgroup v2 is mounted, so that they make no
    cgroups outside the test's own, and they cannot change a sysctl."""

    def __init__(self, lab, *programs):
        self.lab = lab
        self.cgroup = lab.make_cgroup()
        self.folder = lab.folder / f"host-{new_id()[:4]}"
        self.root = self.folder / "rootfs"
        self.root.mkdir(parents=True)
        for program in programs:
            shutil.copy(program, self.root)
        self.archive = self.folder / "image.tar"
        with tarfile.open(self.archive, "w") as archive:
            archive.add(self.root, ".")

        self.mounts = Namespace(lab, "mount")
        self.mounts.run("sh", "-ec", """
            for folder in /run /var/lib /var/log /dev/shm; do mount -t tmpfs none $folder; done
            umount --lazy /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
            mount --bind -o ro /proc/sys /proc/sys""")
        self.enter = self.mounts.enter
        self.network = Namespace(lab, "net").enter
        lab.before_end(self._end_containers)

    def _end_containers(self):
        (self.cgroup.folder / "cgroup.kill").write_text("1")

    def start(self, *command):
        """In the daemon's scope."""
        monitors = self.cgroup.child(f"engine-{new_id()[:8]}")
        return self.lab.start(*monitors.enter(), *self.enter, *self.network, *command)

    def run(self, *command, **options):
        return run(*self.enter, *self.network, *command, **options).stdout.strip()


class Podman:
    def __init__(self, host):
        self.host = host
        self.command = ["podman", "--root", host.folder / "graph", "--runroot", host.folder / "run",
                        "--storage-driver", "vfs", "--cgroup-manager", "cgroupfs",
                        "--events-backend", "none", "--runtime", "runc"]
        host.run(*self.command, "import", "--quiet", host.archive, IMAGE)

    def start(self, name, *command, keep=False):
        return self.host.start(*self.command, "run", f"--rm={not keep}", "--name", name,
                               "--network", "none", "--pids-limit", 0, *LIMITS,
                               "--env", f"TOKEN={SECRET}", "--cgroup-parent", self.host.cgroup.path,
                               IMAGE, *command)


class Containerd:
    """Annotates its containers as its CRI plugin does."""

    def __init__(self, host):
        self.host = host
        config, socket = host.folder / "containerd.toml", host.folder / "containerd.sock"
        config.write_text('version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", '
                          '"io.containerd.internal.v1.opt"]\n')
        host.start("containerd", "--config", config, "--log-level", "fatal", "--address", socket,
                   "--root", host.folder / "data", "--state", host.folder / "state")
        wait_for(socket.exists, "containerd")
        self.command = ["ctr", "--address", socket, "--namespace", "k8s.io"]

    def start(self, container, namespace, pod, name, *command, sandbox=None):
        keys = {"sandbox-namespace": namespace, "sandbox-name": pod,
                "sandbox-id": sandbox or container,
                **({"container-type": "container", "container-name": name, "image-name": IMAGE}
                   if name else {"container-type": "sandbox"})}
        notes = [f"--annotation=io.kubernetes.cri.{key}={value}" for key, value in keys.items()]
        return self.host.start(*self.command, "run", "--rm", "--null-io", *notes, "--env",
                               f"TOKEN={SECRET}", "--cpu-shares", 0, "--cgroup",
                               f"{self.host.cgroup.path}/pod-{pod}/{container}", "--rootfs",
                               self.host.root, container, *command)


def runc_bundle(host, container, annotations, *command, folder=None):
    """Gives its folder."""
    folder = folder or host.folder / f"bundle-{new_id()[:8]}"
    folder.mkdir(parents=True)
    run("runc", "spec", cwd=folder)
    config = json.loads((folder / "config.json").read_text())
    config["process"].update(terminal=False, args=list(map(str, command)))
    config["process"]["env"].append(f"TOKEN={SECRET}")
    config["root"]["path"] = str(host.root)
    config["annotations"] = annotations
    config["linux"]["cgroupsPath"] = f"{host.cgroup.path}/crio-{container}.scope"
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def start_runc(host, annotations, *command):
    container = new_id()
    return host.start("runc", "run", "--bundle",
                      runc_bundle(host, container, annotations, *command), container)


class Docker:
    """Debian's package is only unpacked, since installing it would start a daemon for the whole
    machine."""

    def __init__(self, host):
        self.host, unpacked = host, BUILD_DIR / "docker"
        if not unpacked.exists():
            run("apt-get", "download", "docker.io", cwd=host.folder)
            run("dpkg", "-x", *host.folder.glob("docker.io_*.deb"), unpacked)
        socket = host.folder / "docker.sock"
        path = f"PATH={unpacked}/usr/sbin:{unpacked}/usr/bin:{os.environ['PATH']}"
        (host.folder / "daemon.json").write_text(json.dumps({
            "data-root": f"{host.folder}/data", "exec-root": "/run/docker", "pidfile": "/run/pid",
            "hosts": [f"unix://{socket}"], "storage-driver": "vfs", "log-level": "fatal",
            "bridge": "none", "iptables": False, "ip-forward": False, "ip-masq": False,
            "deprecated-key-path": "/run/key.json", "cgroup-parent": host.cgroup.path,
            "exec-opts": ["native.cgroupdriver=cgroupfs"]}))
        host.start("env", path, "dockerd", "--config-file", host.folder / "daemon.json")
        wait_for(socket.exists, "dockerd")
        self.command = [unpacked / "usr/bin/docker", "--host", f"unix://{socket}"]
        host.run(*self.command, "import", host.archive, IMAGE)

    def start(self, name, *command, labels=()):
        """It shares the network namespace of the engine, which is empty."""
        return self.host.start(*self.command, "run", "--rm", "--name", name, "--network", "host",
                               *LIMITS, "--env", f"TOKEN={SECRET}",
                               *(f"--label={label}" for label in labels), IMAGE, *command)
