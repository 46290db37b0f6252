"""Excel workbooks (.xlsx and .xlsm): calculating their formulas, editing them in place, and making new ones."""
