"""The compiler: plain Python functions to cached machine code, and the loop that runs them."""
