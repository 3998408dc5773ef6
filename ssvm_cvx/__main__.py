"""`python -m ssvm_cvx` is `ssvm-cvx`."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
