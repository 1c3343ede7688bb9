"""Scheduled NOMA for short packets: the decoding errors and the base station's schedulers."""
