"""Wall time to train and call the fixed set world16 on one core and on two. Run it alone."""

from tests.benchmarks.timing import METHODS, SHARED, header, of_command, row, training_options


def main(scratch):
    folder, model = SHARED / "benchmarks/world16", scratch / "model"
    header("method", "one core, s", "two cores", "times faster")
    for method in METHODS:
        train = "train", method, *training_options(folder, method), "--out", model
        infer = "infer", model, "--query", folder / "query.vcf.gz", "--no-report"
        infer += "--out", scratch / "calls"
        wall = [sum(of_command(*c, "--jobs", jobs).wall for c in (train, infer)) for jobs in (1, 2)]
        row(method, *wall, f"{wall[0] / wall[1]:.2f}")
