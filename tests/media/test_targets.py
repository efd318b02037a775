import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cocolot import CocolotError
from cocolot.media.frames import Source
from cocolot.media.read.box_table import read_box_table
from cocolot.media.target_options import join_split_boxes, parse_option
from cocolot.media.targets import organize_annotations
from cocolot.multi import MAX_TARGETS
from media_clips import render_scenes, save_directory, save_video


def parse_box_option(text, start):
    return parse_option("--box", text, start, None)


@pytest.fixture
def read_boxes(tmp_path):
    save_video(tmp_path / "day1/walk.avi", render_scenes(4), "mpeg4")
    save_directory(tmp_path / "frames", render_scenes(4))

    def read_boxes(text, source="day1/walk.avi", start=7):
        (tmp_path / "b.csv").write_text(text, "utf-8")
        targets = organize_annotations(
            read_box_table(tmp_path / "b.csv").parse_annotations(start, Source(tmp_path / source))
        )
        return [(target.name, target.frame_index, target.box) for target in targets]

    return read_boxes


@pytest.mark.parametrize(
    "text", ["-1.5,2,3,4", "-1.5, 2, 3, 4,", "-1.5 2  3 4", "-1.5\t2\t3\t4\r\n", "-1.5;2;3;4", "(-1.5, 2, 3, 4)"]
)
def test_a_typed_box(text):
    target = parse_box_option(text, 7)
    assert (target.name, target.frame_index, target.box) == ("", 7, (-1.5, 2, 3, 4))


def test_a_typed_box_in_full():
    target = parse_box_option("red car = 1,2,3,4 @ 30", 7)
    assert (target.name, target.frame_index, target.box) == ("red car", 30, (1, 2, 3, 4))


@pytest.mark.parametrize(
    "text",
    ["", "1,2,3", "1,2,3,4,5", "1,,3,4", "1,2,3,4px", "1,2,3,4@-1", "1,2,3,4@1.5", "1,2,3,4@", "0.1,0.2,0.3,0.4"],
)
def test_a_mistyped_box_is_quoted(text):
    with pytest.raises(CocolotError, match=f"--box '{text}'"):
        parse_box_option(text, 0)


def test_boxes_split_by_the_shell_are_mended():
    assert join_split_boxes(["1,", "5,6,7,8", "a=9"], ["2,", "3,", "4", "8", "7", "6@2"]) == [
        "1, 2, 3, 4",
        "5,6,7,8",
        "a=9 8 7 6@2",
    ]
    with pytest.raises(CocolotError, match=r"'2\.png' is one argument too many"):
        join_split_boxes(["1,2,3,4"], ["2.png", "3.png", "4.png"])


