"""The `smmigrate` command. It imports a subcommand only when that one runs."""

import os
from typing import Any

import click

from smmigrate import __version__
from smmigrate.cli.lazy_group import LazyGroup
from smmigrate.errors import Exit, UserError, describe_unexpected

# Each name is a module of this package that defines `command`. The summaries stand here so
# that --help imports none of them.
COMMANDS = {
    "rewrite": "Take SageMaker Profiler out of code and put an open profiler in.",
    "audit": "Find what the Profiler left in an AWS account.",
    "cleanup": "Delete what an audit's plan proves to be the Profiler's.",
    "init": "Write a job spec, from an estimator script if there is one.",
    "launch": "Check that a training job can start, pick where, and submit it.",
    "jobs": "List, show, follow, stop, download, cost and diagnose training jobs.",
    "capacity": "Compare GPUs by region: placement score, Spot price and quota.",
    "quota": "List SageMaker's training quotas, and ask for more.",
    "insights": "Learn from past jobs which regions and GPUs work.",
    "profile": "Profile an unchanged script with torch.profiler or Nsight Systems.",
    "report": "Turn traces into figures, findings and an offline dashboard.",
    "view": "Open traces in XProf, TensorBoard, Perfetto or Nsight Systems.",
    "monitor": "Set up GPU dashboards and alarms, and check that they can fire.",
    "policy": "Print the least IAM policy for a command.",
    "sandbox": "Look into, interrupt or reset the account that --sandbox opens.",
}


class _Main(LazyGroup):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("SMMIGRATE_DEBUG"):
                raise
            click.echo(f"Error: {_describe(error)}", err=True)
            ctx.exit(Exit.FAILED)


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else f"{describe_unexpected(error)}."


@click.group(
    cls=_Main,
    summaries=COMMANDS,
    module="smmigrate.cli.{}",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="smmigrate")
def main() -> None:
    """Move off SageMaker Profiler before AWS ends its support on 30 June 2027.

    \b
    Exit status: 0 done, 1 something needs attention, 2 could not do the job.
    """
