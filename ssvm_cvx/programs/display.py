"""How a program shows itself."""

from typing import Any


class Displayed:
    quantity: Any

    def __repr__(self) -> str:
        rows, width = self.quantity.shape
        return f"<Program {self.quantity.name}: {rows:,} rows, {width:,} features>"
