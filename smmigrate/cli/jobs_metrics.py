"""smmigrate jobs metrics"""

import math
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

import click

from smmigrate.cli import output
from smmigrate.cli.connection import Connection, connection_options
from smmigrate.cli.jobs_options import region_option
from smmigrate.errors import Exit
from smmigrate.jobs.metrics_limits import IDLE_PERCENT


@click.command("metrics")
@click.argument("name")
@click.option(
    "--idle-below",
    type=click.FloatRange(0, 100, min_open=True),
    default=IDLE_PERCENT,
    show_default=True,
    metavar="PERCENT",
    help="A host is idle while the mean use of its GPUs is below this.",
)
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a page with charts, which needs no network.",
)
@region_option
@output.format_option()
@connection_options
def command(
    *,
    name: str,
    idle_below: float,
    page: Path | None,
    regions: Sequence[str],
    output_format: str,
    connection: Connection,
) -> None:
    """Plot the GPU, CPU, memory and disk use of the job with this NAME or ARN.

    It adds the job's own metrics and what idle GPUs cost. Exits 2 if CloudWatch gave only a part
    of the data, or the price could not be read.
    """
    from smmigrate.cli import jobs_metrics_data, jobs_metrics_text
    from smmigrate.cli.jobs_account import locate, open_account
    from smmigrate.jobs.cost_prices import read_prices
    from smmigrate.jobs.history_record import past_job
    from smmigrate.jobs.metrics import read_metrics
    from smmigrate.jobs.metrics_idle import idle_gpus, interrupted_stretches, may_have_gpus

    if math.isnan(idle_below):
        raise click.BadParameter("give a percentage.", param_hint="--idle-below")
    aws = open_account(connection)
    region, description = locate(aws, name, regions, connection)
    job, now = past_job(description, region), datetime.now(timezone.utc)
    metrics = read_metrics(aws.client("cloudwatch", region), job, description, now)
    errors = [f"CloudWatch's data is incomplete: {each}" for each in metrics.problems]
    idle = None
    if metrics.window and may_have_gpus(job):
        prices = read_prices(aws, [job])
        errors += map(str, prices.errors)
        idle = idle_gpus(metrics, prices.of(job), idle_below, now)
    view = jobs_metrics_data.View(metrics, idle, interrupted_stretches(job, now), errors)
    if output_format == "json":
        connection.print_json(jobs_metrics_data.as_json(view))
    else:
        output.print_text(jobs_metrics_text.render(view))
    for line in jobs_metrics_text.error_lines(view):
        output.warn(output.printable(line))
    if page:
        from smmigrate.cli import jobs_metrics_html
        from smmigrate.cli.page import write_page

        write_page(page, jobs_metrics_html.render(view, sandbox=connection.sandbox))
    click.get_current_context().exit(Exit.FAILED if errors else Exit.OK)
