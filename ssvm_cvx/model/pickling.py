"""Plain pickle cannot store a lambda, and users' features often are one."""

import pickle


class HoldsFunctions:
    def __getstate__(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
