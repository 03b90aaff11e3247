"""Games in which some actions move first."""
