"""The interface of an output."""

from abc import ABC, abstractmethod

from cocolot.media.frame_result import FrameResult


class Writer(ABC):
    """After `close`, `last_saved_index` is the last frame that the output holds in full, even if a write failed."""

    last_saved_index: int | None = None

    @abstractmethod
    def write_frame(self, frame_result: FrameResult) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Flush what is buffered. The file itself belongs to the caller."""
