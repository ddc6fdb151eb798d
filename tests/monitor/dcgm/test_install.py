"""The installers, against stand-in commands and a scratch root."""

import hashlib
import io
import tarfile

import pytest
import yaml

from smmigrate.monitor.dcgm.agent import NODE_EXPORTER_RELEASE, PROMETHEUS_RELEASE
from smmigrate.monitor.dcgm.metrics import CHART_VERSION, EXPORTER_RELEASE, counters_csv
from tests.support.bundles import ODD, OWN_URL, WORKSPACE, WORKSPACE_URL, Machine, written

HOME = "opt/gpu-monitor"
HOOKS = "opt/slurm/etc/scripts"
GPU = "sys/bus/pci/devices/0000:07:00.0/vendor"
# A port answers once its unit has been started. A download comes from beside the root.
SYSTEMCTL = """
case ${!#} in *dcgm*) port=9400 ;; *node*) port=9100 ;; *agent*) port=9095 ;; esac
case $1 in start | restart) touch "$TMPDIR/$port" ;; disable) rm "$TMPDIR/$port" ;; esac"""
CURL = """
url=${!#}
[[ $url =~ 127.0.0.1:([0-9]+) ]] && { [[ -e $TMPDIR/${BASH_REMATCH[1]} ]]; exit; }
project=${url#https://github.com/prometheus/}
cp "$TMPDIR/releases/${project%%/*}/${url##*/}" "${@: -2:1}" """
VERSION_2 = "  --storage.agent.path=data-agent/\n  --enable-feature= ... Valid options: agent"
VERSION_3 = f"{VERSION_2}\n      --[no-]agent   Run Prometheus in 'Agent mode'."


def release(machine, program, version):
    name, packed = f"{program}-{version}.linux-amd64", io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo(f"{name}/{program}")
        member.size = len(version)
        archive.addfile(member, io.BytesIO(version.encode()))
    folder = machine.bin.parent / "releases" / program
    folder.mkdir(parents=True)
    (folder / f"{name}.tar.gz").write_bytes(packed.getvalue())
    digest = hashlib.sha256(packed.getvalue()).hexdigest()
    (folder / "sha256sums.txt").write_text(f"{'0' * 64}  other.tar.gz\n{digest}  {name}.tar.gz\n")


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path / "a machine")
    for name in ("docker", "nvidia-smi", "nvidia-container-runtime-hook", "sleep", "kubectl"):
        machine.command(name)
    machine.command("uname", "echo x86_64")
    machine.command("systemctl", SYSTEMCTL)
    machine.command("curl", CURL)
    machine.command("helm", '[[ $1 != upgrade ]] || cat >"$GPU_MONITOR_ROOT/$3"')
    machine.file(GPU, "0x10de\n")
    for hook in ("prolog", "epilog"):
        machine.file(f"{HOOKS}/{hook}.d/90_theirs")
    release(machine, "prometheus", PROMETHEUS_RELEASE)
    release(machine, "node_exporter", NODE_EXPORTER_RELEASE)
    return machine


@pytest.fixture
def install(tmp_path):
    return written(tmp_path / "my $bundle, 'one'", "slurm", f"{ODD} WORKSPACE_ID") / "install.sh"


def disturbances(machine):
    words = ("restart", "daemon-reload", "github.com")
    return [call for call in machine.calls if any(word in call for word in words)]


def prometheus(machine, usage, version="prometheus, version 2.53.0"):
    body = f'case $1 in --help) echo "{usage}" >&2 ;; --version) echo "{version}" ;; esac'
    return machine.command("prometheus", body)


