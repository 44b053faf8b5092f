"""Ratios from the suite's results, and the tables that show them."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

from contestants import Result

# The results of one network, by contestant.
Row = dict[str, Result]


def is_valid(result: Result, tolerance: float) -> bool:
    return "failed" not in result and result["error"] <= tolerance


def ratios(row: Row, tolerance: float) -> dict[str, float]:
    """Peer time over Fovea's. Fovea gets none for a wrong answer; a peer's time always counts."""
    if not is_valid(row["fovea"], tolerance):
        return {}
    ours = row["fovea"]
    each = {name: r["ms"] / ours["ms"] for name, r in row.items() if r is not ours and "ms" in r}
    return each | {"best": min(each.values())} if each else {}


def summarise(rows: dict[str, Row], peers: Sequence[str], tolerance: float) -> dict[str, Any]:
    by_network = {network: ratios(row, tolerance) for network, row in rows.items()}
    means = {}
    for peer in [*peers, "best"]:
        if found := [each[peer] for each in by_network.values() if peer in each]:
            means[peer] = {"ratio": statistics.geometric_mean(found), "networks": len(found)}
    return {
        "ok": all(is_valid(row["fovea"], tolerance) for row in rows.values()),
        "tolerance": tolerance,
        "results": rows,
        "ratios": by_network,
        "geometric_means": means,
    }


def table(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in lines
    )


def cell(values: dict[str, Any], key: str, style: str, unit: float = 1) -> str:
    return format(values[key] / unit, style) if key in values else "-"


def speed_table(summary: dict[str, Any], names: Sequence[str]) -> str:
    lines = [["network", "error", *(f"{name} ms" for name in names), "best/fovea"]]
    for network, row in summary["results"].items():
        times = [cell(row.get(name, {}), "ms", ".4g") for name in names]
        ratio = cell(summary["ratios"][network], "best", ".2f")
        lines.append([network, cell(row["fovea"], "error", ".1e"), *times, ratio])
    means = summary["geometric_means"]
    if means:
        cells = [cell(means.get(name, {}), "ratio", ".2f") for name in [*names[1:], "best"]]
        lines.append(["geometric mean, peer/fovea", "", "", *cells])
    return table(lines)


def footprint_tables(summary: dict[str, Any], names: Sequence[str]) -> str:
    def tabulate(heading: list[str], cells: Callable[[Row], list[str]]) -> str:
        return table([heading, *([name, *cells(row)] for name, row in summary["results"].items())])

    startup = tabulate(
        ["seconds to the first result", "fovea, cached", *names],
        lambda row: [
            cell(row["fovea"], "cached_startup_s", ".2f"),
            *(cell(row.get(name, {}), "startup_s", ".2f") for name in names),
        ],
    )
    memory = tabulate(
        ["peak host memory, MiB", *names],
        lambda row: [cell(row.get(name, {}), "peak_bytes", ".0f", 2**20) for name in names],
    )
    return f"{startup}\n\n{memory}"


def notes(summary: dict[str, Any]) -> list[str]:
    found = []
    for network, row in summary["results"].items():
        for name, result in row.items():
            if "failed" in result:
                found.append(f"{network}: {name} failed: {result['failed']}")
            elif not is_valid(result, summary["tolerance"]):
                found.append(f"{network}: {name} misses the bound: error {result['error']:.1e}")
            if result.get("host_layers"):
                found.append(f"{network}: no tuned kernel ran {result['host_layers']}")
    total = sum(
        "ms" in row["fovea"] or "failed" in row["fovea"] for row in summary["results"].values()
    )
    for peer, mean in summary["geometric_means"].items():
        if mean["networks"] < total:
            found.append(f"the mean for '{peer}' covers {mean['networks']} of {total} networks")
    return found
