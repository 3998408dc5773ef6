"""Plain pickle cannot store a lambda, and users' features often are one."""

import pickle
import sys

from ..errors import InputError


class HoldsFunctions:
    def __getstate__(self) -> tuple[bytes, str | None]:
        """With the version of Python, if there is bytecode in it, which would crash any other."""
        import cloudpickle

        data = cloudpickle.dumps(vars(self))
        return data, _python() if b"cloudpickle.cloudpickle" in data and b"CodeType" in data else None

    def __setstate__(self, state: tuple[bytes, str | None]) -> None:
        if not isinstance(state, tuple):
            raise InputError("this pickle is from an earlier release: open it with sv.load(path, allow_pickle=True).")
        if state[1] not in (None, _python()):
            raise InputError(
                f"this pickle holds a function of yours as the bytecode of Python {state[1]}, and this is {_python()}: "
                "open it there and use save(), or define the function in a module that both can import."
            )
        vars(self).update(pickle.loads(state[0]))


def _python() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"
