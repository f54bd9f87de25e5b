"""Reading recorded logs, in the forms in which people save them.

Start with `log.py`. It opens the data as a `Table` of cells (`sources.py`), finds the time
(`time_index.py`), and turns each other column into numbers (`columns.py`).

These modules load pandas, so `import jaxgt` does not import them.
"""
