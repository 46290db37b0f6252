advice: Count all the outcomes and those that qualify, and mind whether order matters and whether things are put back.
examples:
  - question: Two socks are drawn from 3 red and 2 blue ones. What is the probability that both are red?
    steps:
      - "Nothing is put back and order does not matter, so the pairs are: comb(5, 2) = 10"
      - "Pairs that are both red: comb(3, 2) = 3"
      - "Probability: 3 / 10 = 0.3"
    answer: "0.3"
