import shutil
import signal
import socket
import subprocess
import time

import psutil
import pytest

from cocolot.errors import CocolotError
from cocolot.toolkit.offline import run_vot
from cocolot.toolkit.registry import format_registry
from cocolot.toolkit.workspace.directory import create_workspace
from cocolot.toolkit.workspace.evaluate import evaluate
from ray_head import start_ray_head
from user_data import (
    add_scripted_tracker,
    answers,
    cocolot,
    command,
    contents,
    one_pass_stack,
    rows,
    write_lines,
    write_sequence,
)


def make_workspace(root, name="workspace", stack=None):
    for offset, (sequence, length) in enumerate({"a": 8, "b": 7, "c": 6}.items()):
        write_sequence(root / "data" / sequence, length, offset)
    create_workspace(root / name, stack or one_pass_stack(root), root / "data")
    return root / name


@pytest.fixture
def control(tmp_path):
    return tmp_path / "control"


@pytest.fixture
def scripted(tmp_path, control):
    add_scripted_tracker(make_workspace(tmp_path), control)
    return tmp_path / "workspace"


def pop_started_sequences(control):
    """The sequences that the scripted tracker has started on since the last look."""
    log = control / "starts"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return sorted(line.split()[0] for line in lines)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def stock_answers(tmp_path_factory):
    directory = make_workspace(tmp_path_factory.mktemp("stock"))
    log = run_vot("evaluate", "HotSpot", "--workspace", directory).stderr
    found = answers(directory, "HotSpot")
    assert len(found) == 6 and len({data for name, data in found.items() if name.endswith(".bin")}) == 3, log
    return found


@pytest.mark.parametrize("jobs", [1, 2])
def test_any_number_of_jobs_gives_the_toolkits_results(tmp_path, stock_answers, jobs):
    directory = make_workspace(tmp_path, "é 影 100%")
    run = cocolot("evaluate", "HotSpot", "--workspace", directory, "--jobs", jobs)
    assert run.returncode == 0 and "[3/3] HotSpot/baseline/" in run.stderr, run.stderr
    assert answers(directory, "HotSpot") == stock_answers
    assert [path.name for path in (directory / "results").iterdir()] == ["HotSpot"]


def test_a_ray_cluster_set_up_as_documented_gives_the_toolkits_results(tmp_path, stock_answers):
    pytest.importorskip("ray")
    directory = make_workspace(tmp_path)
    with start_ray_head(tmp_path) as (address, client_address, env):
        arguments = "evaluate", "HotSpot", "--workspace", directory, "--ray"
        runs = [
            cocolot(*arguments, address, "--sequences", "a,b", env=env),
            cocolot(*arguments, client_address, env=env),
        ]
        (tmp_path / ".ray/auth_token").unlink()
        without_token = cocolot(*arguments, address, env=env)
    assert [run.returncode for run in runs] == [0, 0], [run.stderr for run in runs]
    assert answers(directory, "HotSpot") == stock_answers
    assert "ray get-auth-token" in without_token.stderr and "Traceback" not in without_token.stderr


def test_the_default_tracker_gives_the_same_results_in_parallel(tmp_path, monkeypatch):
    monkeypatch.setenv("COCOLOT_THREADS", "1")
    directory = make_workspace(tmp_path)
    evaluate(directory, ["CoCoLoT"], sequences=["c"])
    evaluate(directory, ["CoCoLoT@parallel"], sequences=["b,c"], worker_count=2)
    serial = answers(directory, "CoCoLoT")
    assert len(serial) == 2 and serial.items() < answers(directory, "CoCoLoT@parallel").items()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_nothing_behind_and_resumes_to_the_same_results(scripted, control, stop):
    (control / "b.hang").touch()
    arguments = command("evaluate", "Scripted", "--workspace", scripted, "--jobs", 1)
    # As in a terminal, even where the tests themselves run with interrupts ignored.
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **interruptible) as run:
        try:
            wait_until(lambda: (control / "hanging").exists() or run.poll() is not None)
            children = psutil.Process(run.pid).children(recursive=True)
            with pytest.raises(CocolotError, match="being evaluated here already"):
                evaluate(scripted, ["Scripted"])
        finally:
            run.send_signal(stop)
        log = run.communicate(timeout=300)[1]
    wait_until(lambda: all(map(has_ended, children)))
    assert run.returncode == (130 if stop == signal.SIGINT else -stop) and "Traceback" not in log
    assert [path.name for path in scripted.glob("results/Scripted/baseline/*")] == ["a"]
    (control / "b.hang").unlink()
    assert pop_started_sequences(control) == ["a", "b"]
    evaluate(scripted, ["Scripted", "Scripted@unbroken"])
    assert pop_started_sequences(control) == ["a", "b", "b", "c", "c"]
    assert answers(scripted, "Scripted") == answers(scripted, "Scripted@unbroken")
    assert not (scripted / "results/.unfinished").exists()


def test_failures_are_named_and_spare_the_other_sequences(scripted, control):
    (control / "a.crash").touch()
    (control / "b.kill-worker").touch()
    run = cocolot("evaluate", "Scripted", "--workspace", scripted, "--jobs", 1)
    summary = run.stderr.partition("cocolot: 2 of 3 jobs failed")[2]
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert "Scripted/baseline/a: " in summary and "Scripted/baseline/b: Its worker process died" in summary
    assert "out of film" in (scripted / "logs/Scripted/baseline/a.log").read_text()
    assert [path.name for path in scripted.glob("results/Scripted/baseline/*")] == ["c"]


