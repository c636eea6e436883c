"""A small compiler for NumPy code that runs many times on arrays of one shape.

On small arrays NumPy spends its time between operations, not in them. So we run the code once on
stand-ins, note what it does, and turn the notes into machine code. In reading order:

    tape       the notes: a list of operations on arrays
    standin    arrays that take notes instead of computing
    functions  sums, products and the like, for stand-ins
    record     one run of a function on stand-ins
    fuse       neighbouring operations become one loop
    kernel     how we ask numba for a function
    emit       a loop becomes Python source, which numba compiles
    maths      exp and its relatives, written so that they vectorize
    product    matrix products, a tile of registers at a time
    program    a tape as a list of calls to those kernels
    worker     the loop that makes the calls, and its threads

Nothing here knows of networks. The names below work without numba.
"""

from potatolemon.jit.tape import RecordingError

__all__ = ["RecordingError"]
