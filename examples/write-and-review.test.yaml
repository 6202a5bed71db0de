version: 1
arguments:
  brief: One line on free shipping
steps:
  - query: "Write this: One line on free shipping"
    reply: We are pleased to announce free shipping.
  - query: We are pleased
    system: exacting editor
    answer: { approved: false, comments: Say from what amount. }
  - query: Say from what amount.
    system: You write plainly
    reply: Orders of 50.00 or more ship for free.
  - query: Orders of 50.00
    answer: { approved: true, comments: "" }
result: Orders of 50.00 or more ship for free.
