"""Reports: one offline HTML page for a saved run, trial or sweep, with each figure as a file.

>>> from noma_tools.reports import report
>>> report("out")
"""

from noma_tools.reports.folders import report

__all__ = ["report"]
