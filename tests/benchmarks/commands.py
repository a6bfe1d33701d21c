"""Every command and its Python function on one core, on a small input and on a whole genome."""

import os
import tomllib
from pathlib import Path

import numpy as np
import tomli_w

from laibench import api
from laibench.core.tracts import Tracts
from laibench.formats.maps import read_map
from laibench.formats.tracts import write_tracts
from laibench.genetics.meiosis import trace_pulse
from tests.benchmarks.timing import METHODS, header, of_call, of_command, row, training_options

GENOME = {
    "world": str(Path(__file__).with_name("genome.yaml")),
    "reference_size": 40,
    "unlabelled_size": 0,
    "piece_mb": 25,
}
STUDIES = {
    "small": api.init("quick"),
    "genome": tomli_w.dumps({"source": GENOME, "queries": [{"design": "latino", "people": 100}]}),
}


def both(size, label, arguments, function, *positional, **options):
    seconds = of_call(function, *positional, jobs=1, **options)[1]
    row(size, label, *of_command(*arguments, "--jobs", 1)[::2], seconds)


def many_genomes(sites, path, seed):
    """Tracts of 10,000 people after 12 generations."""
    shares, pools = np.full((500, 4), 0.25), list(np.arange(4)[:, None])
    with path.open("w") as stream:
        mosaic, _ = trace_pulse(
            sites, np.full(500, 12), shares, pools, seed, np.random.default_rng(seed)
        )
        for batch in range(20):
            runs = mosaic.haplotype, mosaic.start, mosaic.source // 2
            write_tracts(
                stream,
                Tracts.from_runs(sites, [f"p{batch}_{n}" for n in range(500)], "ABCD", runs),
                batch == 0,
            )


def main(scratch):
    os.environ["LAIBENCH_CACHE"] = str(scratch / "cache")
    header("input", "command", "CPU s", "peak MB", "Python function, CPU s")
    row("none", "`--help`", *of_command("--help")[::2], "")
    for size, text in STUDIES.items():
        study, data, model, calls = (
            scratch / f"{size}.{name}" for name in ("toml", "data", "model", "calls")
        )
        study.write_text(text)
        row(
            size,
            "`simulate`, new world",
            *of_command("simulate", study, "--out", data, "--jobs", 1)[::2],
            "",
        )
        # A new seed for the queries alone: the world is cached, and the people are not.
        renamed = tomllib.loads(text)
        renamed["queries"][-1]["name"] = "again"
        (scratch / "again.toml").write_text(tomli_w.dumps(renamed))
        again = of_command(
            "simulate", scratch / "again.toml", "--out", scratch / "again", "--jobs", 1
        )
        row(
            size,
            "`simulate`, cached world",
            *again[::2],
            of_call(api.simulate, study, out=data, jobs=1)[1],
        )
        query, truth = data / "query.vcf.gz", data / "truth.tsv"
        files = {"labels": data / "reference.tsv", "map": data / "map.tsv"}
        row(
            size,
            "reading the references",
            "",
            "",
            of_call(api.read_vcf, data / "reference.vcf.gz")[1],
        )
        for method in METHODS:
            options = training_options(data, method)
            unlabelled = options[-1] if "--unlabelled" in options else None
            train = ["train", method, *options, "--out", model]
            both(
                size,
                f"`train {method}`",
                train,
                api.train,
                method,
                reference=options[1],
                unlabelled=unlabelled,
                out=model,
                **files,
            )
            both(
                size,
                f"`infer`, {method}",
                ["infer", model, "--query", query, "--out", calls],
                api.infer,
                model,
                query=query,
                out=calls,
            )
        score = ["score", "--truth", truth, "--calls", calls / "tracts.tsv", "--sites", query]
        both(
            size, "`score`", score, api.score, truth=truth, calls=calls / "tracts.tsv", sites=query
        )
    small = scratch / "small.toml", "--out", scratch / "run", "--jobs", 1
    row("small", "`run`, cached world", *of_command("run", *small)[::2], "")
    both("small", "`run` again", ["run", *small], api.run, small[0], out=scratch / "run")
    redrawn = of_command(
        "report", scratch / "run", "--jobs", 1, LAIBENCH_CACHE=str(scratch / "empty")
    )
    row("small", "`report`", *redrawn[::2], "")
    sites = read_map(["GRCh37"]).place(api.read_vcf(query).sites)
    for seed, name in enumerate(("truth", "calls")):
        many_genomes(sites, scratch / f"{name}.tsv", seed)
    score = (
        "score",
        "--truth",
        scratch / "truth.tsv",
        "--calls",
        scratch / "calls.tsv",
        "--map",
        "GRCh37",
        "--jobs",
        1,
    )
    row("10,000 genomes", "`score`", *of_command(*score)[::2], "")
