"""Fields and labels from many documents or rows. The model judges one at a time, and code does the rest."""
