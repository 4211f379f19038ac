"""Makes a copy of the sequencer's sources in which the pragmas have become calls to the hooks.

The kernels hold no simulation code. In the copy, every loop reports its trips and what the
estimator says that they take, and every stream its words. Lines keep their numbers.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from zynqlm.cases.programs import KERNELS
from zynqlm.cycles import pragmas
from zynqlm.cycles.resources.timetable import Timetable
from zynqlm.cycles.schedule import LoopSchedule
from zynqlm_tools.errors import ZynqlmError

_HOOKS = '#include "hls/common/ports.hpp"\n#line 1\n'  # which brings in rtl/cycles/hooks.hpp
_BETWEEN_KERNELS = "descriptors"
# The function at whose entry each stage of the report starts.
_STAGES = {"read_descriptor": _BETWEEN_KERNELS, "normalize": "norm"}
_STAGES |= {name: name for name in KERNELS.values()}
# As the second half of an attention, gated_output is part of that stage.
_CONDITIONS = {"gated_output": "d.opcode == ZL_OP_GATED_OUTPUT"}
_LOOP_TEST_CYCLES = 1  # in each trip of a loop that is not pipelined
_ADAPTER_STAGES = 7  # that Vitis schedules for a bus access, beside the pragma's `latency`

_FUNCTION = re.compile(r"^(?: {4})?(?=\w)([^\n(;=#{]*?[ &*])(\w+)\([^{};]*\) \{$", re.MULTILINE)


@dataclass
class Instrumented:
    """The copy's files by their path, and the names behind the numbers that its hooks report."""

    files: dict[str, str] = field(default_factory=dict)
    sites: list[str] = field(default_factory=lambda: ["start"])
    stages: list[str] = field(default_factory=list)


class _File:
    def __init__(
        self,
        path: str,
        text: str,
        timetable: Timetable,
        achieved: Mapping[str, LoopSchedule],
        copy: Instrumented,
    ) -> None:
        self.path, self.timetable, self.achieved, self.copy = path, timetable, achieved, copy
        self.text = pragmas.without_comments(text)
        self.edits: list[tuple[int, int, str]] = []
        self.ending = ""
        self.intervals: dict[int, int] = {}  # by their pragmas' lines
        self.functions: list[tuple[range, str]] = []
        self.constant: list[range] = []  # bodies that the compiler evaluates

    def instrumented(self) -> str:
        for function in _FUNCTION.finditer(self.text):
            self._function(function)
        for loop in pragmas.loops(self.path, self.text):
            if not any(loop.body.start in body for body in self.constant):
                self._loop(loop)
        for pragma in pragmas.find(self.path, self.text):
            lines = "\n" * self.text.count("\n", *pragma.span)
            self.edits.append((*pragma.span, self._hook(pragma) + lines))
        text = self.text
        for start, end, new in sorted(self.edits, reverse=True):
            text = text[:start] + new + text[end:]
        opening = _HOOKS if self.path.endswith(".cpp") else ""
        return opening + text.replace("hls::stream<", "zl_sim::Stream<") + self.ending

    def _insert(self, at: int, code: str) -> None:
        self.edits.append((at, at, code))

    def _site(self, name: str) -> int:
        return _number(self.copy.sites, name)

    def _function(self, function: re.Match[str]) -> None:
        name = function[2]
        body = range(function.end(), pragmas.closing(self.text, function.end() - 1))
        self.functions.append((body, name))
        if "constexpr" in function[1]:
            self.constant.append(body)
        if stage := _STAGES.get(name):
            enter = f"zl_sim::enter_stage({_number(self.copy.stages, stage)});"
            self._insert(body.start, f" if ({_CONDITIONS.get(name, 'true')}) {enter}")
        if cycles := self.timetable.modules.get(name):
            self._insert(body.start, f" zl_sim::spend({self._site(name)}, {cycles});")

    def _loop(self, loop: pragmas.Loop) -> None:
        label, where = loop.label, f"{self.path}:{loop.line}"
        pipeline, unroll = loop.pragma("pipeline"), loop.pragma("unroll")
        if (unroll and "factor" in unroll.options) or (pipeline and "rewind" in pipeline.options):
            raise ZynqlmError(f"{where}: the cycle model has no partly unrolled or rewound loops")
        if pipeline is None and unroll is None:
            raise ZynqlmError(f"{where}: the cycle model needs a pipeline or unroll pragma here")
        if pipeline is None or not loop.is_pipelined:
            return
        # A loop that the circuit lacks never runs, or was merged into the code around it.
        schedule = self.timetable.pipelines.get(str(pipeline), LoopSchedule(1, 1))
        self.intervals[pipeline.line], depth = self.achieved.get(label or "", schedule)
        arguments = f"{self._site(label or where)}, {depth}"
        self._insert(loop.body.start, f"if (zl_sim::Pipeline zl_loop({arguments}); true) ")

    def _hook(self, pragma: pragmas.Pragma) -> str:
        name, options = pragma.name, pragma.options
        if name == "dataflow":
            raise ZynqlmError(f"{pragma}: the cycle model has no dataflow regions")
        if name == "pipeline" and "off" in options:
            around = (name for body, name in self.functions if pragma.span[0] in body)
            cycles = _LOOP_TEST_CYCLES + self.timetable.trips.get(str(pragma), 0)
            return f"zl_sim::spend({self._site(next(around, self.path))}, {cycles});"
        if name == "pipeline":
            return f"zl_sim::trip({self.intervals.get(pragma.line, 1)});"
        if name == "inline" and "off" in options:
            return "zl_sim::handshake();"
        if name == "interface" and options.get("mode") == "m_axi":
            latency = f"{_ADAPTER_STAGES} + {options.get('latency', 0)}"
            self.ending += f"const uint32_t zl_sim::SCHEDULED_LATENCY = {latency};\n"
        return ""


def _number(names: list[str], name: str) -> int:
    if name not in names:
        names.append(name)
    return names.index(name)


def instrument(
    root: Path, timetable: Timetable, achieved: Mapping[str, LoopSchedule] | None = None
) -> Instrumented:
    """Instruments `root`/hls/sequencer. What Vitis has `achieved` replaces the estimates."""
    copy = Instrumented(stages=[_BETWEEN_KERNELS])
    for file in sorted((root / "hls" / "sequencer").glob("*.[ch]pp")):
        path, text = file.relative_to(root).as_posix(), file.read_text(encoding="utf-8")
        copy.files[path] = _File(path, text, timetable, achieved or {}, copy).instrumented()
    return copy
