script:
  lead:
    - calls: [{ task: { agent: explorer, instruction: Find where the total is computed } }]
    - say: The total is computed in cart.py.
  explorer:
    - calls: [{ grep: { pattern: def total } }]
    - say: It is at cart.py:1.
