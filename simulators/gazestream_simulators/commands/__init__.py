"""The simulators' commands."""
