"""Drivers that publish eye trackers on Lab Streaming Layer."""
