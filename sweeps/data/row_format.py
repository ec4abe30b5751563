"""How a dataset's rows were read, so that a trained model can read new ones in the same way."""

from dataclasses import dataclass, field


@dataclass
class RowFormat:
    """Columns go by their positions in the table, whose last column holds the labels if those came apart."""

    names: list[str] | None = None
    n_columns: int = 0
    labels: list[int] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    categories: dict[int, list[str]] = field(default_factory=dict)  # the names that each column's codes index
    sentences: list[int] = field(default_factory=list)
    image_column: int | None = None
    decimal: str = "."
    missing_values: list[str] = field(default_factory=list)
    has_text_labels: bool = True  # else labels that read as numbers were numbers
    has_colour_planes: bool = False  # a flat row holds a red, a green and a blue plane
    is_made_grey: bool = False

    @property
    def features(self) -> list[int]:
        if self.image_column is not None:
            return [self.image_column]
        return sorted([*self.numbers, *self.categories, *self.sentences])
