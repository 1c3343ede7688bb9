"""The schedulers that learn: tables and a network, which steer a walk through cluster counts."""
