"""Each module here is one table. Its docstring's first line is the title, and `rows(lab)` yields
its rows. A module with `ORDER` runs and prints before those with a greater one, or none."""
