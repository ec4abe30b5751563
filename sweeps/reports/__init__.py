"""An analysis as people see it: in the terminal, in report.html, and as files for a paper."""
