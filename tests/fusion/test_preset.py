import pytest

from cocolot import CocolotError, Tracker
from cocolot.fusion.preset import load_preset, preset_names


def test_every_preset_is_valid_in_any_letter_case():
    assert {"CoCoLoT", "CoCoLoT-fast", "CoCoLoT-large", "CoCoLoT-paper"} <= set(preset_names())
    for name in preset_names():
        assert load_preset(name.upper()) == load_preset(name)


def test_a_file_changes_only_what_it_names_and_may_come_from_windows(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfextends = "CoCoLoT-fast"\r\n\r\n[parts.segmenter]\r\nrecent = 1\r\n')
    mine, fast = load_preset(path), load_preset("CoCoLoT-fast")
    assert mine.policy == fast.policy
    assert mine.parts["segmenter"] == fast.parts["segmenter"] | {"memory_frame_count": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('extends = "CoCoLoT"\n[policy]\ncheck_evry = 2', "no setting 'check_evry'.*check_every"),
        ('extends = "CoCoLoT"\n[policy]\ncheck_every = 0', "check_every = 0.*greater than or equal to 1"),
        ('extends = "CoCoLoT"\nmembres = []', "no setting 'membres'"),
        ('extends = "CoCoLoT"\nmembers = ["filter"]', "takes 2 members"),
        ('extends = "CoCoLoT-filter"\n[parts.filter]\ncrop_size = 100', "crop_size = 100"),
        ('extends = "CoCoLoT-filter"\n[parts.filtre]\ncrop = 192', "not used"),
        ('extends = "CoCoLoT-filter"\nmembers = ["kcf"]', "no member named 'kcf'"),
        ('extends = "CoCoLoT-filter"\nmembers = ["no.such.Member"]', "cannot be imported"),
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "CoCoNut"', "no preset or file named 'CoCoNut'"),
        ("members = [", "cannot be read as TOML"),
        ("", "lacks the setting 'members'"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(CocolotError, match=cause):
        Tracker(tmp_path / "mine.toml")


def test_settings_of_earlier_releases_take_their_new_names(tmp_path):
    path = tmp_path / "old.toml"
    path.write_text(
        'extends = "CoCoLoT-fast"\n[policy]\nkeep = 0.4\nregain = 0.7\npatience = 5\nprobation = 1\ngrace = 9\n'
        "[parts.segmenter]\ncrop = 256\narea = 3.0\nrecent = 2\n[parts.filter]\narea = 5.0\n"
    )
    preset = load_preset(path)
    settings = preset.policy_settings()
    assert (settings.track_threshold, settings.redetection_threshold) == (0.4, 0.7)
    assert (settings.max_failed_verifications, settings.confirmation_frame_count) == (5, 1)
    assert preset.parts["segmenter"] == {"crop_size": 256, "search_factor": 3.0, "memory_frame_count": 2}
    assert preset.parts["filter"] == {"crop_size": 160, "search_factor": 5.0}


def test_the_path_of_fitted_parameters_is_relative_to_the_preset(tmp_path):
    (path := tmp_path / "mine.toml").write_text('extends = "CoCoLoT"\npolicy.parameters = "fit/iou_predictor.json"')
    assert load_preset(path).policy_settings().parameters == tmp_path.resolve() / "fit/iou_predictor.json"
