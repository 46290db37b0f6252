"""Making a recipe of a finished task, and repairing one whose data has changed."""
