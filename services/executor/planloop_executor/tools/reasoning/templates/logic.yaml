advice: List the possibilities, then strike out each one that a clue contradicts.
examples:
  - question: Ann, Bo and Cy own a cat, a dog and a fish, one each. Ann's pet has no fur, and Bo's does not bark. Who owns the dog?
    steps:
      - Only the fish has no fur, so Ann owns the fish.
      - That leaves the cat or the dog for Bo. The dog barks, so Bo owns the cat.
      - The dog is left for Cy.
    answer: Cy
