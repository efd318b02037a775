"""The members of the published tracker."""
