"""The logbook: which flights a folder holds, which gains belong to what, and how each airframe ages."""
