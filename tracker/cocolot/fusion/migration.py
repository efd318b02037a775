"""Presets written for releases before 0.3.0, whose settings had other names."""

from typing import Any

RENAMED_POLICY_SETTINGS = {
    "keep": "track_threshold",
    "regain": "redetection_threshold",
    "familiar": "similarity_threshold",
    "patience": "max_failed_verifications",
    "probation": "confirmation_frame_count",
}
# These governed rules that the IoU predictor has replaced.
REMOVED_POLICY_SETTINGS = ("easy_peak", "grace")
RENAMED_MEMBER_SETTINGS = {
    "segmenter": {"crop": "crop_size", "area": "search_factor", "recent": "memory_frame_count"},
    "filter": {"crop": "crop_size", "area": "search_factor"},
}


def migrate_preset(table: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    """One file's `table` with today's names. `base` is the preset that it extends, which may name the policy."""
    table = dict(table)
    policy, part_tables = table.get("policy"), table.get("parts")
    if isinstance(policy, dict) and str(policy.get("name", base.get("policy", {}).get("name"))).lower() == "guarded":
        retained = {name: value for name, value in policy.items() if name not in REMOVED_POLICY_SETTINGS}
        table["policy"] = _rename_settings(retained, RENAMED_POLICY_SETTINGS)
    if isinstance(part_tables, dict):
        table["parts"] = {
            part: _rename_settings(settings, RENAMED_MEMBER_SETTINGS.get(part.lower(), {}))
            for part, settings in part_tables.items()
        }
    return table


def _rename_settings(settings: Any, new_names: dict[str, str]) -> Any:
    """A setting that is given under both names keeps the old one, so that validation rejects it by name."""
    if not isinstance(settings, dict):
        return settings
    renames = {old: new for old, new in new_names.items() if new not in settings}
    return {renames.get(name, name): value for name, value in settings.items()}
