"""The invariants that `peftlab.check` tests a method for, and the tiny models that it tests them on."""
