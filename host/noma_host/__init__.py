"""The base station: channel, SIC receiver, schedulers, and the serial link to boards."""
