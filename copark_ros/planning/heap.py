"""A binary heap in an array of (priority, item) rows, so that a search can pause. Row 0 holds the size."""

from copark_ros.core.geometry import Array
from copark_ros.core.kernels import lean_kernel


@lean_kernel
def push(heap: Array, priority: float, item: int) -> None:
    heap[0, 0] += 1
    at = int(heap[0, 0])
    while at > 1 and heap[at // 2, 0] > priority:
        heap[at, 0], heap[at, 1] = heap[at // 2, 0], heap[at // 2, 1]
        at //= 2
    heap[at, 0], heap[at, 1] = priority, item


@lean_kernel
def pop(heap: Array) -> tuple[float, int]:
    last, first, at = int(heap[0, 0]), (heap[1, 0], int(heap[1, 1])), 1
    heap[0, 0] -= 1
    while 2 * at < last:
        child = 2 * at + (2 * at + 1 < last and heap[2 * at + 1, 0] < heap[2 * at, 0])
        if heap[child, 0] >= heap[last, 0]:
            break
        heap[at, 0], heap[at, 1] = heap[child, 0], heap[child, 1]
        at = child
    heap[at, 0], heap[at, 1] = heap[last, 0], heap[last, 1]
    return first
