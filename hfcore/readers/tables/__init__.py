"""Sensor tables: delimited text and Parquet."""
