"""Training. Start at `step`, which is all the learning; the other files feed and watch it.

Setting up    compiling, trainer, heads
Checking      preparing, verify, resuming
The loops     epochs, evaluation, inference, with scoring and rollback
For speed     automatic, snapshot, replayed, programs, compiled, recorded_step, compiled_inference

The last row only takes the same steps sooner, so a first reading can leave it out.
"""
