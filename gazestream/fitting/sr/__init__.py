"""What `gazestream sr fit` does. The live path imports none of it."""
