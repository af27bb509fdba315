"""Acquisition CLV, the projected value of signups, and the marginal ROI of spend."""
