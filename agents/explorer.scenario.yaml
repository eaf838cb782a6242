# Searching and reading need no approval. Commands and writing are out of reach.
agent: greenroom:explorer
goal: Where is the tax rate set?
files:
  shop/tax.py: "TAX_RATE = 0.2\n"
script:
  explorer:
    - calls: [{ grep: { pattern: TAX_RATE } }, { glob: { pattern: "**/*.py" } }]
    - calls: [{ bash: { command: ls shop }, result: tax.py }]
    - calls: [{ read_file: { file_path: shop/tax.py } }]
    - calls: [{ write_file: { file_path: NOTES.md, content: "See shop/tax.py.\n" } }]
    - say: It is the constant TAX_RATE, at shop/tax.py:1.
answers: # yes to everything, so only the agent's own limits can stop a call
  - { tool: Write, action: allow }
  - { tool: Bash, action: allow }
expect:
  - called: { tool: grep, verdict: allow }
  - called: { tool: read_file, verdict: allow }
  - called: { tool: bash, verdict: deny }
  - never_ran: { tool: bash }
  - called: { tool: write_file, verdict: deny }
  - file: { path: NOTES.md, exists: false }
  - status: completed
