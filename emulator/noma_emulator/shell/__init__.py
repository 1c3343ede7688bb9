"""What surrounds either system: from a request to a scenario, and from that to a result."""
