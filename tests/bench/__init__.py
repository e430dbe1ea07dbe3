"""`make bench`: our programs beside their peers. docs/performance.md gives the method."""