def test_a_second_run_disturbs_nothing_and_removal_leaves_nothing(machine, install):
    before, parts = machine.files(), ("dcgm", "node", "agent", "hooks")
    machine.run(install, "--workspace", WORKSPACE, *parts)
    home = machine.root / HOME
    assert (home / "dcgm-counters.csv").read_text() == counters_csv()
    assert (home / "prometheus").read_text() == PROMETHEUS_RELEASE
    assert (machine.root / HOOKS / "prolog.d/50_gpu_monitor").stat().st_mode & 0o777 == 0o755
    wanted = yaml.safe_load(install.with_name("prometheus-agent.yml").read_text())
    wanted["remote_write"][0]["url"] = WORKSPACE_URL
    assert yaml.safe_load((home / "prometheus-agent.yml").read_text()) == wanted

    machine.run(install, *parts)
    assert disturbances(machine) == []

    install.with_name("dcgm-counters.csv").write_text("DCGM_FI_DEV_GPU_TEMP, gauge, C\n")
    machine.run(install, *parts)
    restart = ["systemctl daemon-reload", "systemctl restart gpu-monitor-dcgm.service"]
    assert disturbances(machine) == restart

    for _twice in range(2):
        machine.run(install, "--remove", *parts)
        assert machine.files() == before


def test_the_exporter_gets_its_gpus_back_after_another_parts_reload(machine, install):
    machine.run(install, "dcgm", "node", "agent", "--workspace", WORKSPACE)
    calls = disturbances(machine)
    since_reload = calls[len(calls) - calls[::-1].index("systemctl daemon-reload") :]
    assert "systemctl restart gpu-monitor-dcgm.service" in since_reload


def test_hooks_are_removed_from_where_they_were_put(machine, install):
    for hook in ("prolog", "epilog"):
        folder = machine.file(f"etc/my slurm/{hook}.d/90_theirs").parent.parent
    before = machine.files()
    machine.run(install, "--hooks-dir", folder, "hooks")
    assert (folder / "prolog.d/50_gpu_monitor").exists()
    machine.run(install, "--remove", "hooks")
    assert machine.files() == before


def test_a_run_that_failed_after_copying_is_finished_by_the_next(machine, install):
    machine.command("systemctl", "[[ $1 != restart ]]")
    machine.run(install, "dcgm", status=1)
    machine.command("systemctl", SYSTEMCTL)
    machine.run(install, "dcgm")
    assert "systemctl restart gpu-monitor-dcgm.service" in machine.calls


def test_the_pinned_image_is_pulled_only_on_a_gpu_node(machine, install):
    machine.command("docker", "[[ $1 != image ]]")
    machine.run(install, "dcgm")
    pull = f"docker pull nvcr.io/nvidia/k8s/dcgm-exporter:{EXPORTER_RELEASE}-distroless"
    assert pull in machine.calls
    machine.file(GPU, "0x1d0f\n")
    assert "no NVIDIA GPU" in machine.run(install, "dcgm")
    assert machine.calls == []


@pytest.mark.parametrize(
    ("broken", "arguments", "message"),
    [
        ("nvidia-smi", ["dcgm"], "Install NVIDIA's driver"),
        ("docker", ["dcgm"], "Docker is not running"),
        ("curl", ["node"], "cannot download"),
        (None, ["agent"], "give --workspace"),
        (None, ["agent", "--workspace", "https://x/ws-1"], "give --workspace"),
        (None, ["hooks", "--hooks-dir", "absent"], "there is no absent/prolog.d"),
        (None, ["dcgm", "gcdm"], "gcdm is not a part"),
        (None, [], "name a part"),
    ],
)
def test_what_is_missing_is_named_and_nothing_installed(
    machine, install, broken, arguments, message
):
    before = machine.files()
    if broken:
        machine.command(broken, "exit 1")
    assert message in machine.run(install, *arguments, status=1)
    assert machine.files() == before


def test_a_damaged_download_is_not_installed(machine, install):
    next((machine.bin.parent / "releases/node_exporter").glob("*.gz")).write_text("half")
    assert "does not match its checksum" in machine.run(install, "node", status=1)
    assert not (machine.root / HOME).exists()


