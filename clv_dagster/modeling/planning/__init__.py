"""Calculations that turn the forecast into plans: cross-sell and scenarios."""
