"""Everything that knows cflib, degrees or the firmware's signs."""
