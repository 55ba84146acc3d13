"""The firmware's Lee and Mellinger controllers as parameters and packets. Only `steering` needs cflib."""
