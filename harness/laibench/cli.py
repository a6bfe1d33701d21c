"""The command line. Each command imports its own work, so that --help starts at once."""

import atexit
import functools
import gc
import json
import os
import sys
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from laibench.core.errors import InputError, LaibenchError
from laibench.runtime import BLAS_THREADS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda f, add: add(f), reversed(decorators), function)


def _vcf(name: str, text: str, required: bool = False) -> Decorator:
    text += " VCF, BCF, .bed, .pgen or .trees; repeat for more chromosomes."
    return click.option(name, metavar="FILE", multiple=True, required=required, help=text)


def _ancestry(name: str, text: str) -> Decorator:
    text += " Repeat for more chromosomes or people."
    return click.option(name, metavar="FILE", multiple=True, required=True, help=text)


def _out(default: str) -> Decorator:
    return click.option(
        "--out", metavar="DIR", default=default, show_default=True, help="Output folder."
    )


def _as_table(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    """Values are TOML, or else plain words."""
    with _importing():
        from laibench.core.settings import plain_keys

    table: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} should be KEY=VALUE.")
        if plain_keys({key: None}).keys() & plain_keys(table).keys():
            raise click.BadParameter(f"{key} is set twice. Keep one value.")
        try:
            table[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            table[key] = text
    return table


def _labelled(required: bool) -> Decorator:
    return _together(
        click.option(
            "--labels", metavar="FILE", required=required, help="Each sample's population."
        ),
        _MAP,
        click.option("--exclude", metavar="POP", multiple=True, help="Leave a population out."),
        click.option("--merge", metavar="A,B=NAME", multiple=True, help="Join populations."),
        click.option("--hierarchy", metavar="FILE", help="Rows of child and parent."),
        click.option(
            "--label-column", metavar="NAME", help="The population column, by name or number."
        ),
        click.option(
            "--chromosome", "chromosomes", metavar="NAME", multiple=True, help="Use only this one."
        ),
        click.option(
            "--thin-cm",
            type=click.FloatRange(0),
            default=0,
            metavar="CM",
            help="Keep one site in every CM.",
        ),
    )


_MAP = click.option(
    "--map",
    metavar="FILE",
    multiple=True,
    help="A genetic map, GRCh37, GRCh38, or flat:RATE in cM/Mb.",
)
_SET = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_as_table,
    help="A method's setting.",
)
_SCHEDULER = click.option("--scheduler", metavar="ADDRESS", help="Run on this dask cluster.")
_STUDY = _together(
    click.argument("study", required=False),
    click.option("--seed", type=click.IntRange(0), help="In place of the study's seed."),
    _vcf("--panel", "Your own panel, in place of a world."),
    _labelled(required=False),
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="laibench")
def main() -> None:
    """Simulate, run and score local ancestry inference."""
    # Set before numpy loads: idle BLAS threads spin, and --jobs must cap every thread.
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    atexit.register(gc.freeze)  # Collecting garbage at the exit is slow, and gains nothing.


@contextmanager
def _importing() -> Iterator[None]:
    """Modules are never garbage, and looking for it among them slows the start by a fifth."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _StrictCommand(click.Command):
    """Refuses a second value for an option that takes one, where click would keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise click.UsageError(
                    f"{option.opts[0]} takes one value, but was given {count} times. Keep one.", ctx
                )
        return super().parse_args(ctx, args)


def _command(function: Callable[..., int | None]) -> click.Command:
    """Adds --jobs and progress, and turns our errors into a message and an exit status."""

    @click.option(
        "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"
    )
    @functools.wraps(function)
    def guarded(**options: Any) -> None:
        from laibench.runtime.progress import showing_progress

        try:
            with showing_progress():
                status = function(**options)
        except BrokenPipeError:
            raise
        except (LaibenchError, OSError, MemoryError) as error:
            click.echo(f"Error: {str(error) or 'out of memory.'}", err=True)
            status = 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt:
            click.echo(
                "Interrupted. Finished stages are cached: the same command carries on.", err=True
            )
            status = 130
        sys.exit(status)

    return main.command(cls=_StrictCommand)(guarded)


@_command
@_STUDY
@_out("results")
@_SCHEDULER
@click.option("--dry-run", is_flag=True, help="List the tasks and what is cached.")
@click.option("--debug", is_flag=True, help="Run as with --jobs 1, and raise the first failure.")
def run(dry_run: bool, debug: bool, out: str, scheduler: str | None, **options: Any) -> int:
    """Simulate, train, infer, score and report.

    STUDY is a TOML file or a built-in name; the default is quick.
    """
    with _importing():
        from laibench import summaries
        from laibench.commands import run as command

    if dry_run:
        click.echo(summaries.of_tasks(command.dry_run(**options)))
        return 0
    results = command.run(out=out, scheduler=scheduler, debug=debug, **options)
    click.echo(summaries.of_run(results, Path(out)))
    return int(len(results.failures) > 0)


@_command
@click.argument("name", default="quick")
def init(name: str, jobs: int | None) -> None:
    """Print a commented study file: quick, sweep or check."""
    from laibench.commands.housekeeping import init

    click.echo(init(name), nl=False)


@_command
@_STUDY
@_out("simulated")
def simulate(**options: Any) -> None:
    """Write a study's references, queries and truth as standard files."""
    from laibench.commands.simulate import simulate

    counts = simulate(**options)["role"].value_counts()
    click.echo(
        f"Wrote {options['out']}: {', '.join(f'{n:,} {role}' for role, n in counts.items())}."
    )


