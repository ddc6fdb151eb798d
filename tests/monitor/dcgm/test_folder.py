from pathlib import Path

from smmigrate.monitor.dcgm.bundle import File
from smmigrate.monitor.dcgm.folder import plan

# Never regenerate it: folders like it are on users' disks. Two of its files were edited by hand.
VERSION_1 = Path(__file__).parent / "fixtures" / "bundle-v1"


def test_a_version_1_manifest_still_tells_edits_from_an_older_bundle():
    files = [
        File("alerts.yml", "", "groups: [new]\n"),
        File("prometheus-agent.yml", "", "global: {new: true}\n"),
        File("dcgm-counters.csv", "", "DCGM_FI_DEV_GPU_TEMP, gauge, C\n"),
    ]
    assert {step.path: step.action for step in plan(VERSION_1, files)} == {
        "alerts.yml": "update",
        "prometheus-agent.yml": "replace",
        "dcgm-counters.csv": "keep",
        "systemd/gpu-monitor-node.service": "remove",
    }
