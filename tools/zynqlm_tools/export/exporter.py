"""`export`: a GGUF becomes a bundle, whole or not at all."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from zynqlm_tools import atomic, description, loaders
from zynqlm_tools.boards import BoardSpec, load_board
from zynqlm_tools.bundle import BUNDLE_KIND, Bundle, write_manifest
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export import requantize
from zynqlm_tools.export.assessment import Assessment
from zynqlm_tools.export.obstacles import Obstacles
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.progress import progress
from zynqlm_tools.shell import quoted
from zynqlm_tools.tokenizer import TokenizerImage
from zynqlm_tools.weights_image import WeightsImage, rest_of


def export(
    source: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    file: str | None = None,
    board: str | os.PathLike[str] | BoardSpec | None = None,
    context: int | None = None,
    tokenizer_only: bool = False,
    selftest: Callable[[Path, Path, int], bytes] | None = None,
    show_progress: bool = False,
    notify: Callable[[str], None] = lambda _: None,
    first_piece: int | None = None,
) -> Bundle:
    """Exports the GGUF `source`, or the GGUF `file` of the hub repository `source`.

    `selftest(gguf, weights image, context)` gives selftest.bin, and `notify` gets each notice.
    `first_piece` cuts weights of more bytes in two even where they fit the board's DDR in one.
    """
    board = load_board(board)
    atomic.check(folder, BUNDLE_KIND)
    gguf = GgufFile(locate_gguf(source, file))
    assessment = Assessment(gguf, board, context, tokenizer_only, first_piece)
    if assessment.obstacles:
        raise Obstacles(gguf.path, assessment.obstacles)

    with atomic.folder(folder, BUNDLE_KIND, notify) as staged:
        notices = _write_bundle(staged, gguf, assessment, selftest, show_progress)
    for notice in notices:
        notify(notice)
    return Bundle(folder)


def locate_gguf(source: str | os.PathLike[str], file: str | None = None) -> Path:
    """A path as it is. REPOSITORY with `file`, or OWNER/NAME/FILE.gguf, is fetched from the hub."""
    name = os.fspath(source)
    if Path(name).exists() and not file:
        return Path(name)
    if Path(name).is_dir() and file:
        return Path(name) / file
    from zynqlm_tools import hub  # importing the hub's client takes a while

    if file:
        return hub.fetch_gguf(name, file)
    if in_repository := hub.split_gguf_path(name):
        return hub.fetch_gguf(*in_repository)
    if "/" in name and not name.endswith(".gguf") and hub.looks_like_repository(name):
        raise ZynqlmError(
            f"{name} does not exist. If it is a hub repository, add the name of one of its GGUF "
            f"files; if that has only safetensors, run `zynqlm convert {quoted(name)} "
            "-o MODEL.gguf` first"
        )
    return Path(name)


def _write_bundle(
    staged: Path,
    gguf: GgufFile,
    assessment: Assessment,
    selftest: Callable[[Path, Path, int], bytes] | None,
    show_progress: bool,
) -> list[str]:
    """Writes every file, and returns the notices."""
    notices, board = list(assessment.notices), assessment.board
    (staged / "tokenizer.bin").write_bytes(assessment.tokenizer_image)
    model, selftest_bytes = None, 0
    if writer := assessment.weights:
        weights = staged / "weights.bin"
        with (
            progress("exporting", writer.matrix_bytes, show=show_progress) as advance,
            weights.open("w+b") as stream,
        ):
            writer.write(stream, advance)
        notices += requantize.notices(writer.model.conversions)
        model = description.of_weights(WeightsImage(weights))
        if selftest:
            cases = selftest(gguf.path, weights, assessment.context)
            selftest_bytes = (staged / "selftest.bin").write_bytes(cases)
        if len(writer.pieces) > 1:
            _cut(weights, writer.pieces[0])

    plan = assessment.make_plan(selftest_bytes)
    (staged / "plan.bin").write_bytes(plan.image())
    for name, text in loaders.bundle_files(plan, board).items():
        (staged / name).write_bytes(text.encode())
    contents = {
        "board": board.name,
        "context": plan.context,
        "model": model,
        "tokenizer": TokenizerImage(assessment.tokenizer_image).summary(),
        "ddr": description.of_ddr(plan, board),
        "notices": notices,
    }
    write_manifest(staged, contents)
    return notices


def _cut(weights: Path, size: int) -> None:
    """Each piece is a file of its own, since JTAG and TFTP load only whole files."""
    with weights.open("r+b") as whole, rest_of(weights).open("wb") as rest:
        whole.seek(size)
        shutil.copyfileobj(whole, rest)
        whole.truncate(size)
