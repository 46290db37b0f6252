"""What stands between a workbook's formulas and the library that calculates them."""
