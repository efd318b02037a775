"""A workspace's labels and results, as the arrays that the measures take."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from vot.dataset import Sequence, proxy

from cocolot.data.cells import Cells
from cocolot.data.got10k import parse_resolution
from cocolot.data.labels import read_labels
from cocolot.data.results import ResultQuery
from cocolot.errors import CocolotError
from cocolot.measures import scores, speed
from cocolot.measures.runs import Labels
from cocolot.media.write.atomic import write_atomically
from cocolot.toolkit.patches.redetection import JumpSequence
from cocolot.toolkit.regions import convert_regions

FILTER_TIME_FILE = "cache/efo_21x21_seconds.txt"
LABEL_PRESERVING_PROXIES = (proxy.ObjectsHideFilterSequence, proxy.ChannelFilterSequence)


def list_queries(sequences: list[Sequence]) -> list[tuple[Sequence, ResultQuery]]:
    """Return each target's sequence and query. The experiment has already transformed `sequences`."""
    pairs = []
    for sequence in sequences:
        # Cached on the sequence, which all analyses of a run share.
        if "_cocolot_queries" not in vars(sequence):
            object_ids = list(sequence.objects())
            sequence._cocolot_queries = [_build_query(sequence, key, len(object_ids) > 1) for key in object_ids]
        pairs += [(sequence, query) for query in sequence._cocolot_queries]
    return pairs


def list_scorable_queries(sequences: list[Sequence]) -> tuple[list[Sequence], list[ResultQuery], list[str]]:
    """Return the sequences and queries of the targets that have labels to score, and notes on the others."""
    pairs = list_queries(sequences)
    notes = scores.describe_unlabelled([query.labels for _, query in pairs])
    pairs = [(sequence, query) for sequence, query in pairs if scores.is_scorable(query.labels)]
    return [sequence for sequence, _ in pairs], [query for _, query in pairs], notes


def load_filter_seconds(workspace_directory: Path) -> float:
    """Return the unit of EFO. It is measured once and stored, so that a workspace always gives the same speeds."""
    path = workspace_directory / FILTER_TIME_FILE
    if not path.is_file():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(f"{speed.measure_filter_seconds():.6f}\n")
    values = Cells.read(path).parse_numbers()
    if len(values) != 1 or not 0 < values[0] < np.inf:
        raise CocolotError(f"{path} must hold one time in seconds. Delete it to have it measured again.")
    return float(values[0])


def _build_query(sequence: Sequence, object_id: str, has_several_targets: bool) -> ResultQuery:
    if isinstance(sequence, LABEL_PRESERVING_PROXIES):
        return _build_query(sequence._source, object_id, has_several_targets)
    if isinstance(sequence, JumpSequence):
        query = _build_query(sequence._source, object_id, has_several_targets)
        return query.apply_jump(sequence.jump, sequence.frame_size)
    frame_tags = [sequence.tags(index) for index in range(len(sequence))] if sequence.tags() else []
    labels = replace(
        _read_labels(sequence, object_id),
        name=f"{sequence.name}_{object_id}" if has_several_targets else sequence.name,
        tags={tag: np.array([tag in tags for tags in frame_tags]) for tag in sequence.tags()},
        frame_size=parse_resolution(sequence.metadata("resolution", "")),
    )
    # The toolkit's view of one object among several has that object's name, and a table has its source's.
    is_view = isinstance(sequence, proxy.ObjectFilterSequence)
    source_name = sequence._source.name if is_view else sequence.name
    return ResultQuery(labels, source_name, target_id=object_id if is_view or has_several_targets else None)


def _read_labels(sequence: Sequence, object_id: str) -> Labels:
    """Parse the label file if there is one, since the toolkit's regions do not tell absent frames from unlabelled."""
    if isinstance(sequence, proxy.FrameMapSequence):
        return _read_labels(sequence._source, object_id).select_frames(np.array(sequence._map))
    if isinstance(sequence, (*LABEL_PRESERVING_PROXIES, proxy.ObjectFilterSequence)):
        return _read_labels(sequence._source, object_id)
    if not isinstance(sequence, proxy.ProxySequence) and (root := sequence.metadata("root")):
        for name in (f"groundtruth_{object_id}.txt", sequence.metadata("groundtruth", "groundtruth.txt")):
            if Path(root, name).is_file():
                return read_labels(Path(root, name)).pad_unlabelled(len(sequence))
    return convert_regions(sequence.name, sequence.object(object_id))
