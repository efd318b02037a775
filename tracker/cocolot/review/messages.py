"""The bodies of the page's requests. Each edit names the `TrackEditor` call that it stands for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from cocolot.geometry.box import Box
from cocolot.labelling.editing.editor import Change, TrackEditor
from cocolot.labelling.editing.target import Direction

MAX_POINT_COUNT = 64
type Points = Annotated[tuple[tuple[float, float], ...], Field(max_length=MAX_POINT_COUNT)]


class Message(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True)


class SegmentRequest(Message):
    frame_index: int
    points: Annotated[Points, Field(min_length=1)]
    negative_points: Points = ()


class ExportRequest(Message):
    format: str
    include_images: bool = True


class Edit(Message, ABC):
    """`version` is the `TrackEditor.version` that the user saw."""

    version: int

    @abstractmethod
    def apply_to(self, editor: TrackEditor) -> Change: ...


class BoxEdit(Edit):
    """Without a `target_id`, adds a target."""

    action: Literal["box"]
    target_id: int | None = None
    frame_index: int
    box: tuple[float, float, float, float]

    def apply_to(self, editor: TrackEditor) -> Change:
        if self.target_id is None:
            return editor.add_target(self.frame_index, Box(*self.box))
        return editor.set_box(self.target_id, self.frame_index, Box(*self.box))


class RangeEdit(Edit):
    action: Literal["absent", "accept"]
    target_id: int
    first_index: int
    last_index: int

    def apply_to(self, editor: TrackEditor) -> Change:
        edit_range: Callable[[int, int, int], Change]
        edit_range = editor.mark_absent if self.action == "absent" else editor.accept_rows
        return edit_range(self.target_id, self.first_index, self.last_index)


class EndEdit(Edit):
    action: Literal["end"]
    target_id: int
    frame_index: int

    def apply_to(self, editor: TrackEditor) -> Change:
        return editor.end_target(self.target_id, self.frame_index)


class ExtendEdit(Edit):
    action: Literal["extend"]
    target_id: int
    direction: Direction

    def apply_to(self, editor: TrackEditor) -> Change:
        return editor.extend_target(self.target_id, self.direction)


class RenameEdit(Edit):
    action: Literal["rename"]
    target_id: int
    name: str
    class_name: str

    def apply_to(self, editor: TrackEditor) -> Change:
        return editor.rename_target(self.target_id, self.name, self.class_name)


class DeleteEdit(Edit):
    action: Literal["delete"]
    target_id: int

    def apply_to(self, editor: TrackEditor) -> Change:
        return editor.delete_target(self.target_id)


class HistoryEdit(Edit):
    action: Literal["undo", "redo"]

    def apply_to(self, editor: TrackEditor) -> Change:
        return editor.undo() if self.action == "undo" else editor.redo()


EDIT_ADAPTER: TypeAdapter[Edit] = TypeAdapter(
    Annotated[
        BoxEdit | RangeEdit | EndEdit | ExtendEdit | RenameEdit | DeleteEdit | HistoryEdit,
        Field(discriminator="action"),
    ]
)
