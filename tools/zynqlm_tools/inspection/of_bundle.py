"""Inspects a bundle: each image by itself, against the others, and against the manifest."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from zynqlm_tools import description, loaders
from zynqlm_tools.boards import BoardSpec, load_board
from zynqlm_tools.bundle import IMAGE_SUFFIX, Bundle
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.limits import beyond_the_limits
from zynqlm_tools.inspection.report import Report
from zynqlm_tools.plan import REST, Plan, check_fits
from zynqlm_tools.tokenizer import TokenizerImage
from zynqlm_tools.weights_image import WeightsImage

_Image = TypeVar("_Image")

_INTACT = "intact"
_REST_FILE = REST + IMAGE_SUFFIX
_REMEDY = "copy or export the bundle again"


def inspect_bundle(bundle: Bundle, board: str | os.PathLike[str] | BoardSpec | None) -> Report:
    report = Report(str(bundle.folder), "bundle", "unknown board", notices=bundle.notices)
    chosen = load_board(board) if board else _own_board(bundle, report)
    plan = _open(bundle, report, "plan", lambda path: Plan.from_image(path.read_bytes()))
    tokenizer = _open(bundle, report, "tokenizer", lambda path: TokenizerImage(path.read_bytes()))
    lacks_rest = _REST_FILE in bundle.files and not (bundle.folder / _REST_FILE).is_file()
    weights = None if lacks_rest else _open(bundle, report, "weights", _whole_weights)

    if tokenizer:
        report.tokenizer = tokenizer.summary()
    if weights:
        report.model = description.of_weights(weights)
    if tokenizer and weights and tokenizer.header.vocabulary_crc != weights.header.vocabulary_crc:
        stranger = "weights.bin" if bundle.is_as_exported("tokenizer.bin") else "tokenizer.bin"
        report.integrity[stranger] = "from another model"
        report.obstacles.append(
            f"{stranger} is from another model: the tokenizer's vocabulary is not that of the "
            f"weights, so {_REMEDY}"
        )
    _compare_with_manifest(bundle, report)
    if plan:
        report.context = plan.context
        _compare_with_plan(bundle, report, plan)
    if plan and chosen:
        report.board = chosen.name
        report.ddr = description.of_ddr(plan, chosen)
        if weights:
            report.speed_limit = description.of_speed_limit(
                weights.descriptors, plan.context, chosen
            )
            report.obstacles += beyond_the_limits(description.shape_of(weights), chosen)
        try:
            check_fits(plan, chosen)
        except ZynqlmError as error:
            report.obstacles.append(str(error))
    if "weights.bin" not in bundle.files:
        report.notices.append("the bundle has no weights, so a board can only tokenize and echo")
    return report


def _own_board(bundle: Bundle, report: Report) -> BoardSpec | None:
    try:
        return load_board(bundle.folder / loaders.BOARD_FILE)
    except ZynqlmError as error:
        is_there = (bundle.folder / loaders.BOARD_FILE).exists()
        state = f"damaged ({str(error).rstrip('.')})" if is_there else "missing"
        report.obstacles.append(f"{loaders.BOARD_FILE} is {state}: {_REMEDY}")
        return None


def _whole_weights(path: Path) -> WeightsImage:
    weights = WeightsImage(path)
    weights.check()
    return weights


def _open(
    bundle: Bundle, report: Report, image: str, read: Callable[[Path], _Image]
) -> _Image | None:
    name = image + IMAGE_SUFFIX
    if not (bundle.folder / name).is_file():
        return None
    try:
        opened = read(bundle.folder / name)
    except ZynqlmError as error:
        report.integrity[name] = "damaged"
        report.obstacles.append(str(error) if name in str(error) else f"{name}: {error}")
        return None
    report.integrity[name] = _INTACT
    return opened


def _compare_with_manifest(bundle: Bundle, report: Report) -> None:
    for name in dict.fromkeys(("plan.bin", "tokenizer.bin", *bundle.files)):
        if report.integrity.setdefault(name, _INTACT) != _INTACT:
            continue
        if name in bundle.files and bundle.is_as_exported(name):
            continue
        verdict = "changed since export" if (bundle.folder / name).exists() else "missing"
        report.integrity[name] = verdict
        if not name.endswith(IMAGE_SUFFIX):
            report.notices.append(f"{name} is {verdict}")
        elif verdict == "missing":
            report.obstacles.append(f"{name} is missing: {_REMEDY}")
        else:
            report.obstacles.append(
                f"{name} is damaged, or is from another bundle: its SHA-256 is not the "
                f"manifest's, so {_REMEDY}"
            )


def _compare_with_plan(bundle: Bundle, report: Report, plan: Plan) -> None:
    if report.integrity["plan.bin"] != _INTACT:
        return
    for name, region in plan.files().items():
        verdict = report.integrity.get(name)
        if verdict is None or (
            verdict == _INTACT and (bundle.folder / name).stat().st_size != region.bytes
        ):
            report.integrity[name] = "not as planned"
            report.obstacles.append(f"{name} is not the file that plan.bin places: {_REMEDY}")
