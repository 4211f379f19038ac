"""The DDR plan: where the firmware, the images, the KV cache, the states and the scratch lie."""

import bisect
import ctypes
import dataclasses

from zynqlm_tools import image, layout
from zynqlm_tools.boards import BoardSpec, load_board
from zynqlm_tools.errors import ZynqlmError

_PLAN = layout.load("plan")
_ENGINE = layout.load("engine")
_PROGRAM = layout.load("program")
_MAXIMA = layout.load("maxima")

MIB = 1 << 20
REST = "weights_rest"  # of a weights image in two pieces
IMAGES = ("tokenizer", "weights", REST, "selftest")  # each is loaded from <name>.bin
_PARTS = (*IMAGES, "cache", "states", "scratch", "descriptors")
_DESCRIPTORS_BYTES = _PROGRAM.ZL_MAX_DESCRIPTORS * ctypes.sizeof(_PROGRAM.ZlDescriptor)
# Streams at the same offset modulo 64 KiB collide in the DRAM's banks.
_BANK_PERIOD, _BANK_STAGGER = 64 << 10, 16 << 10
# Large states get room for a pass and three checkpoints; the firmware finds more in free DDR.
_FEW_STATES, _MANY_STATES, _SMALL_STATES_BYTES = _PLAN.ZL_LEAST_STATES + 3, 256, 32 * MIB


class DoesNotFitError(ZynqlmError):
    def __init__(self, message: str, context: int) -> None:
        super().__init__(message)
        self.context = context  # the longest that would fit, or 0


@dataclasses.dataclass(frozen=True)
class Region:
    """A named range of DDR, in bytes."""

    name: str
    address: int
    bytes: int

    @property
    def end(self) -> int:
        return self.address + self.bytes


FIRMWARE = Region("firmware", _PLAN.ZL_FIRMWARE_ADDRESS, _PLAN.ZL_FIRMWARE_BYTES)
PLAN = Region("plan", _PLAN.ZL_PLAN_ADDRESS, _PLAN.ZL_PLAN_BYTES)
BITSTREAM = Region("bitstream on its way to the fabric", 0x0410_0000, 48 * MIB)
_FIXED = (
    Region("ARM trusted firmware and device tree", 0, FIRMWARE.address),
    FIRMWARE,
    PLAN,
    Region("virtual fabric's registers", layout.load("mailbox").ZL_MAILBOX_ADDRESS, 4096),
    BITSTREAM,
    Region("U-Boot as loaded", 0x0800_0000, 4 * MIB),
    Region("U-Boot's copy of boot.scr", 0x2000_0000, MIB),
)
_U_BOOT_BYTES = 160 * MIB  # below the PMU's, with its heap and its stack
_U_BOOT_BYTES_OF_OLD_PLANS = 127 * MIB  # enough up to U-Boot 2023
_PMU = Region("PMU firmware", _PLAN.ZL_LOW_DDR_BYTES - MIB, MIB)


