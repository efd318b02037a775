"""Times the scoring of one tracker's long-term results: the stock toolkit's analysis against ours, in one run.

Usage: python benchmarks/scoring.py [SEQUENCES RESULTS]

SEQUENCES holds NAME/groundtruth.txt and RESULTS holds the toolkit's NAME/NAME_001.txt. Without them, the original
tracker's LTB-50 results are taken from COCOLOT_REFERENCE_DATA. Each time is a whole command's, start-up included,
and the median of three interleaved rounds.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from cocolot.data.labels import read_boxes

VOT = [sys.executable, "-m", "cocolot.toolkit.offline"]
# The labels come without images. The stock analysis clips boxes to the frame, so the frame holds them all.
FRAME_SIDE = 8192
ROUND_COUNT = 3


def run_timed(command: list[str | Path], **variables: str) -> tuple[str, float, float]:
    """The command's output, processor time and wall time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    if process.returncode:
        sys.exit(process.stderr)
    return process.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def write_workspace(directory: Path, sequences: Path, results: Path) -> None:
    names = sorted(path.parent.name for path in sequences.glob("*/groundtruth.txt"))
    for name in names:
        (directory / "sequences" / name).mkdir(parents=True)
        labels = shutil.copy(sequences / name / "groundtruth.txt", directory / "sequences" / name)
        shape = f"length={len(read_boxes(labels))}\nwidth={FRAME_SIDE}\nheight={FRAME_SIDE}\n"
        (directory / "sequences" / name / "sequence").write_text(f"channels.color=color/%08d.jpg\n{shape}")
    (directory / "sequences/list.txt").write_text("\n".join(names))
    (directory / "trackers.ini").write_text("[Tracker]\ncommand = none\nprotocol = trax\n")
    shutil.copytree(results, directory / "results/Tracker/longterm")


def run_analysis(workspace: Path, analysis: str, **variables: str) -> tuple[float, float, float]:
    """The F-score, which is the third value of both analyses, and the times."""
    stack = {"experiments": {"longterm": {"type": "unsupervised", "analyses": [{"type": analysis}]}}}
    (workspace / "config.yaml").write_text(json.dumps({"registry": ["./trackers.ini"], "stack": stack}))
    command = [*VOT, "analysis", "--workspace", workspace, "--format", "json", "--name", analysis]
    # The toolkit's cache would answer every round after the first.
    shutil.rmtree(workspace / "cache", ignore_errors=True)
    _, processor, wall = run_timed(command, **variables)
    document = json.loads((workspace / f"analysis/{analysis}.json").read_text())
    return document["results"]["longterm"]["results"][0][0][2], processor, wall


def main() -> None:
    reference = os.environ.get("COCOLOT_REFERENCE_DATA", "")
    if len(sys.argv) != 3 and (len(sys.argv) != 1 or not reference):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directories = [Path(argument) for argument in sys.argv[1:]]
        if not directories:
            with tarfile.open(Path(reference, "peers/ltb50-results.tar.gz")) as archive:
                archive.extractall(temporary_directory, filter="data")
            directories = [
                Path(temporary_directory, "ltb50", part) for part in ("sequences", "results/CoCoLoT-2021/longterm")
            ]
        sequences, results = directories
        workspace = Path(temporary_directory, "workspace")
        write_workspace(workspace, sequences, results)
        score = [sys.executable, "-m", "cocolot", "score", "--data", sequences, "--results", results, "--json"]
        samples = defaultdict(list)
        for _ in range(ROUND_COUNT):
            stock_sample = run_analysis(workspace, "average_tpr", COCOLOT_PLUGIN="off")
            samples["vot analysis, stock average_tpr"].append(stock_sample)
            samples["vot analysis, cocolot_tracking"].append(run_analysis(workspace, "cocolot_tracking"))
            output, processor, wall = run_timed(score)
            samples["cocolot score"].append((json.loads(output)["f_score"], processor, wall))
    rows = {name: list(map(statistics.median, zip(*values, strict=True))) for name, values in samples.items()}
    stock = next(iter(rows.values()))[1]
    print(f"{json.loads(output)['frames']:,} frames\n{'':32} F-score  Processor s  Wall s  Times as fast")
    for name, (f_score, processor, wall) in rows.items():
        print(f"{name:32} {f_score:7.4f}  {processor:11.2f}  {wall:6.2f}  {stock / processor:13.1f}")


if __name__ == "__main__":
    main()
