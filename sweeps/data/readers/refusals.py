"""Files that are not read: what each is, and how to get one that is."""

import shlex

from sweeps.data.files import File
from sweeps.data.readers.images import IMAGE_EXTENSIONS
from sweeps.errors import InputError


def _by_pandas(what: str, reading: str) -> str:
    return f"is {what}. Convert it in Python: `import pandas; pandas.{reading}.to_csv('data.csv', index=False)`"


_PICKLE = (
    "is a pickle, which is never loaded because it can run code. Where the arrays are at hand, save them with "
    "`import numpy; numpy.savez('data.npz', X=X, y=y)`"
)
_SQLITE = _by_pandas(
    "an SQLite database, of which a sweep needs one table", "read_sql_table('TABLE', 'sqlite:///' + {text})"
)
_SPREADSHEET = "is a spreadsheet in a format that is not read, or is locked by a password. Save it as .xlsx or CSV."
_TAR = "is an archive. Unpack it with `tar -xf {word}`, and name a file or folder in it."
_ARCHIVE = "is an archive in a format that is not read. Unpack it, and name a file or folder in it."
_IMAGE = "is an image. Name the folder that has one sub-folder of images per class, or a table of paths and labels."
_BY_EXTENSION = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), _SPREADSHEET),
    **dict.fromkeys((".tar", ".tgz"), _TAR),
    **dict.fromkeys((".7z", ".rar", ".zst", ".lz4", ".z"), _ARCHIVE),
    **dict.fromkeys((".pkl", ".pickle", ".joblib", ".pt", ".pth", ".ckpt"), _PICKLE),
    **dict.fromkeys((".sqlite", ".sqlite3"), _SQLITE),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "is R's own file. In R, save the data frame with write.csv."),
    **dict.fromkeys((".pdf", ".doc", ".docx", ".html", ".htm"), "is a document. Save its table as CSV."),
    **dict.fromkeys((".tfrecord", ".tfrecords", ".avro"), "holds records that are not read. Save them as Parquet."),
    **dict.fromkeys(IMAGE_EXTENSIONS, _IMAGE),
    ".json": _by_pandas("JSON", "read_json({text})") + '. If it has an object on each line, set data.format = "jsonl".',
    ".dta": _by_pandas("a file of Stata", "read_stata({text})"),
    ".sas7bdat": _by_pandas("a file of SAS", "read_sas({text})"),
    ".sav": "is a file of SPSS. There, save it as CSV.",
    ".orc": _by_pandas("an ORC file", "read_orc({text})"),
    ".xml": _by_pandas("XML", "read_xml({text}, parser='etree')"),
}
_FORMATS_BY_START = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\x93NUMPY": "npy",
    b"\x89HDF": "hdf5",
    b"MATLAB 5.0 MAT": "mat",
    b'{"': "jsonl",
}
_BY_START = {
    **{start: f'is in the format {name}. Set data.format = "{name}".' for start, name in _FORMATS_BY_START.items()},
    **dict.fromkeys((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), _PICKLE),
    b"PK\x03\x04": 'is a zip file. End its name in .zip, or set data.format if it is "npz" or "xlsx".',
    b"\x1f\x8b": "is packed with gzip. End its name in .gz.",
    b"SQLite format 3": _SQLITE,
    b"\xd0\xcf\x11\xe0": _SPREADSHEET,
    b"%PDF": _BY_EXTENSION[".pdf"],
}
_STAND_INS = {
    b"<!doctype html": "is a web page. Download the file that it shows, and not the page.",
    b"version https://git-lfs": "only stands for a file that Git LFS holds. Fetch that with `git lfs pull`.",
}


def refuse_stand_in(file: File) -> None:
    """What a download left under the file's name, whatever format that names."""
    head = file.head(64).lstrip().lower()
    for advice in (advice for start, advice in _STAND_INS.items() if head.startswith(start)):
        raise InputError(f"{file} {advice}")


def refuse_unread(file: File) -> None:
    """For a file whose extension names no format that is read."""
    head = file.head(64)
    by_start = (advice for start, advice in _BY_START.items() if head.startswith(start))
    if advice := _BY_EXTENSION.get(file.extension) or next(by_start, None):
        raise InputError(f"{file} {advice.format(text=repr(str(file)), word=shlex.quote(str(file)))}")
