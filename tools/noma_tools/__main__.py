"""`python -m noma_tools` is `noma`."""

from noma_tools.cli import main

main()
