import numpy as np
import pytest

from cocolot.errors import CocolotError
from cocolot.runtime.checkpoints.tf_files import DATA_SUFFIX, read_tf_checkpoint

# Written by the Saver of TensorFlow 2.22, from the values below and an int64 `global_step`.
INDEX = bytes.fromhex(
    "00000608011a020801000b0b676c6f62616c5f7374657008091200280835bbd79f11000c116c617965722f62696173657308011204120208"
    "022008280835a47b8f30060715776569676874730801120812020802120208032010281835c0db3d1700040d726174650801120020282804"
    "355649d33100000000010000000009f9df5e000000000100000000c0f2a1b000010273007d000000000100000000376f670f8201088f010e"
    "0000000000000000000000000000000000000000000000000000000000000000000057fb808b247547db"
)
DATA = bytes.fromhex("07000000000000000000c0bf00000040000000000000803f0000004000004040000080400000a0400000803e")
VALUES = {"layer/weights": [[0, 1, 2], [3, 4, 5]], "layer/biases": [-1.5, 2], "rate": 0.25}


def read(folder, index=INDEX, data=DATA, names=(*VALUES, "global_step")):
    (folder / "m.ckpt-7.index").write_bytes(index)
    (folder / f"m.ckpt-7{DATA_SUFFIX}").write_bytes(data)
    arrays = read_tf_checkpoint(folder / "m.ckpt-7.index", names)
    assert all(array.dtype == np.float32 for array in arrays.values())
    return {name: array.tolist() for name, array in arrays.items()}


def test_reads_the_wanted_float_variables_of_tensorflows_own_file(tmp_path):
    assert read(tmp_path) == VALUES
    assert read(tmp_path, names=["rate"]) == {"rate": 0.25}


def test_every_truncation_is_refused(tmp_path):
    for index, data in [(INDEX[:n], DATA) for n in range(len(INDEX))] + [(INDEX, DATA[:n]) for n in range(len(DATA))]:
        with pytest.raises(CocolotError, match="cut short"):
            read(tmp_path, index, data)


def test_no_damaged_byte_gives_other_values(tmp_path):
    for place in range(len(INDEX) + len(DATA)):
        both = bytearray(INDEX + DATA)
        both[place] ^= 0x81
        try:
            outcome = read(tmp_path, both[: len(INDEX)], both[len(INDEX) :])
        except CocolotError as error:
            assert "damaged" in str(error)
        else:
            assert outcome == VALUES


def test_an_index_without_its_values_names_them(tmp_path):
    (tmp_path / "m.index").write_bytes(INDEX)
    with pytest.raises(CocolotError, match=f"m{DATA_SUFFIX}"):
        read_tf_checkpoint(tmp_path / "m.index", VALUES)
