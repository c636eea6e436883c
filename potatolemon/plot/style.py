"""What the pictures have in common: axes, colours, and text that is shown as it was written."""

from typing import TYPE_CHECKING, Any

from potatolemon.support.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

# The palette of Okabe and Ito, which stays distinct under every common colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
INK = "#333333"
SIGNED = "RdBu_r"  # blue below zero, white at zero, red above
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's "$" is a dollar sign


def matplotlib(module: str) -> Any:
    return require(f"matplotlib.{module}", "plot")


def axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    if ax is not None:
        return ax
    new: Axes = matplotlib("pyplot").subplots(figsize=size, layout="compressed")[1]
    return new


def panels(count: int) -> list[Axes]:
    """Make a figure with so many axes, at most three across."""
    if count == 1:
        return [axes(None)]
    rows = -(-count // 3)
    across = -(-count // rows)
    figure = matplotlib("pyplot").figure(figsize=(4.2 * across, 3.4 * rows), layout="constrained")
    return [figure.add_subplot(rows, across, i + 1) for i in range(count)]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def next_colour(ax: Axes) -> str:
    """Choose a colour that no line on `ax` has yet, so that several calls can share the axes."""
    return colour(len({str(line.get_color()) for line in ax.lines}))


def name_axes(ax: Axes, across: str, up: str) -> None:
    ax.set_xlabel(across, **PLAIN)
    ax.set_ylabel(up, **PLAIN)


def as_chart(ax: Axes, across: str, up: str) -> None:
    name_axes(ax, across, up)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)


def name_columns(ax: Axes, names: list[str], step: int = 1) -> None:
    """Put names at whole positions, slanted if they would otherwise run together."""
    crowded = len(names) * max(map(len, names)) > 40
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, len(names), step), names[::step], **PLAIN, **(slant if crowded else {}))


def add_to_legend(ax: Axes, entries: list[tuple[Any, str]], **options: Any) -> None:
    """Extend the legend. Texts go in afterwards, or those that start with "_" would be dropped."""
    for handle, name in entries:
        handle.set_label(name)
    if old := ax.get_legend():
        entries = [*zip(old.legend_handles, (text.get_text() for text in old.texts)), *entries]
    handles, names = zip(*entries)
    legend = ax.legend(
        handles, ["-"] * len(names), fontsize="small", framealpha=0.9, edgecolor="0.5", **options
    )
    for text, name in zip(legend.texts, names):
        text.set(text=name, **PLAIN)
