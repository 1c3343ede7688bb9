"""An agent's file: finding it, loading it, and naming the line at fault."""
