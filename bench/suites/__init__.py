"""Each module here is a suite: a docstring, which heads its results, `ORDER` and `run(session)`."""
