advice: On each line say what you are finding, then give the calculation in plain numbers.
examples:
  - question: A lamp costs $64. It is 15% off, and then 5% tax is added. What do three lamps cost?
    steps:
      - "One lamp after the discount: 64 * (1 - 0.15) = 54.4"
      - "One lamp with tax: 54.4 * (1 + 0.05) = 57.12"
      - "Three lamps: 57.12 * 3 = 171.36"
    answer: $171.36
  - question: Ben has 6 more stamps than twice what Ida has. Together they have 51. How many does Ben have?
    steps:
      - If Ida has x, Ben has 2x + 6, so together they have 3x + 6, which is 51.
      - "Ida's stamps: (51 - 6) / 3 = 15"
      - "Ben's stamps: 2 * 15 + 6 = 36"
    answer: 36 stamps
