"""Tables of samples or fixations. A vendor's format is a row of `formats.FORMATS`, not a parser."""
