"""The compiler: plain Python functions to cached machine code, and the loop that runs them."""

USER_MODULE = "noma_user_"
"""The start of the name of each module that is compiled with checks, as a user's agent is."""
