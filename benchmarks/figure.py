from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """A measurement. With neither bound, it is only reported."""

    name: str
    value: float
    least: float | None = None
    most: float | None = None

    @property
    def target(self) -> float | None:
        return self.most if self.least is None else self.least

    @property
    def met(self) -> bool:
        return bool(self.value < self.most if self.least is None else self.value >= self.least)

    def as_row(self) -> dict[str, object]:
        row = {"name": self.name, "value": float(f"{self.value:.4g}")}
        return row if self.target is None else row | {"target": self.target, "met": self.met}

    def __str__(self) -> str:
        verdict = "" if self.target is None else f"  ({'met' if self.met else 'MISSED'}: {self.target:,g})"
        return f"{self.as_row()['value']:>12,g}  {self.name}{verdict}"
