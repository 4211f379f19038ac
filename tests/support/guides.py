"""A guide without a grammar."""

import collections


class Steps:
    """A guide that allows one set of tokens at each step."""

    def __init__(self, steps, forces=False):
        self.steps, self.forces = collections.deque(steps), forces

    def accept(self, id_):
        return id_ in self.steps[0] and bool(self.steps.popleft())

    def allowed(self):
        return sum(1 << id_ for id_ in self.steps[0]).to_bytes(256, "little")

    def forced(self):
        ids = []
        for step in self.steps if self.forces else ():
            if len(step) != 1:
                break
            ids += step
        return ids
