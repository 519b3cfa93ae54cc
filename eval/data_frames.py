"""Rows that can become a pandas DataFrame. pandas is optional."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas
    from _typeshed import DataclassInstance


def data_frame(records: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> pandas.DataFrame:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas needs pandas. Install it with: pip install pandas") from error
    return pandas.DataFrame(records, columns=columns)


@dataclass(frozen=True)
class SummaryTable[SummaryRow: DataclassInstance]:
    """A row's `counts` of the `emotions` become the columns n_anger, n_joy and so on."""

    kind: type[SummaryRow]
    rows: Sequence[SummaryRow]
    emotions: Sequence[str] = ()

    def to_pandas(self) -> pandas.DataFrame:
        names = [field.name for field in fields(self.kind) if field.repr and field.name != "counts"]
        records = []
        for row in self.rows:
            values = vars(row)
            counts = {f"n_{emotion}": values["counts"][emotion] for emotion in self.emotions}
            records.append({name: values[name] for name in names} | counts)
        return data_frame(records, [*names, *(f"n_{emotion}" for emotion in self.emotions)])
