"""The exact checker. It imports nothing else of this package, and trusts no solver, repair or bracket.

Read it in this order: `claim` (the input), `exact` (the arithmetic), `linear` and `classes` (the programs), `verdict`.
"""
