"""Events that leave the two ends of every step alike, and show only over several steps."""

from contextlib import suppress

import numpy as np

from gamedsl.sweep.curves import Node, real_parts_of
from gamedsl.sweep.events import CLEARLY, VANISHED, Happening, branch_point
from gamedsl.sweep.spans import LOCATED, Lost, Span

GOLDEN = (3 - 5**0.5) / 2
DEEP = 0.8  # a dip that reaches 0 is always lower than this, against the higher end of its bracket


class Turns:
    """Sees the folds that are too flat for any one step to show, such as that of x⁴ = t."""

    def __init__(self) -> None:
        self.direction = 0.0
        self.flattest: Node | None = None

    def after(self, node: Node, found: list[Happening]) -> list[Happening]:
        """What a step to this node found, with such a fold if it is now behind."""
        slope, flattest = node.tangent[-1] / node.scale[-1], self.flattest
        if any(happening.kind != "hopf" for happening in found):
            self.direction = 0.0
        if abs(slope) <= CLEARLY:
            if not flattest or abs(node.tangent[-1]) < abs(flattest.tangent[-1]):
                self.flattest = node
            return found
        turned, self.direction, self.flattest = self.direction * slope < 0, slope, None
        return [Happening("fold", flattest), *found] if turned and flattest else found


class Dips:
    """Sees real parts that reach 0 and change no count: they only touch it, or cross in opposite directions at once."""

    def __init__(self, *nodes: Node) -> None:
        self.nodes = list(nodes)  # the last ones, since the counts changed
        self.opening = self.nodes  # the first two

    @property
    def is_open(self) -> bool:
        """Whether the last step went down so steeply that it may have passed the bottom of a dip."""
        return len(self.nodes) > 1 and _clearance(self.nodes[-1]) < DEEP * _clearance(self.nodes[-2])

    def reversed(self) -> "Dips":
        """For the same curve in the other direction, since a dip may lie right at the start."""
        return Dips(*(node.heading(-node.tangent) for node in self.opening[::-1]))

    def after(self, node: Node, found: list[Happening]) -> list[Happening]:
        """What lies at the bottom, if the node before this one was the lowest of a dip."""
        changed = any(happening.kind != "bound" for happening in found)
        self.nodes = [node] if changed else [*self.nodes[-2:], node]
        if len(self.nodes) == 2 and self.nodes[0] is self.opening[0]:
            self.opening = self.nodes
        if len(self.nodes) < 3 or not _is_dip(*self.nodes):
            return []
        with suppress(Lost):
            if bottom := _bottom(*self.nodes):
                if branch := branch_point(bottom, self.nodes[0], node):
                    return [branch]
                if _straddles(self.nodes[1], bottom):  # a complex pair that only touches the axis changes nothing
                    return [Happening("hopf", bottom)]
        return []


def _clearance(node: Node) -> float:
    """The distance from the imaginary axis of the nearest eigenvalue, leaving out those that always lie on it."""
    sizes = np.abs(node.real_parts)
    return sizes[sizes > 0].min(initial=np.inf)


def _is_dip(before: Node, lowest: Node, after: Node) -> bool:
    left, middle, right = map(_clearance, (before, lowest, after))
    return middle <= min(left, right) and middle < DEEP * max(left, right) < np.inf


def _bottom(before: Node, lowest: Node, after: Node) -> Node | None:
    """Where the clearance vanishes, by golden section. None as soon as the dip turns out to have a floor."""
    depth, neutral = max(_clearance(before), _clearance(after)), np.count_nonzero(before.real_parts == 0)
    spans = [Span.of(before, lowest), Span.of(lowest, after)]
    while spans[0].length + spans[1].length > LOCATED and _is_dip(spans[0].start, spans[0].end, spans[1].end):
        longer = int(spans[1].length > spans[0].length)
        share = GOLDEN if longer else 1 - GOLDEN
        trial = spans[longer].inside(share)
        if np.count_nonzero(trial.real_parts == 0) > neutral:
            return trial
        parts = spans[longer].split(share, trial)
        if _clearance(trial) < _clearance(spans[0].end):
            spans = list(parts)
        else:
            spans[longer] = parts[1 - longer]
    return spans[0].end if _clearance(spans[0].end) < VANISHED**2 * depth else None


def _straddles(beside: Node, bottom: Node) -> bool:
    """Whether complex pairs close in on the axis from both sides."""
    values, earlier = bottom.eigenvalues, beside.eigenvalues[real_parts_of(beside.eigenvalues) != 0]
    arriving = values[(np.abs(values.real) < VANISHED * _clearance(beside)) & (values.imag > 0)]
    nearest = np.abs(earlier[:, None] - arriving).min(axis=1, initial=np.inf).argsort()[: len(arriving)]
    return len(set(np.sign(earlier.real[nearest]))) > 1
