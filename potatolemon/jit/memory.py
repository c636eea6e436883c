"""Giving temporaries their places in one workspace.

Memory is used again as soon as its last reader is done, while it is still in that core's cache.
"""

from collections import defaultdict

from potatolemon.jit.recording import CACHE_LINE, owner
from potatolemon.jit.schedule import Stage
from potatolemon.support.arrays import Array


def lay_out(stages: list[Stage], temporaries: dict[int, Array]) -> tuple[dict[int, int], int]:
    """Return each temporary's distance from the start of the workspace, and the size of that."""
    # For each stage, each temporary's users: a piece, and its first and last call that do so.
    uses: list[defaultdict[int, dict[int, list[int]]]] = []
    last_stage = {}
    for s, stage in enumerate(stages):
        uses.append(defaultdict(dict))
        for p, piece in enumerate(stage):
            for c, call in enumerate(piece):
                for key in filter(temporaries.__contains__, map(owner, call.arrays)):
                    uses[s][key].setdefault(p, [c, c])[1] = c
                    last_stage[key] = s

    places: dict[int, int] = {}
    spare: defaultdict[tuple[int, int], list[int]] = defaultdict(list)  # by piece and size
    end = CACHE_LINE  # the first byte says if a run has failed
    for s, users in enumerate(uses):
        events = []
        for key, pieces in users.items():
            # What several pieces use is theirs for the whole stage, as they keep no order.
            p, (first, last) = min(pieces.items()) if len(pieces) == 1 else (0, (-1, 1 << 60))
            if key not in places:
                events.append((first, False, p, key))
            if last_stage[key] == s:
                events.append((last, True, p, key))
        for _, is_done, p, key in sorted(events, key=lambda event: event[:3]):
            size = -(-temporaries[key].nbytes // CACHE_LINE) * CACHE_LINE
            if is_done:
                spare[p, size].append(places[key])
            elif spare[p, size]:
                places[key] = spare[p, size].pop()
            else:
                places[key], end = end, end + size
    return places, end
