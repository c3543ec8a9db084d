"""The routes, who may use them, and the pages."""
