advice: Write dates as 2020-01-31. To count days, subtract one date from another.
examples:
  - question: How many days lie between 3 February and 9 March 2021?
    steps: ["Days between them: 2021-03-09 - 2021-02-03 = 34"]
    answer: 34 days
