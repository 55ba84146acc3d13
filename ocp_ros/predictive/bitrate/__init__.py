"""A smooth bitrate for a stream: SODA (section 3.4 of the thesis), its rivals, and a player to judge them.

Sizes are in bits, rates in bit/s and times in seconds. A rung is an index into the rising list of bitrates.
"""
