"""The dashboard's PromQL, narrowed by its variables."""

from dataclasses import dataclass, replace

from smmigrate.monitor.dcgm.alerts import IDLE_RATIO
from smmigrate.monitor.dcgm.metrics import HOST_LABEL, Counter
from smmigrate.monitor.dcgm.metrics_queries import DEVICE, GPU, Scope


def _chosen(label: str, variable: str) -> str:
    # Grafana's own escaping of quotes differs between its versions. A raw string needs none.
    return f"{label}=~`${{{variable}:regex}}`"


@dataclass(frozen=True)
class Queries:
    cluster: Scope

    @property
    def hosts(self) -> Scope:
        return replace(self.cluster, matchers=(_chosen(HOST_LABEL, "host"),))

    def series(self, counter: Counter, *matchers: str) -> str:
        """The chosen hosts' and jobs' series."""
        labels = self.cluster.job_labels[-1:]
        if not labels:
            return self.hosts.series(counter, *matchers)
        if self.cluster.target == "eks":
            labels = ("pod", "exported_pod")
        ways = [self.hosts.series(counter, _chosen(label, "job"), *matchers) for label in labels]
        return f"({' or '.join(ways)})"

    def per_gpu(self, counter: Counter) -> str:
        return f"max by ({GPU}) ({self.series(counter)})"

    def per_device(self, counter: Counter) -> str:
        return f"max by ({DEVICE}) ({self.series(counter)})"

    def gpu_hours(self, *, idle: bool = False) -> str:
        """Hours for each job over the time range. Those that share a GPU share its hours."""
        hosts = self.hosts
        holders = f"{hosts.under_job(Counter.MEMORY_USED)} ^ 0"
        instances = f"max by ({DEVICE}) ({hosts.series(Counter.MEMORY_USED)})"
        shares = (
            f"{holders} / on ({DEVICE}) group_left () count by ({DEVICE}) ({holders})"
            f" / on ({GPU}) group_left () count by ({GPU}) ({instances})"
        )
        if hosts.job_labels:
            shares += f" and {hosts.by_job(self.series(Counter.MEMORY_USED))}"
        if idle:
            shares += f" and on ({DEVICE}) {hosts.series(Counter.SM_ACTIVE)} < {IDLE_RATIO}"
        gpus = f"sum by ({', '.join(hosts.job_labels or (HOST_LABEL,))}) ({shares})"
        # The mean number of GPUs, counting the steps without the job, times the range's length.
        steps = "[$__range:$__interval]"
        mean = f"sum_over_time({gpus}{steps}) / scalar(count_over_time(vector(1){steps}))"
        return f"sort_desc({mean} * $__range_s / 3600)"

    def host_names(self) -> str:
        return f"label_values({self.cluster.series(Counter.MEMORY_USED)}, {HOST_LABEL})"

    def job_names(self) -> str:
        if self.cluster.target == "slurm":
            [label] = self.cluster.job_labels
            return f"label_values({self.hosts.series(Counter.MEMORY_USED)}, {label})"
        seen = self.hosts.under_job(
            Counter.MEMORY_USED, lambda selector: f"last_over_time({selector}[$__range])"
        )
        return f"query_result(count by (pod) ({seen}))"
