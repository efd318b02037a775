"""The member with tight boxes: SAM 2.1 on a crop around the target."""
