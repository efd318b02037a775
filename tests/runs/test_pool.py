import pytest

from cocolot.errors import CocolotError
from cocolot.runs.pool import WORKER_DIED, allocate_hardware, open_pool, run_jobs
from pool_jobs import ScriptedJob


def test_a_failure_or_a_dead_worker_leaves_the_other_jobs_to_finish():
    with open_pool(2) as run:
        outcomes = run(list(map(ScriptedJob, ["exit", "reject", "a", "crash", "b"])))
        assert {str(job): (value, error) for job, value, error in outcomes} == {
            "exit": (None, WORKER_DIED),
            "reject": (None, "no frames"),
            "crash": (None, "KeyError: 'no frames'"),
            "a": ("A", None),
            "b": ("B", None),
        }


def test_failures_are_raised_after_the_last_stage(capsys):
    with pytest.raises(CocolotError, match=r"1 of 2 jobs failed.*\n  reject: no frames"):
        run_jobs([ScriptedJob("reject")], [ScriptedJob("a")], worker_count=0, finished_count=5)
    expected = ["Jobs: 2 to run, 5 finished earlier.", "[1/2] reject failed: no frames", "[2/2] a done"]
    assert capsys.readouterr().err.splitlines() == expected


def test_workers_share_the_cores_unless_the_user_says_otherwise(monkeypatch):
    monkeypatch.delenv("COCOLOT_THREADS", raising=False)
    monkeypatch.setattr("cocolot.runtime.settings.get_cpu_count", lambda: 8)
    threads = [allocate_hardware(workers, [], 16)[0]["COCOLOT_THREADS"] for workers in (1, 5, 40)]
    assert threads == ["8", "3", "1"]
    monkeypatch.setenv("COCOLOT_THREADS", "6")
    assert allocate_hardware(5, [], 16)[0]["COCOLOT_THREADS"] == "6"
