"""Thin rclpy shells, and the node graph as plain data."""
