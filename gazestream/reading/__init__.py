"""From fixations to words, lines and reading measures."""
