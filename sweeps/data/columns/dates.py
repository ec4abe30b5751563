"""The ways in which a column may be read as dates. The whole column decides, never its first row."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

Readings = dict[str, pd.Series]  # by the field that comes first; NaT where a row does not fit

_THREE_NUMBERS = r"^(\d{1,2})[-./ ] ?(\d{1,2})[-./ ] ?(\d{4}|\d{2})(?:[,T ]+(.*))?$"
_MONTH_AND_YEAR = r"^(\d{1,2})[-./](\d{4})$"
_HAS_YEAR_OR_CLOCK = r"\d{4}|\d:\d\d|\d[- ][A-Za-z]{3,9}[- ]\d\d"
_YEAR_MONTH_DAY = {"day": (2, 1, 0), "month": (2, 0, 1), "year": (0, 1, 2)}  # their places, by the first field
# Dates without separators, by their digits. A number has lost any zero at its start.
_PACKED = {
    8: [("year", "%Y%m%d"), ("day", "%d%m%Y"), ("month", "%m%d%Y")],
    6: [("year", "%Y%m"), ("year", "%y%m%d"), ("month", "%m%Y"), ("day", "%d%m%y"), ("month", "%m%d%y")],
}
_FIRST_YEAR = 1900
_LAST_YEAR = 2100
_CLEARLY_LONGER = 3


def readings_of_text(written: pd.Series) -> Readings:
    """A reading for each order of the day, the month and the year that the column may have."""
    first_of_month = written.str.replace(_MONTH_AND_YEAR, r"\2-\1-01", regex=True)
    fields = first_of_month.str.extract(_THREE_NUMBERS)
    is_numbered = fields[0].notna()
    others = _parsed(first_of_month.mask(is_numbered))
    if not is_numbered.any():
        return {"year": others}
    readings = {}
    for first, (year, month, day) in _YEAR_MONTH_DAY.items():
        in_order = _full_years(fields[year]) + "-" + fields[month].str.zfill(2) + "-" + fields[day].str.zfill(2)
        # Given a month of 13, the parser would swap it with the day.
        is_date = pd.to_datetime(in_order, format="%Y-%m-%d", errors="coerce").notna()
        with_clock = (in_order + " " + fields[3].fillna("")).str.strip()
        readings[first] = _parsed(with_clock.where(is_date)).where(is_numbered, others)
    return readings


def readings_of_numbers(numbers: pd.Series, written: pd.Series) -> Readings:
    """Numbers such as 28122023 or 10.2023 are dates, and do not sort by their value. Most numbers give no reading."""
    values = numbers.dropna()
    if values.empty or not values.between(1, 10**8).all():
        return {}
    if (values % 1 == 0).all():
        digits = values.astype(np.int64).astype(str)
        width = 8 if values.max() >= 10**6 else 6
        if digits.str.len().min() < width - 1 or values.max() < 10**5:
            return {}
        spellings = [(first, digits.str.zfill(width), layout) for first, layout in _PACKED[width]]
    elif values.max() < 13 and (values == values.round(4)).all():
        spellings = [("month", values.map("{:07.4f}".format), "%m.%Y")]
    elif (values == values.round(2)).all():
        spellings = [("year", _years_and_months(values, written), "%Y.%m")]
    else:
        return {}
    readings: Readings = {}
    for first, text, layout in spellings:
        times = pd.to_datetime(text, format=layout, utc=True, errors="coerce")
        if times.dt.year.between(_FIRST_YEAR, _LAST_YEAR).all():
            readings.setdefault(first, times.reindex(numbers.index))
    return readings


def without_unlikely_years(readings: Readings) -> Readings:
    """In 24/01/13 either end may be the year. A day that is taken for the year spreads the rows over decades."""
    year_last = {first: times for first, times in readings.items() if first != "year"}
    if not year_last or "year" not in readings:
        return readings
    years_if_first = readings["year"].dt.year.nunique()
    years_if_last = min(times.dt.year.nunique() for times in year_last.values())
    if years_if_last >= _CLEARLY_LONGER * years_if_first:
        return {"year": readings["year"]}
    return year_last if years_if_first > years_if_last else readings


def may_hide_october(written: pd.Series) -> bool:
    """Whether months are written as 2023.9 and 2023.11, and a spreadsheet may have made 2023.1 of 2023.10."""
    months = set(written.str.extract(r"^\d{4}[.,](\d\d?)$")[0].dropna())
    has_short_months = bool(months & set("23456789"))
    return has_short_months and "1" in months and "10" not in months and bool(months & {"11", "12"})


def _years_and_months(values: pd.Series, written: pd.Series) -> pd.Series:
    """As a number, 2023.10 is 2023.1. That is October where other months are written as in 2023.09."""
    padded = values.map("{:.2f}".format)
    return padded if (padded.str[-2:] <= "12").all() else written[values.index].str.replace(",", ".")


def _full_years(years: pd.Series) -> pd.Series:
    """Years of two digits get the century that keeps them together.

    >>> _full_years(pd.Series(["99", "01", "2003", "60"])).tolist()
    ['1999', '2001', '2003', '1960']
    """
    short = np.unique(years[years.str.len() == 2].astype(int))
    if not len(short):
        return years
    oldest = short[np.diff(short, prepend=short[-1] - 100).argmax()]
    century = 1900 if oldest > 50 else 2000
    return years.replace({f"{year:02}": str(century + year + 100 * (year < oldest)) for year in short})


def _parsed(written: pd.Series) -> pd.Series:
    """Times whose day and month cannot be confused. Reading each row by itself is slow, and so comes last."""
    times = pd.Series(pd.NaT, index=written.index, dtype="datetime64[ns, UTC]")
    unread = written[written.str.contains(_HAS_YEAR_OR_CLOCK, na=False)]
    with warnings.catch_warnings(action="ignore"):
        guessed = guess_datetime_format(unread.iloc[0]) if len(unread) else None
        for layout in filter(None, ("ISO8601", guessed, "mixed")):
            found = pd.to_datetime(unread, format=layout, utc=True, errors="coerce").dropna()
            times = found.combine_first(times) if len(found) else times
            unread = unread.drop(found.index)
    return times
