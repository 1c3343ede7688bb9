"""Scheduled NOMA for short packets: the link model and the base station's schedulers."""
