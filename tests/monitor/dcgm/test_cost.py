from dataclasses import replace

import pytest

from smmigrate.monitor.dcgm.cost import estimate
from smmigrate.monitor.dcgm.metrics import counters_csv
from smmigrate.monitor.dcgm.settings import Settings
from tests.support.bundles import OWN_URL
from tests.support.gpu_exporter import Exporter, gpu

COUNTERS = sum(not line.startswith("#") for line in counters_csv().splitlines())
EC2 = Settings("ec2", "c")


def dollars(settings, item):
    return [charge.dollars for charge in estimate(settings).charges if charge.item == item]


def test_series_and_samples_by_hand():
    found = estimate(replace(EC2, nodes=10, gpus_per_node=4, vcpus=48, efa_devices=2))
    counts = {each.source: each.count for each in found.series}
    assert counts == {"GPUs": 40 * COUNTERS, "Hosts": 660, "EFA": 80, "Agent": 157}
    assert found.samples == sum(counts.values()) * 87_600


def test_a_gpus_series_are_those_that_the_exporter_serves():
    exporter = Exporter([gpu(0), gpu(1)])
    served = sum(len(list(exporter.samples(name))) for name, _kind, _text in exporter.enabled())
    assert estimate(replace(EC2, nodes=1, gpus_per_node=2)).series[0].count == served


def test_each_tier_prices_only_its_own_share():
    large = replace(EC2, nodes=2000, scrape_seconds=5)
    found = estimate(large)
    beyond = pytest.approx((found.samples - 252e9) * 0.16 / 1e7, abs=0.01)
    assert dollars(large, "Samples ingested") == [0, 176.40, 8750, beyond]
    stored = found.samples * 2 * 150 / (730 / 24) / 2**30
    assert dollars(large, "GB stored") == [0, pytest.approx((stored - 10) * 0.03, abs=0.01)]
    queried = (found.samples * 40 - 200e9) / 1e10
    assert dollars(large, "Samples queried") == [0, pytest.approx(queried, abs=0.01)]


def test_a_small_cluster_stays_in_the_free_tier():
    assert estimate(replace(EC2, nodes=1, scrape_seconds=60, grafana_editors=0)).dollars == 0


@pytest.mark.parametrize(("editors", "viewers", "total"), [(0, 0, 0), (0, 2, 19), (2, 3, 33)])
def test_with_ones_own_prometheus_only_grafana_is_priced(editors, viewers, total):
    own = replace(EC2, remote_write_url=OWN_URL, grafana_editors=editors, grafana_viewers=viewers)
    assert estimate(own).dollars == total
