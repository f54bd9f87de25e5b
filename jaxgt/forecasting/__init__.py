"""Predicting the columns of a recorded log.

`logs/` reads the file, and `run.py` passes its rows to the `Forecaster`, which steps an agent for
each series. `series.py` combines the agent's predictions with the linear models', and adds the
baselines and intervals. `score.py` and `summary.py` report on them.
"""
