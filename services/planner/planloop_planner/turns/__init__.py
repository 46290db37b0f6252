"""One turn of the model: what it is shown, what it may reply, and how that is checked."""
