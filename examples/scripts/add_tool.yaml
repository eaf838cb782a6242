script:
  clerk:
    - calls: [{ sell: { count: 2 } }]
    - say: I sold two pears.
