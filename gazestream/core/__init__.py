"""What every part shares: samples, inputs, events, layouts, settings and errors."""
