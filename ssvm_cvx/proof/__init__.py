"""The exact checker. It imports nothing else of this package, and trusts no solver, repair or bracket.

Read `claim` (the input), `exact` (the arithmetic), `linear` and `classes` (the programs), `verdict`.
`terms` (restrictions) and `sets` (sets of laws) are needed only for programs that have them.
"""
