"""Counts an export's rows with each library, in the way that its users would.

Where the library can, the filter is pushed down to the file, because that is
where wrong statistics or dictionaries lose rows without an error.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds


@dataclass(frozen=True)
class Filter:
    column: str
    op: str  # "==", ">=", "null", or "any" for a list or map that is not empty
    value: object = None


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix == ".parquet"


@functools.lru_cache(1)
def arrow_dataset(path: Path) -> ds.Dataset:
    if path.suffix == ".arrows":
        return ds.dataset(pa.ipc.open_stream(path).read_all())
    return ds.dataset(path, format="parquet" if is_parquet(path) else "ipc", partitioning="hive")


def compare(column, f: Filter):
    return column == f.value if f.op == "==" else column >= f.value


def arrow_expression(f: Filter) -> pc.Expression:
    return pc.field(f.column).is_null() if f.op == "null" else compare(pc.field(f.column), f)


def count_pyarrow(path: Path, f: Filter | None) -> int:
    if f and f.op == "any":
        return sum(map(bool, arrow_dataset(path).to_table([f.column])[0].to_pylist()))
    table = arrow_dataset(path).to_table(f and [f.column], filter=f and arrow_expression(f))
    table.validate(full=True)
    return table.num_rows


def count_pandas(path: Path, f: Filter | None) -> int:
    columns = f and [f.column]
    if is_parquet(path):
        pushed = f and f.op != "any"
        filters = arrow_expression(f) if pushed else None
        # By default partition keys become categories, which cannot be null.
        frame = pd.read_parquet(path, columns=columns, filters=filters, partitioning=ds.partitioning(flavor="hive"))
        if pushed:
            return len(frame)
    elif path.suffix == ".arrow":
        frame = pd.read_feather(path, columns=columns)
    else:
        frame = arrow_dataset(path).to_table(columns).to_pandas()
    if not f:
        return len(frame)
    column = frame[f.column]
    if f.op == "any":
        return int((column.dropna().map(len) > 0).sum())
    return int((column.isna() if f.op == "null" else compare(column, f)).sum())


def count_polars(path: Path, f: Filter | None) -> int:
    if is_parquet(path):
        frame = pl.scan_parquet(path)
    else:
        frame = pl.scan_ipc(path) if path.suffix == ".arrow" else pl.read_ipc_stream(path).lazy()
    if not f:
        return frame.collect().height
    column = pl.col(f.column)
    test = column.is_null() if f.op == "null" else column.list.len() > 0 if f.op == "any" else compare(column, f)
    return frame.filter(test).collect().height


def count_duckdb(path: Path, f: Filter | None) -> int:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        if is_parquet(path):
            rows = db.read_parquet(str(path / "**" / "*.parquet" if path.is_dir() else path), hive_partitioning=path.is_dir())
        else:
            rows = db.from_arrow(arrow_dataset(path).to_table(f and [f.column]))
        if not f:
            return rows.to_arrow_table().num_rows
        name = f'"{f.column}"'
        if f.op == "any":
            return rows.filter(f"{name}::varchar not in ('[]', '{{}}')").count("*").fetchone()[0]
        rows.create_view("export")
        test, values = ("is null", []) if f.op == "null" else (f"{f.op} ?", [f.value])
        return db.execute(f"select count(*) from export where {name} {test}", values).fetchone()[0]


READERS = {"pyarrow": count_pyarrow, "pandas": count_pandas, "polars": count_polars, "duckdb": count_duckdb}
