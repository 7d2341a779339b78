"""The seeded shuffles of Python and torch, reproduced so that predictions can name rows."""

import random
from collections.abc import Callable


def python_order(count: int, seed: int = 1234) -> list[int]:
    """Which item ends up at each place after `random.shuffle`."""
    order = list(range(count))
    random.Random(seed).shuffle(order)
    return order


def torch_permutations(seed: int) -> Callable[[int], list[int]]:
    """`torch.randperm` on a seeded CPU generator: Fisher-Yates on a Mersenne Twister, seeded the classic way."""
    state = [seed & 0xFFFFFFFF]
    for index in range(1, 624):
        state.append((1812433253 * (state[-1] ^ state[-1] >> 30) + index) & 0xFFFFFFFF)
    twister = random.Random()
    twister.setstate((3, (*state, 624), None))

    def permutation(count: int) -> list[int]:
        order = list(range(count))
        for place in range(count - 1):
            other = place + twister.getrandbits(32) % (count - place)
            order[place], order[other] = order[other], order[place]
        return order

    return permutation
