"""A small compiler for NumPy code that runs many times on arrays of one shape.

On small arrays NumPy spends its time between operations, and on large ones in going to memory and
back. So we run the code once on stand-ins, note what it does, and turn the notes into machine code.

Recording, which needs no LLVM:

    recording  the notes: a list of operations on arrays
    standin    arrays that take notes instead of computing
    functions  sums, products and the like, for stand-ins
    indexing   indexing them by arrays
    record     one run of a function on stand-ins
    replay     a cheaper way, apart from the rest: NumPy's own calls, made again

Planning:

    simplify   copies that need not be made
    fuse       neighbouring operations become one loop
    loops      a loop's description, and its calls
    product    a matrix product's blocks, and their calls
    schedule   which thread makes which call
    memory     where the temporaries lie

Writing LLVM's instructions:

    code       a function, a line at a time
    vectors    registers that answer to NumPy's functions
    maths      exp and its relatives, as formulas on those
    emit       a fused loop
    tiles      a product, a tile of registers at a time
    transpose  a matrix turned over
    machine    from that text to machine code

Running:

    program    a recording as a table of calls
    worker     the loop that makes the calls, and its threads
    listing    what was generated, for a person to read

Nothing here knows of networks.
"""

from potatolemon.jit.recording import RecordingError

__all__ = ["RecordingError"]
