"""The policies that choose between members, and the presets that name a tracker's parts."""
