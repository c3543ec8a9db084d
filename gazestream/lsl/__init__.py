"""The Lab Streaming Layer edge."""
