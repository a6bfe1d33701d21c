"""Wall time to train and call the fixed set world16 on one core and on two. Run it alone.

Virtual cores may share a physical one. Two one-core runs at once show what this machine can give.
"""

from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.timing import METHODS, SHARED, header, of_command, row, training_options

FOLDER = SHARED / "benchmarks/world16"


def wall_seconds(method, jobs, scratch):
    model = scratch / "model"
    train = "train", method, *training_options(FOLDER, method), "--out", model
    infer = "infer", model, "--query", FOLDER / "query.vcf.gz", "--no-report"
    infer += "--out", scratch / "calls"
    return sum(of_command(*command, "--jobs", jobs).wall for command in (train, infer))


def main(scratch):
    header("method", "one core, s", "two cores", "times faster", "this machine's limit")
    for method in METHODS:
        one, two = (wall_seconds(method, jobs, scratch) for jobs in (1, 2))
        with ThreadPoolExecutor(2) as pool:
            both = max(pool.map(wall_seconds, [method] * 2, [1] * 2, [scratch, scratch / "other"]))
        row(method, one, two, f"{one / two:.2f}", f"{2 * one / both:.2f}")
