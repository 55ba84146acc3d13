"""Localized Predictive Control: online convex optimisation on a graph (section 3.3 of the thesis)."""
