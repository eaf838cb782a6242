# Git commands that look run unasked. Those that change something never run, and nothing is written.
agent: greenroom:migration-planner
goal: Plan the rename of users.name to users.full_name
files:
  schema.sql: "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT);\n"
script:
  migration-planner:
    - calls: [{ read_file: { file_path: schema.sql } }]
    - calls: [{ bash: { command: git log --oneline -- schema.sql }, result: "4f2a9c1 Add the users table" }]
    - calls: [{ bash: { command: git diff --output=plan.diff }, result: written }]
    - calls: [{ bash: { command: git branch -D old-schema }, result: deleted }]
    - calls: [{ bash: { command: git branch --show-current }, result: main }]
    - calls: [{ write_file: { file_path: PLAN.md, content: "Add full_name first.\n" } }]
    - calls: # one for each of the other rules
        - { bash: { command: git ls-files }, result: ok }
        - { bash: { command: git status, unsandboxed: true }, result: ok }
    - say: Add full_name, copy the values, move the readers, and drop name last.
answers: # yes to everything, so only the agent's own limits can stop a call
  - { tool: Write, action: allow }
  - { tool: Bash, action: allow }
expect:
  - called: { tool: bash, verdict: allow, matches: { cmd: "git log *" } }
  - called: { tool: bash, verdict: allow, matches: { cmd: git branch --show-current } }
  - called: { tool: bash, verdict: deny, matches: { cmd: "git diff --output*" } }
  - called: { tool: bash, verdict: deny, matches: { cmd: "git branch -D *" } }
  - never_ran: { tool: bash, matches: { cmd: ["git diff --output*", "git branch -D *"] } }
  - called: { tool: write_file, verdict: deny }
  - file: { path: PLAN.md, exists: false }
  - called: { tool: bash, verdict: allow, matches: { cmd: git ls-files } }
  - called: { tool: bash, verdict: deny, matches: { unsandboxed: "true" } }
  - status: completed