@pytest.mark.parametrize(
    ("text", "name", "frame"),
    [
        ("10 20 30 40", "1", 7),
        ("car,10,20,30,40", "car", 7),
        ("3,car,10,20,30,40", "car", 3),
        ("\ufeffFrame;Name;Left;Top;Width (px);Height (px);Note\n3.0;vélo;10;20;30;40;fast\n", "vélo", 3),
        ("h,w,y,x,frame\n40,30,20,10\n", "1", 7),
        ("id,x_min,y_min,x_max,y_max\n5,10,20,40,60\n", "5", 7),
        ("filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,128,96,car,10,20,40,60\n", "1", 7),
        ("x,y,w,h,xmin,ymin,xmax,ymax\n25,40,30,40,10,20,40,60\n", "1", 7),
        ("width,height,bbox_x,bbox_y,bbox_width,bbox_height\n128,96,10,20,30,40\n", "1", 7),
        ("time (s),x,y,w,h\n0.09,10,20,30,40\n", "1", 2),
        ("Time [ms];x;y;w;h\n120;10;20;30;40\n", "1", 3),
        ("timecode,x,y,w,h\n0:00:00.04,10,20,30,40\n", "1", 1),
        ("frame_no,x,y,w,h,frame_width\n3,10,20,30,40,128\n", "1", 3),
        ("Frame Idx,x (top left),y [px],w,h\n3,10,20,30,40\n", "1", 3),
        ("name,x,y,w,h\nNone,10,20,30,40\n", "None", 7),
        ("NA,10,20,30,40\n", "NA", 7),
        ("name;x;y;w;h\n1,5;10,0;20;30;40\n", "1,5", 7),
        (",x,y,w,h\n0,10,20,30,40\n", "1", 7),
        ("frame,target,x,y,w,h,confidence,visible\n0,1,10,20,30,40,1,1\n", "1", 0),
        ('name,x,y,w,h\n"car, red",10,20,30,40\n,,,,\n', "car, red", 7),
    ],
)
def test_the_columns_of_a_file(read_boxes, text, name, frame):
    assert read_boxes(text) == [(name, frame, (10, 20, 30, 40))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no boxes"),
        ("x,y,w,h\n", "holds no boxes"),
        ("x,y,w,h\npx,px,px,px\n1,2,3,4\n", "line 2: 'px' is not a plain number"),
        ("1,10,20,30,40\n", "line 1 has 5 values, and the file has no header"),
        ("1,1,10,20,30,40,1,-1,-1,-1\n", "line 1 has 10 values"),
        ("cx,cy,w,h\n1,2,3,4\n", "does not name a box"),
        ("x (centre),y (centre),w,h\n10,20,30,40\n", r"column 'x \(centre\)'"),
        ("x (%),y (%),w (%),h (%)\n10,20,30,40\n", r"column 'x \(%\)'"),
        ("x,y,w %,h %\n10,20,30,40\n", "column 'w %'"),
        ("frame (1-based),x,y,w,h\n1,10,20,30,40\n", "column 'frame .1-based.'"),
        ("video_frame,x,y,w,h\n3,10,20,30,40\n", "column 'video_frame'"),
        ("timestamp,x,y,w,h\n1.5,10,20,30,40\n", "column 'timestamp' has no known unit"),
        ("frame,name,x,y,w,h,mark\n0,car,1,2,3,4,\n1,car,,,,,gone\n", "line 3: 'gone' is not a mark"),
        ("name,x,y,w,h,mark\ncar,1,2,3,4,\ncar,,,,,end\n", "line 3 has a mark but no frame"),
        ("car,1,2,3,4\ncar,5,6,7,8\n", "line 2: the name 'car' is used twice on frame 7"),
        ("x,y,width,height,obj_w,obj_h\n10,20,128,96,30,40\n", "'width' and 'obj_w'"),
        ("x,y,w,h\n0.1,0.2,0.3,0.4\n", "columns 'x', 'y', 'w', 'h': the values are from 0 to 1"),
        ("video,x,y,w,h\nrun.avi,10,20,30,40\n", "column 'video' .* does not name .*walk.avi, but run.avi"),
        ("video,x,y,w,h\na/walk.avi,10,20,30,40\nb/walk.avi,10,20,30,40\n", "several names"),
        ("video,x,y,w,h\nwalk.avi,10,20,30,40\n,10,20,30,40\n", "is empty on some rows"),
        ("x,y,w,h,x\n1,2,3,4,5\n", "two columns named 'x'"),
        ("name,x,y,w,h\ncar,,,,\nbus,1,2,3,4\n", "line 2 has no value for x"),
        ("x,y,w,h\n1,5,2,3,4\n", "line 2 has more cells than the header"),
        ("Car,1,2,3,4\ncar,5,6,7,8\n", "line 2: the name 'car' is used twice"),
        ("1,2,3,4\n" * (MAX_TARGETS + 1), f"the limit is {MAX_TARGETS}"),
    ],
)
def test_an_unclear_file_is_refused(read_boxes, text, message):
    with pytest.raises(CocolotError, match=message):
        read_boxes(text)


def test_numbers_avoid_the_names_given():
    targets = organize_annotations(parse_box_option(text, 0) for text in ["1,2,3,4", "1=1,2,3,4", "1,2,3,4"])
    assert [target.name for target in targets] == ["2", "1", "3"]


@pytest.mark.parametrize("column", ["video", "Video Name", "clip", "filename"])
@pytest.mark.parametrize(
    ("name", "other_name"),
    [
        ("walk.avi", "walk.mp4"),
        ("walk", "walk2"),
        ("day1/walk.avi", "day2/walk.avi"),
        ("C:\\clips\\WALK.avi", "C:\\clips\\run.avi"),
    ],
)
def test_only_the_rows_of_the_source_are_read(read_boxes, column, name, other_name):
    text = f"{column},name,x,y,w,h\n{other_name},car,1,2,3,4\n{name},car,10,20,30,40\n"
    assert read_boxes(text) == [("car", 7, (10, 20, 30, 40))]


def test_an_image_s_name_gives_its_frame(read_boxes):
    assert read_boxes("filename,x,y,w,h\n2.png,10,20,30,40\n", "frames") == [("1", 2, (10, 20, 30, 40))]
    with pytest.raises(CocolotError, match=r"column 'filename': 'f30\.png' is not a frame"):
        read_boxes("filename,x,y,w,h\nf30.png,10,20,30,40\n", start=0)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    st.dictionaries(
        st.sampled_from(["None", "NA", "nan", "1,5", "007", "1e3", "car; red", 'a "b"', "車", "#1", "-", "a b"]),
        st.tuples(st.integers(0, 999), *[st.integers(8, 999).map(lambda value: value / 4)] * 4),
        min_size=1,
    ),
    st.permutations(range(8)),
    st.sampled_from(",;\t"),
    st.sampled_from(["frame", "Frame_No", "frame idx"]),
    st.booleans(),
)
def test_any_column_order_and_separator_gives_the_same_targets(
    read_boxes, targets, order, separator, frame_name, has_corners
):
    box_names = ["xmin", "ymin", "xmax", "ymax"] if has_corners else ["x", "y", "w", "h"]
    rows = [[frame_name, "name", *box_names, "width", "height"]]
    for name, (frame_index, x, y, w, h) in targets.items():
        values = (x, y, x + w, y + h) if has_corners else (x, y, w, h)
        rows.append([frame_index, name, *(str(v).replace(".", "," if separator == ";" else ".") for v in values), 9, 9])
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([row[index] for index in order] for row in rows)
    assert read_boxes(text.getvalue()) == [(name, values[0], values[1:]) for name, values in targets.items()]
