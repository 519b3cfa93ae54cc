"""The systems: each is a module and a settings value on the one trainer."""
