"""Reading recorded logs, in the forms in which people save them.

These modules load pandas, so `import jaxgt` does not import them.
"""
