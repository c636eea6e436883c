"""Automatic gradients. In reading order:

    tape       notes what was computed, and walks the notes backwards
    checks     what a tape makes sure of
    several    a step with several results
    variable   a weight: a tracked value that lasts
    thread     the open tapes and the running layer, for each thread
    following  plain NumPy on tracked values
    rules      the gradient of each NumPy function
    masks      how padding is kept track of
    slopes     the slope of an elementwise function, without a tape

Nothing here knows of networks.
"""
