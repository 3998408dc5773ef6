"""One-call Matplotlib figures. Each takes `ax=` and returns the Axes."""
