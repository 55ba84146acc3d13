"""Flying and tuning the firmware's own Lee and Mellinger controllers."""
