"""Decisions on a graph, where each node sees only its neighbourhood."""