def test_our_trackers_own_message_reaches_the_user(tmp_path):
    directory = make_workspace(tmp_path)
    (tmp_path / "data/b/color/00000004.jpg").write_text("not a picture")
    with pytest.raises(CocolotError, match=r"HotSpot/baseline/b: .*data/b/color/00000004.jpg is corrupt"):
        evaluate(directory, ["HotSpot"], sequences=["b"])


def test_other_settings_are_never_mixed_in(scripted, control):
    evaluate(scripted, ["Scripted"], sequences=["a", "b"])
    old = contents(scripted / "results/Scripted")
    add_scripted_tracker(scripted, control, STEP=2)
    with pytest.raises(CocolotError, match=r"other settings \(env_STEP\)"):
        evaluate(scripted, ["Scripted"], sequences=["c"])
    assert contents(scripted / "results/Scripted") == old
    evaluate(scripted, ["Scripted"], sequences=["a"], force=True)
    assert [path.name for path in scripted.glob("results/Scripted/baseline/*")] == ["a"]
    assert answers(scripted, "Scripted")["baseline/a/a_001.bin"] != old["baseline/a/a_001.bin"]
    assert [contents(path) for path in scripted.glob("replaced/*/Scripted")] == [old]


def test_a_presets_contents_precision_and_version_are_its_settings(tmp_path, monkeypatch):
    directory = make_workspace(tmp_path)
    write_lines(directory / "mine.toml", ['extends = "HotSpot"'])
    write_lines(directory / "trackers.ini", [format_registry(["mine.toml"])])
    evaluate(directory, ["mine"], sequences=["c"])
    monkeypatch.setenv("COCOLOT_THREADS", "3")
    evaluate(directory, ["mine"], sequences=["c"])
    write_lines(directory / "mine.toml", ['extends = "SRDCFir"'])
    monkeypatch.setenv("COCOLOT_PRECISION", "float16")
    monkeypatch.setattr("cocolot.runs.provenance.__version__", "99")
    with pytest.raises(CocolotError, match=r"other settings \(precision, preset.members, .*version\)"):
        evaluate(directory, ["mine"])


def test_results_of_unknown_settings_need_the_users_word(scripted, control):
    run_vot("evaluate", "Scripted", "--workspace", scripted)
    assert pop_started_sequences(control) == ["a", "b", "c"]
    evaluate(scripted, ["Scripted"])
    cut = scripted / "results/Scripted/baseline/c/c_001.bin"
    cut.write_bytes(cut.read_bytes()[:20])
    with pytest.raises(CocolotError, match=r"baseline/a, baseline/b\. Give --adopt"):
        evaluate(scripted, ["Scripted"])
    evaluate(scripted, ["Scripted"], adopt=True)
    shutil.rmtree(scripted / "results/Scripted/baseline/a")
    evaluate(scripted, ["Scripted"])
    assert pop_started_sequences(control) == ["a", "c"]


def test_only_what_has_changed_runs_again(tmp_path, scripted, control):
    evaluate(scripted, ["Scripted"])
    assert pop_started_sequences(control) == ["a", "b", "c"]
    write_lines(tmp_path / "data/a/groundtruth.txt", rows(8, offset=9))
    write_lines(tmp_path / "data/b/groundtruth.txt", [*rows(6, offset=1), "1,1,5,5"])  # No tracker sees this row.
    (scripted / "results/Scripted/baseline/c/c_001_confidence.value").unlink()
    create_workspace(scripted, None, tmp_path / "data")
    evaluate(scripted, ["Scripted"])
    assert pop_started_sequences(control) == ["a", "c"]


def test_results_on_a_downloaded_data_set_outlast_linking_to_it(scripted, control):
    shutil.rmtree(scripted / "sequences")
    write_lines(write_sequence(scripted / "sequences/own") / "sequence", ["channels.color=color/%08d.jpg"])
    write_lines(scripted / "sequences/list.txt", ["own"])
    evaluate(scripted, ["Scripted"])
    create_workspace(scripted, None, scripted / "sequences")
    evaluate(scripted, ["Scripted"])
    assert pop_started_sequences(control) == ["own"]


def test_workers_take_a_gpu_each(scripted, control, monkeypatch):
    monkeypatch.delenv("COCOLOT_DEVICE", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    evaluate(scripted, ["Scripted"], sequences=["a,b"])
    assert sorted((control / "starts").read_text().splitlines()) == ["a 3", "b 5"]


@pytest.mark.parametrize(
    ("trackers", "options", "message"),
    [
        (["Hotspot!"], {}, "no tracker 'Hotspot!'. Use one of .*HotSpot"),
        (["HotSpot"], {"sequences": ["a,z"]}, "no sequence 'z'"),
        (["HotSpot"], {"experiments": ["longterm"]}, "no experiment 'longterm'. Use some of baseline"),
    ],
)
def test_unknown_names(tmp_path, trackers, options, message):
    with pytest.raises(CocolotError, match=message):
        evaluate(make_workspace(tmp_path), trackers, **options)


def test_a_cluster_that_is_not_there_costs_no_results(scripted):
    pytest.importorskip("ray")
    write_lines(scripted / "results/Scripted/baseline/a/a_001.txt", rows(8))
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        with pytest.raises(CocolotError, match="No Ray cluster answers"):
            evaluate(scripted, ["Scripted"], ray_address=f"127.0.0.1:{unlistening_socket.getsockname()[1]}", force=True)
    with pytest.raises(CocolotError, match="not a Ray address"):
        evaluate(scripted, ["Scripted"], ray_address="no-port", force=True)
    assert (scripted / "results/Scripted/baseline/a/a_001.txt").exists()
