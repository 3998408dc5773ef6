"""One file for each kind of hypothesis: its members, and its log-MGF."""
