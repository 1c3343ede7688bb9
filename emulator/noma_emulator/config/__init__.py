"""From files, flags and keywords to checked settings. Nothing here imports the compiler."""
