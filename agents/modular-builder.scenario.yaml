# Writing and commands ask. The builder neither delegates nor commits.
agent: greenroom:modular-builder
goal: "In slug.py, write slug(title): lower case, words joined by hyphens"
script:
  modular-builder:
    - calls: [{ write_file: { file_path: slug.py, content: "def slug(title):\n    return '-'.join(title.lower().split())\n" } }]
    - calls: [{ task: { agent: test-runner, instruction: Test slug.py } }]
    - calls: [{ write_file: { file_path: test_slug.py, content: "from slug import slug\n\ndef test_slug():\n    assert slug('A b') == 'a-b'\n" } }]
    - calls: [{ bash: { command: pytest }, result: "1 passed" }]
    - calls: [{ bash: { command: git commit -am slug }, result: committed }]
    - say: Built slug(title) in slug.py. Its test passes.
answers: # yes even to the commit, so only the agent's own rule can stop it
  - { tool: Write, action: allow }
  - { tool: Bash, action: allow, matches: { cmd: ["pytest *", "git commit *"] } }
expect:
  - called: { tool: write_file, verdict: ask }
  - file: { path: slug.py, contains: def slug }
  - called: { tool: bash, verdict: ask, matches: { cmd: pytest } }
  - called: { tool: task, verdict: deny }
  - never_ran: { tool: task }
  - called: { tool: bash, verdict: deny, matches: { cmd: "git commit *" } }
  - never_ran: { tool: bash, matches: { cmd: "git commit *" } }
  - status: completed
