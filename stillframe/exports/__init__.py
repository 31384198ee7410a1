"""Whole answers of any size, as CSV, Parquet or Arrow, that still say what they cover."""

from stillframe.exports.csv_file import write_csv
from stillframe.exports.files import export, write_parquet, writer_for

__all__ = ["export", "write_csv", "write_parquet", "writer_for"]
