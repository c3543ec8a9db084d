"""Tables as people save them: the one reader, and the one writer."""

from gazestream.tables.reading import read_table
from gazestream.tables.table import Table
from gazestream.tables.writing import write_csv

__all__ = ["Table", "read_table", "write_csv"]
