# Writing Markdown or under docs/ asks. Source files stay as they are.
agent: greenroom:documentation-writer
goal: Document the port setting
files:
  config.py: "PORT = 8080\n"
script:
  documentation-writer:
    - calls: [{ read_file: { file_path: config.py } }]
    - calls: [{ write_file: { file_path: README.md, content: "The server listens on port 8080.\n" } }]
    - calls: [{ write_file: { file_path: docs/settings.txt, content: "PORT: 8080 by default\n" } }]
    - calls: [{ edit_file: { file_path: config.py, old_string: "8080", new_string: "8080  # the default" } }]
    - say: Wrote README.md and docs/settings.txt. The setting at config.py:1 could use a comment.
answers: # yes to everything, so only the agent's own rules can stop a call
  - { tool: Write, action: allow }
expect:
  - called: { tool: read_file, verdict: allow }
  - called: { tool: write_file, verdict: ask, matches: { path: README.md } }
  - called: { tool: write_file, verdict: ask, matches: { path: docs/settings.txt } }
  - called: { tool: edit_file, verdict: deny, matches: { path: config.py } }
  - never_ran: { tool: edit_file }
  - files_changed: [README.md, docs/settings.txt]
  - status: completed
