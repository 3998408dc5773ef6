"""Any library's table or column, as pandas's."""

import re
import sys
from typing import Any

import numpy as np

from ..errors import InputError


def is_pandas(value: Any, kind: str) -> bool:
    """Without importing pandas: if it was never loaded, nothing can be one of its objects."""
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def from_any_library(values: Any) -> Any:
    """A pandas DataFrame for anything with named columns, and a Series for such a column. The rest is left alone."""
    if isinstance(values, np.ndarray):
        if not values.dtype.names:
            return values
        import pandas as pd

        return pd.DataFrame({name: values[name].reshape(-1) for name in values.dtype.names})
    if hasattr(values, "__dask_graph__"):  # narwhals takes no Dask Series, and is dropping Dask frames
        values = values.compute()
    library = type(values).__module__.partition(".")[0]
    if isinstance(values, np.ndarray | np.generic) or library in ("builtins", "pandas", "scipy", "ssvm_cvx"):
        return values
    import narwhals.stable.v2 as nw

    if library == "pyarrow" and hasattr(values, "__arrow_c_array__") and not hasattr(values, "schema"):
        values = sys.modules[library].chunked_array([values])  # the only Arrow column that narwhals takes
    try:
        table = nw.from_native(values, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"the table has two columns of one name: rename one. {error}") from None
    if table is values and hasattr(values, "__arrow_c_stream__") and hasattr(values, "schema"):
        table = nw.from_arrow(values, backend="pyarrow")
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame | nw.Series):
        return values
    if table.implementation.is_pandas_like():
        return table.to_pandas()
    if isinstance(table, nw.Series):
        if table.dtype == nw.Array:
            return table.to_numpy()
        if table.dtype != nw.Struct:
            return _series(table)
        fields = [table.struct.field(field.name) for field in table.dtype.fields]
    else:  # pandas leaves its row labels in an Arrow table, and they would tell two samples apart
        fields = [column for column in table.iter_columns() if not re.fullmatch(r"__index_level_\d+__", column.name)]
    import pandas as pd

    return pd.DataFrame({column.name: _series(column) for column in fields})


def _series(column: Any) -> Any:
    """Through NumPy, because a library's own `to_pandas` needs PyArrow."""
    import narwhals.stable.v2 as nw
    import pandas as pd

    dtype = column.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        instants = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(instants).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    is_plain_number = dtype.is_numeric() and dtype not in (nw.Decimal, nw.Int128, nw.UInt128)
    if is_plain_number or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return pd.Series(column.to_numpy())
    cells = pd.Series(column.to_list(), dtype=object)
    if dtype == nw.Enum:
        return cells.astype(pd.CategoricalDtype(dtype.categories, ordered=True))
    return cells.astype("category") if dtype == nw.Categorical else cells
