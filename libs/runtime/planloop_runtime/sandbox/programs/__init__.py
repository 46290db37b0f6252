"""What runs inside the sandbox. These modules see nothing else of the runtime."""
