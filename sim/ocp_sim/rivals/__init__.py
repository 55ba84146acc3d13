"""Controllers to compare with. They are told the truth about the vehicle, which ours has to identify."""
