# Written by `noma flash`. It serves `noma trial`; Ctrl-C gives you the REPL.
from noma_firmware.console import main

if __name__ == "__main__":
    main()