@dataclasses.dataclass(frozen=True)
class Shape:
    """What decides the size of a model's KV cache, states and scratch area."""

    layers: int
    width: int
    heads: int
    kv_heads: int
    head_size: int
    hidden: int
    vocabulary: int
    state_layers: int = 0  # of `layers`
    state_beats: int = 0

    @classmethod
    def of(cls, model: object) -> "Shape":
        """From anything with these fields, such as a weights image's header."""
        return cls(**{field.name: getattr(model, field.name) for field in dataclasses.fields(cls)})

    def cache_stride(self, context: int) -> int:
        """Bytes from one port's part of the KV cache to the next."""
        heads = (self.layers - self.state_layers) * self.kv_heads
        return staggered(heads * cache_span(self.head_size, context) * _ENGINE.ZL_BEAT_BYTES)

    def states_bytes(self) -> int:
        state: int = self.state_beats * _ENGINE.ZL_BEAT_BYTES
        count: int = max(_FEW_STATES, min(_MANY_STATES, _SMALL_STATES_BYTES // max(state, 1)))
        return count * state

    def scratch_bytes(self) -> int:
        """Room for a program, all logits, and every tensor of one position."""
        layer = 12 * max(self.width, self.heads * self.head_size)
        if self.state_layers:  # the largest DeltaNet, which is more than gated attention
            inner = 2 * _MAXIMA.ZL_MAX_CONV_CHANNELS + 3 * _MAXIMA.ZL_MAX_QUERY_WIDTH
            layer = 6 * self.width + inner + 2 * _MAXIMA.ZL_MAX_HEADS
        return MIB + 4 * (self.vocabulary + self.layers * (layer + 3 * self.hidden))


def staggered(size: int) -> int:
    """The least stride, in bytes, between the four ports' streams of this size."""
    return size + (_BANK_STAGGER - size) % _BANK_PERIOD


def cache_span(head_size: int, context: int) -> int:
    """`zl_cache_span` of layout/geometry.h; a test holds the two equal."""
    page: int = _PROGRAM.ZL_CACHE_PAGE
    row_words = _round_up(head_size, _ENGINE.ZL_BLOCK) // int(_ENGINE.ZL_BLOCK)
    return _round_up(_round_up(context, page) // page * (1 + 2 * page * row_words), 4)


@dataclasses.dataclass(frozen=True)
class Plan:
    """The contents of plan.bin. `regions` leaves out the parts that the bundle doesn't have."""

    context: int
    cache_stride: int  # beats
    regions: dict[str, Region]

    def image(self) -> bytes:
        plan = _PLAN.ZlPlan(context=self.context, cache_stride=self.cache_stride)
        for name, region in self.regions.items():
            setattr(plan, name, _PLAN.ZlRegion(region.address, region.bytes))
        return image.seal(bytes(plan), _PLAN.ZL_PLAN_MAGIC, _PLAN.ZL_PLAN_VERSION)

    @classmethod
    def from_image(cls, data: bytes) -> "Plan":
        image.check(data, "plan.bin", _PLAN.ZL_PLAN_MAGIC, _PLAN.ZL_PLAN_VERSION)
        if len(data) != ctypes.sizeof(_PLAN.ZlPlan):
            raise ZynqlmError("plan.bin is damaged: its size is wrong. Export the bundle again.")
        plan = _PLAN.ZlPlan.from_buffer_copy(data)
        image.check_understood("plan.bin", plan)
        parts = {name: getattr(plan, name) for name in _PARTS}
        regions = {name: Region(name, at.address, at.bytes) for name, at in parts.items()}
        return cls(plan.context, plan.cache_stride, {n: r for n, r in regions.items() if r.bytes})

    def files(self) -> dict[str, Region]:
        """The bundle's files that a loader puts into DDR, and where."""
        own = dataclasses.replace(PLAN, bytes=ctypes.sizeof(_PLAN.ZlPlan))
        images = [self.regions[name] for name in IMAGES if name in self.regions]
        return {f"{region.name}.bin": region for region in (own, *images)}


def make_plan(
    board: BoardSpec | str | None,
    shape: Shape | None,
    context: int,
    *,
    tokenizer_bytes: int,
    weights_bytes: int = 0,
    weights_rest_bytes: int = 0,
    selftest_bytes: int = 0,
) -> Plan:
    """Places a bundle's parts, or refuses. Without a shape there is no cache and no scratch."""
    board = load_board(board)
    images = {"weights": weights_bytes, "tokenizer": tokenizer_bytes, "selftest": selftest_bytes}
    if weights_rest_bytes:
        images |= {REST: weights_rest_bytes, "descriptors": _DESCRIPTORS_BYTES}

    def sizes(positions: int) -> dict[str, int]:
        if shape is None:
            return images
        cache = _ENGINE.ZL_PORTS * shape.cache_stride(positions)
        states, scratch = shape.states_bytes(), shape.scratch_bytes()
        return {**images, "cache": cache, "states": states, "scratch": scratch}

    if regions := _place(sizes(context), board):
        stride = shape.cache_stride(context) // _ENGINE.ZL_BEAT_BYTES if shape else 0
        return Plan(context, stride, regions)

    fits = bisect.bisect(range(1, context), False, key=lambda n: not _place(sizes(n), board))
    free = [gap.bytes for gap in _free(board)]
    needs = ", ".join(f"{name} {_mib(size)}" for name, size in sizes(context).items() if size)
    remedy = (
        f"A context of up to {fits} would fit: use --context {fits}."
        if fits
        else "No context would fit: choose a smaller type or model, or a board with more DDR."
    )
    raise DoesNotFitError(
        f"the model doesn't fit the {board.name}'s DDR with a context of {context}. It needs "
        f"{_mib(sum(sizes(context).values()))} ({needs}), each part in one piece; "
        f"{_mib(sum(free))} are free, and the largest piece is {_mib(max(free))}. {remedy}",
        fits,
    )


def room_for_first_piece(board: BoardSpec) -> int:
    """Of a weights image in two. The rest must lie above it, and takes the largest gap."""
    free = _free(board)
    return max((gap.bytes for gap in free[: free.index(_largest(free))]), default=0)


def clear_of_u_boot(plan: Plan, board: BoardSpec) -> Plan | None:
    """`plan`, or its parts placed anew if an image lies where a recent U-Boot lives.

    None if they don't fit elsewhere.
    """
    if all(_is_inside(plan.regions[n], _free(board)) for n in IMAGES if n in plan.regions):
        return plan
    sizes = {name: region.bytes for name, region in plan.regions.items()}
    regions = _place(sizes, board, _U_BOOT_BYTES_OF_OLD_PLANS)
    if regions and all(_is_inside(regions[n], _free(board)) for n in IMAGES if n in regions):
        return dataclasses.replace(plan, regions=regions)
    return None


def memory_map(plan: Plan, board: BoardSpec | str | None) -> list[Region]:
    """Everything in DDR, ours or not, by address."""
    regions = [*_reserved(load_board(board)), *plan.regions.values()]
    return sorted(regions, key=lambda region: region.address)


def check_fits(plan: Plan, board: BoardSpec) -> None:
    """Refuses a plan that was made for a board with more DDR."""
    for region in plan.regions.values():
        if not _is_inside(region, _free(board, _U_BOOT_BYTES_OF_OLD_PLANS)):
            raise ZynqlmError(
                f"the bundle's {region.name} ({_mib(region.bytes)} at {region.address:#x}) is "
                f"outside the {board.name}'s free DDR. Export it again with that board's --board."
            )


def ddr_banks(board: BoardSpec) -> list[Region]:
    """The address ranges at which the board has DDR."""
    low = min(board.ddr_mib * MIB, _PLAN.ZL_LOW_DDR_BYTES)
    high = board.ddr_mib * MIB - low
    banks = [Region("low DDR", 0, low), Region("high DDR", _PLAN.ZL_HIGH_DDR, high)]
    return [bank for bank in banks if bank.bytes]


def _is_inside(region: Region, gaps: list[Region]) -> bool:
    return any(gap.address <= region.address <= gap.end - region.bytes for gap in gaps)


def _reserved(board: BoardSpec, u_boot_bytes: int = _U_BOOT_BYTES) -> list[Region]:
    low_end = ddr_banks(board)[0].end
    u_boot = low_end - _PMU.bytes - u_boot_bytes
    relocated = Region("U-Boot, relocated", u_boot, min(low_end, _PMU.address) - u_boot)
    return [region for region in (*_FIXED, relocated, _PMU) if region.address < low_end]


def _free(board: BoardSpec, u_boot_bytes: int = _U_BOOT_BYTES) -> list[Region]:
    gaps = []
    for bank in ddr_banks(board):
        start = bank.address
        inside = [r for r in _reserved(board, u_boot_bytes) if bank.address <= r.address < bank.end]
        for region in (*inside, Region("", bank.end, 0)):
            if region.address - start >= MIB:
                gaps.append(Region("free", start, region.address - start))
            start = _round_up(region.end, _PLAN.ZL_REGION_ALIGNMENT)
    return gaps


def _place(
    sizes: dict[str, int], board: BoardSpec, u_boot_bytes: int = _U_BOOT_BYTES
) -> dict[str, Region] | None:
    """The images first, which U-Boot loads best low down; or else just the largest part first."""
    by_size = sorted(filter(sizes.__getitem__, sizes), key=lambda name: -sizes[name])
    images_first = sorted(by_size, key=lambda name: name not in IMAGES)
    free = _free(board, u_boot_bytes)
    return _first_fit(images_first, sizes, free) or _first_fit(by_size, sizes, free)


def _largest(free: list[Region]) -> Region:
    return max(free, key=lambda gap: gap.bytes)


def _first_fit(
    order: list[str], sizes: dict[str, int], free: list[Region]
) -> dict[str, Region] | None:
    """Each part in the lowest gap that holds it. Weights in two pieces choose first."""
    gaps = [[gap.address, gap.end] for gap in free]
    largest = free.index(_largest(free))
    choices = {"weights": gaps[:largest], REST: [gaps[largest]]} if REST in order else {}
    placed = {}
    for name in sorted(order, key=lambda name: name not in choices):
        gap = next((at for at in choices.get(name, gaps) if at[0] + sizes[name] <= at[1]), None)
        if gap is None:
            return None
        placed[name] = Region(name, gap[0], sizes[name])
        gap[0] = _round_up(placed[name].end, _PLAN.ZL_REGION_ALIGNMENT)
    return {name: placed[name] for name in _PARTS if name in placed}


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def _mib(size: int) -> str:
    return f"{size / MIB:,.1f} MiB"
