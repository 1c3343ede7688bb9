"""Compiles an agent's step for 16 devices at once, one in each lane of a vector.

Why. LLVM finds vectors by itself only in code without checks or inner loops, and which code that is
changes with the processor. An agent's language is small enough to translate directly: integers,
two rows, branches, loops and calls.

How it works. `translate` walks the syntax tree and inlines every call. A mask says which lanes a
statement is for: both sides of a branch run, each under its own mask, and a loop turns until no
lane is left in it. `lanes` has the mask and the checks, `variables` the local names, and
`arithmetic` and `rows` the operations, in 32 bits. Each value has `bounds`, and a check that they
make needless is left out. `step` hands the result to Numba, as a function that a stage can call.

Numba's scalar code stays the authority. An agent that uses more of Python is left to it. A checked
step only says that some value left the small integers or its row, and Numba's code then starts the
batch again, to stop with a message or to carry on in 64 bits.
"""