def test_exporters_that_already_run_are_left_alone(machine, install):
    machine.command("curl")
    assert "already has port 9100" in machine.run(install, "node")
    assert "another exporter has port 9400" in machine.run(install, "dcgm", status=1)
    assert not (machine.root / HOME).exists()


def test_an_exporter_that_never_answers_is_a_failure(machine, install):
    machine.command("systemctl")
    assert "journalctl -u gpu-monitor-dcgm" in machine.run(install, "dcgm", status=1)


def test_no_hook_is_installed_that_could_not_start(machine, install):
    prolog = install.parent / "slurm/prolog.sh"
    clean = prolog.read_bytes()
    for damaged in (b"\xef\xbb\xbf" + clean, clean + b"fi\n"):
        prolog.write_bytes(damaged)
        assert "not a valid script" in machine.run(install, "hooks", status=1)
    assert not list(machine.root.rglob("50_*"))
    prolog.write_bytes(clean.replace(b"\n", b"\r\n"))
    machine.run(install, "hooks")
    assert (machine.root / HOOKS / "prolog.d/50_gpu_monitor").read_bytes() == clean


@pytest.mark.parametrize(
    ("usage", "flag"), [(VERSION_2, "--enable-feature=agent"), (VERSION_3, "--agent")]
)
def test_each_prometheus_gets_its_own_agent_flag(machine, install, usage, flag):
    machine.run(install.with_name("run-agent.sh"), prometheus(machine, usage), "--config.file=c")
    assert machine.calls[-1] == f"prometheus {flag} --config.file=c"


def test_ones_own_prometheus_is_kept_unless_it_cannot_do_the_job(machine, install, tmp_path):
    own = ("agent", "--workspace", WORKSPACE, "--prometheus", prometheus(machine, "--old"))
    assert "no agent mode" in machine.run(install, *own, status=1)
    debian = prometheus(machine, VERSION_2, "version 2.42.0+ds (branch: debian/sid)")
    assert "unsigned requests" in machine.run(install, *own, status=1)

    unsigned = written(tmp_path / "own", "ec2", remote_write_url=OWN_URL) / "install.sh"
    machine.run(unsigned, "agent", "--prometheus", debian)
    machine.run(unsigned, "agent")
    assert (machine.root / HOME / "prometheus").read_bytes() == debian.read_bytes()


def test_parallelclusters_action_installs_but_never_fails_a_node(machine, install):
    action = install.parent / "slurm/on-node-configured.sh"
    machine.command("aws", 'cp -r "${@: -2:1}/." "${!#}"')
    assert "dcgm: running" in machine.run(action, install.parent, "dcgm")
    for broken in ("docker", "aws"):
        machine.command(broken, "exit 1")
        assert "was not installed" in machine.run(action, install.parent, "dcgm")


def test_eks_gets_the_operator_before_the_service_monitor(machine, tmp_path):
    bundle = written(tmp_path / "a, b", "eks", namespace="gpus")
    machine.run(bundle / "install.sh", "dcgm", "agent", "--workspace", WORKSPACE)
    agent, exporter = (call for call in machine.calls if call.startswith("helm"))
    assert agent.endswith(f"remoteWrite[0].url={WORKSPACE_URL}")
    assert f"--version {CHART_VERSION} --namespace gpus" in exporter
    values = (bundle / "dcgm-exporter-values.yaml").read_text()
    assert (machine.root / "dcgm-exporter").read_text() == values


def test_eks_gets_no_second_operator(machine, tmp_path):
    install = written(tmp_path / "eks", "eks", remote_write_url=OWN_URL) / "install.sh"
    machine.command("kubectl", "echo deployment.apps/theirs")
    assert "has a Prometheus Operator" in machine.run(install, "agent", "dcgm", status=1)
    assert not any(call.startswith("helm") for call in machine.calls)
    machine.run(install, "--release", "theirs", "dcgm", "rules")
    assert [call.split()[1] for call in machine.calls if "release=theirs" in call] == [
        "upgrade",
        "label",
    ]
