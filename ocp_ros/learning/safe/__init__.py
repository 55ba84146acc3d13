"""The default tuner for any robot, `method="guarded"`. `tuner.SafeTuner` says how the parts fit together."""
