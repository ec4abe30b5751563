"""The results folder: Parquet tables that the driver alone writes, on any Arrow file system."""