@_command
@click.argument("method")
@_vcf("--reference", "The reference panel.", required=True)
@_labelled(required=True)
@_vcf("--unlabelled", "Phased people without labels (arches, painter).")
@_vcf("--admixed", "Admixed people for the smoother pools (composition).")
@_vcf("--sites", "Keep only the sites of this file, such as the query's.")
@click.option(
    "--partial-labels", metavar="FILE", help="Tracts of partly labelled references (arches)."
)
@_SET
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True)
@click.option("--out", metavar="MODEL", help="The model file.  [default: METHOD.model]")
def train(out: str | None, **options: Any) -> None:
    """Train composition, arches, painter or your own module:Class, and save the model."""
    with _importing():
        from laibench.commands.train import train

    out = out or f"{options['method'].lower().rpartition(':')[2]}.model"
    train(out=out, **options)
    click.echo(f"Wrote {out}.")


@_command
@click.argument("model")
@_vcf("--query", "The people to call.", required=True)
@_SET
@click.option(
    "--format", metavar="NAME", multiple=True, help="Also write dosage, rfmix, flare or bed."
)
@click.option("--method", metavar="MODULE:CLASS", help="For a model of your own method.")
@click.option("--report/--no-report", default=True, help="Write report.html.  [default: yes]")
@_out("calls")
def infer(**options: Any) -> None:
    """Call local ancestry with a saved model."""
    with _importing():
        from laibench.commands.infer import infer

    found = infer(**options)
    click.echo(f"Wrote {options['out']}: calls for {len(found.samples):,} people.")
    if options["report"]:
        click.echo(f"Report: {Path(options['out'], 'report.html')}")


@_command
@click.argument("folder", metavar="DIR")
@click.argument("sample")
@click.option("--out", metavar="NAME", help="Write NAME.svg and NAME.png.  [default: SAMPLE]")
def karyogram(**options: Any) -> None:
    """Draw one person's chromosomes from the folder that infer wrote."""
    from laibench.commands.karyogram import karyogram

    click.echo(f"Wrote {' and '.join(map(str, karyogram(**options)))}.")


@_command
@_ancestry("--truth", "True ancestry, in any format we read.")
@_ancestry("--calls", "Tracts, BED, or another tool's output.")
@_MAP
@_vcf("--sites", "The sites to count.")
@click.option(
    "--weight", metavar="bp|cm|sites", help="[default: sites, else cm, else bp, as known]"
)
@click.option(
    "--same-phase", is_flag=True, help="The haplotypes correspond: give haploid accuracy."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def score(as_json: bool, **options: Any) -> None:
    """Score any tool's calls against the truth."""
    from laibench import summaries
    from laibench.commands.score import score

    scored = score(**options)
    click.echo(json.dumps(scored.as_dict(), indent=1) if as_json else summaries.of_score(scored))


@_command
@_vcf("--panel", "The panel.", required=True)
@_labelled(required=True)
@click.option("--umap", is_flag=True, help="Also find UMAP outliers. Slow; needs the umap extra.")
@_out("panel")
def panel(**options: Any) -> None:
    """Find relatives, outliers and admixed people, and write curated labels."""
    from laibench.commands.panel import panel

    kept = panel(**options).people["kept"]
    click.echo(
        f"Kept {kept.sum():,} of {len(kept):,} people. See {Path(options['out'], 'report.html')}."
    )


@_command
@click.option(
    "--size", metavar="quick|standard|paper", help="[default: quick, or standard with --panel]"
)
@_vcf("--panel", "Your own panel, in place of the simulated worlds.")
@_labelled(required=False)
@_out("claims")
@_SCHEDULER
def claims(**options: Any) -> int:
    """Test the claims of the two papers."""
    from laibench.commands.claims import claims

    verdicts = claims(**options)
    judged = verdicts.table.query("kind == 'claim'")
    for verdict, claim, why in judged[["verdict", "claim", "why"]].to_numpy():
        click.echo(f"{verdict:<29} {claim}" + f" ({why})" * (verdict == "not tested"))
    click.echo(f"Report: {Path(options['out'], 'report.html')}")
    return int(bool(verdicts.failures))


@_command
@click.option("--baseline", metavar="FILE", default="reports/baseline.json", show_default=True)
@click.option("--study", metavar="STUDY", default="check", show_default=True)
@click.option("--update", is_flag=True, help="Rewrite the baseline.")
@click.option("--seed", type=click.IntRange(0), help="For the methods; the data stay the same.")
@click.option(
    "--max-slowdown", type=click.FloatRange(0), metavar="RATIO", help="Fail on runtime too."
)
@_out("check")
@_SCHEDULER
def check(**options: Any) -> int:
    """Compare accuracy with a baseline, for CI."""
    from laibench.commands.check import check

    verdict = check(**options)
    click.echo(verdict.markdown(), nl=False)
    return verdict.status


@_command
@click.argument("folder", metavar="DIR")
def report(folder: str, jobs: int | None) -> None:
    """Redraw a run's report from its stored results."""
    from laibench import summaries
    from laibench.commands.run import report

    click.echo(summaries.of_run(report(folder, jobs=jobs), Path(folder)))


@_command
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
def cache(action: str, jobs: int | None) -> None:
    """Show or clear the cache of worlds and stage results."""
    from laibench import summaries
    from laibench.commands.housekeeping import cache

    click.echo(summaries.of_cache(cache(clear=action == "clear"), action == "clear"))
