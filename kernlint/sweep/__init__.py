"""`kernlint sweep`: drop the configurations of a tunable kernel that cannot work, and rank the rest.

`space` lists the configurations, `trial` judges one, `screen` tells which need the full checks, `ranking`
runs them all, and `output` prints the result.
"""
